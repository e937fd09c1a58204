/* aggregate.h: aggregate functions. A state is a few bytes inside its group's row, aligned to 8;
 * all zeros is the state of no input, and memcpy moves it. What does not fit goes to `heap`. */
#pragma once
#include "expr/expr.h"
#include "vector/vector.h"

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
