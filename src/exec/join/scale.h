/* scale.h: turns the values on a join's axis, from either side, into 64-bit marks that order as
 * they do. A value that has no more bits is its own mark. Others, such as strings, are ranked among
 * the right side's. Read-only once made.
 *
 * Marks are from 1 to UINT64_MAX - 1, which leaves room for NULL at both ends. The few values
 * beyond share the last mark. */
#pragma once
#include "exec/join/bounds.h"

#define SCALE_MARK_MIN UINT64_C(1)
#define SCALE_MARK_MAX (UINT64_MAX - 1)

typedef struct join_scale {
    sort_key key;
    vector column; /* By right row, to sort by: its value, or its rank. */
    /* If ranked. */
    vector values;
    const uint32_t *sorted_rows; /* Those that are not NULL, ascending. */
    size_t sorted_count;
} join_scale;

/* Borrows the flat column. */
MUST_USE volley_status join_scale_init(join_scale *self, sort_key key, const vector *column,
                                       size_t count, arena *owner, arena *scratch,
                                       volley_error *err);
/* The marks of some right rows. */
MUST_USE volley_status join_scale_mark_rows(const join_scale *self, const uint32_t *rows,
                                            size_t count, uint64_t null_mark, arena *scratch,
                                            uint64_t *out, volley_error *err);
/* The marks of a left column of any shape, each moved by `step`: 1 or -1 for a strict bound. */
MUST_USE volley_status join_scale_mark_bounds(const join_scale *self, const vector *bounds,
                                              size_t count, int step, uint64_t null_mark,
                                              arena *scratch, uint64_t *out, volley_error *err);
