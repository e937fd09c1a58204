/* aggregate.h: aggregate functions. A state is a few bytes inside its group's row, aligned to 8;
 * all zeros is the state of no input, and memcpy moves it. What does not fit goes to `heap`. */
#pragma once
#include "expr/order.h"

typedef struct aggregate_call aggregate_call;

/* The state for item i is at base + stride * groups[i]. */
typedef struct aggregate_states {
    char *base;
    size_t stride;
    const uint32_t *groups; /* NULL when every item goes to the state at `base`. */
    size_t group_count;     /* Above every entry of `groups`. A few groups allow a faster update. */
} aggregate_states;

typedef struct aggregate_memory {
    arena *heap;    /* Outlives the states that are written. */
    arena *scratch; /* Lives for the call. */
} aggregate_memory;

/* `args` holds one vector of any shape per argument, with at most BATCH_ROWS_MAX rows. */
typedef volley_status aggregate_update(const aggregate_call *call, aggregate_states states,
                                       const vector *args, size_t count, aggregate_memory memory,
                                       volley_error *err);

typedef struct aggregate_steps {
    size_t state_size;
    aggregate_update *update;
    aggregate_update *retract; /* Undoes an update. NULL where that would not be exact. */
    /* Adds the `count` states at from + i * from_stride. The result borrows nothing from them. */
    volley_status (*merge)(const aggregate_call *call, aggregate_states into, const char *from,
                           size_t from_stride, size_t count, aggregate_memory memory,
                           volley_error *err);
    /* Turns the states at states + i * stride into a vector that borrows from them and `scratch`.
     */
    volley_status (*finish)(const aggregate_call *call, const char *states, size_t stride,
                            size_t count, arena *scratch, vector *out, volley_error *err);
    /* Whether the state begins with a string_view. That view is the only pointer a state may hold,
     * so a state is written out as its bytes followed by that string's. */
    bool holds_string;
} aggregate_steps;

struct aggregate_call {
    const char *name; /* The registry's own spelling; count(*) is "count" without arguments. */
    const aggregate_steps *steps;
    sql_type type;
    expr_list args;
    const expr *filter; /* Only rows for which this is TRUE count. May be NULL. */
    bool is_distinct;   /* The optimizer rewrites these away. */
    bool counts;        /* The result for no input is 0 rather than NULL. */
    bool ignores_duplicates;
};

bool aggregate_exists(const char *name);
/* Chooses the steps and casts the arguments. The caller then sets `filter` and `is_distinct`. */
MUST_USE volley_status aggregate_bind(arena *owner, const char *name, const expr *const *args,
                                      size_t count, aggregate_call *out, volley_error *err);

/* A row of the registry. Rows that share a name are overloads, and the first that fits is chosen.
 */
typedef struct aggregate_def {
    const char *name;
    const char *alias;
    /* Zero for no argument, and TYPE_COUNT for any type. TYPE_HUGEINT takes every integer as it is,
     * TYPE_DECIMAL every decimal, and TYPE_DOUBLE casts every number. */
    type_id param;
    type_id
        result; /* TYPE_COUNT for the argument's type; TYPE_DECIMAL for its scale in 38 digits. */
    bool counts, ignores_duplicates;
    const aggregate_steps *steps; /* With a `result` of TYPE_COUNT, one for each storage_kind. */
    const char *doc;              /* The first row of a name has it and an example. */
    struct {
        const char *sql, *rows, *result; /* `sql` over (VALUES rows) t(x), and its value as text. */
    } example;
} aggregate_def;

/* Each returns NULL past the last. The names include aliases, and may repeat. */
const aggregate_def *aggregate_def_at(size_t index);
const char *aggregate_name_at(size_t index);

/* A state as bytes without pointers, for a file or another process. */
size_t aggregate_state_bytes(const aggregate_steps *steps, const void *state);
/* Writes aggregate_state_bytes() bytes at any alignment, and returns their end. */
char *aggregate_state_write(const aggregate_steps *steps, const void *state, char *out);
/* Reads one state from *bytes, and moves that past it. The state borrows from `heap` alone. */
MUST_USE volley_status aggregate_state_read(const aggregate_steps *steps, const char **bytes,
                                            const char *end, arena *heap, void *state,
                                            volley_error *err);
