/* merge.h: assembling a flat vector from parts that were computed apart. It stays narrow while
 * every part is. The result borrows from the arena, and its strings from the parts. */
#pragma once
#include "vector/vector.h"

typedef struct merge {
    vector result;
    size_t count;
    arena *owner;
} merge;

/* The caller then puts each of the `count` rows exactly once. */
MUST_USE volley_status merge_start(merge *self, sql_type type, size_t count, arena *owner,
                                   volley_error *err);
/* Row i of `part`, which is flat or constant, becomes row rows[i]. */
MUST_USE volley_status merge_put(merge *self, const vector *part, const uint32_t *rows,
                                 size_t count, volley_error *err);
