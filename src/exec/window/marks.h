/* marks.h: a set of row numbers, such as the rows that begin a partition, at a little over a bit
 * per row. Workers add rows at once. After row_marks_count, any thread may ask how many lie before
 * a row, and where the nth is. */
#pragma once
#include "base/arena.h"

/* All zeros but for `row_count`, it is the set of row 0 alone. */
typedef struct row_marks {
    size_t row_count;
    uint64_t *bits;
    size_t *counts; /* Of the marks before each block of bits, and then of all. */
} row_marks;

/* For each of some rows, the rows from begin[i] up to end[i]. */
typedef struct row_spans {
    size_t *begin, *end;
} row_spans;

MUST_USE volley_status row_marks_init(row_marks *self, size_t row_count, arena *owner,
                                      volley_error *err);
/* Adds row first + i for each flag i that is 1. */
void row_marks_add(row_marks *self, size_t first, const uint8_t *flags, size_t count);
void row_marks_count(row_marks *self);

/* `row` may be the row count. */
size_t row_marks_before(const row_marks *self, size_t row);
/* The mark that has `index` before it, or the row count. It is found faster if close to `near`. */
size_t row_marks_find(const row_marks *self, size_t index, size_t near);
/* For each row, the run from the mark at or before it up to the next. Row 0 must be marked. */
MUST_USE volley_status row_marks_runs(const row_marks *self, size_t first, size_t count,
                                      arena *owner, row_spans *out, volley_error *err);
