/* order.h: puts rows in the order of sort keys.
 *
 * A key is read as a sequence of 64-bit digits that compare as unsigned numbers. Rows are radix
 * sorted by their first digit, each run of ties by its second, and so on through the keys. One loop
 * thus sorts every type, and touches a later key only where the earlier ones tie. */
#pragma once
#include "expr/expr.h"
#include "vector/vector.h"

typedef struct sort_key {
    const expr *column; /* One of the input's. */
    bool descending, nulls_first;
} sort_key;
typedef LIST(sort_key) sort_key_list;

static inline bool sort_key_equal(sort_key a, sort_key b) {
    return expr_equal(a.column, b.column) && a.descending == b.descending &&
           a.nulls_first == b.nulls_first;
}

/* Flat columns, one per key. Read-only. */
typedef struct sort_input {
    const sort_key *keys;
    const vector *columns;
    size_t key_count;
} sort_input;

/* Reorders `rows`. Rows that tie keep their order. */
MUST_USE volley_status sort_rows(const sort_input *input, uint32_t *rows, size_t count,
                                 arena *scratch, volley_error *err);
/* The two inputs have the same keys, in the same storage. */
int sort_compare_across(const sort_input *a_input, uint32_t a, const sort_input *b_input,
                        uint32_t b);
static inline int sort_compare_rows(const sort_input *input, uint32_t a, uint32_t b) {
    return sort_compare_across(input, a, input, b);
}

/* Writes a prefix for each row of a flat column: a row never comes before one with a lower prefix.
 */
void sort_prefixes(uint64_t *out, const sort_key *key, const vector *column, size_t count);
/* Whether only one value has this prefix. */
bool sort_prefix_is_exact(const sort_key *key, storage_kind storage, uint64_t prefix);
