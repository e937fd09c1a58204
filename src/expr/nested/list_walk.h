/* list_walk.h: the elements of many lists, a batch at a time, so that code written for vectors can
 * work on them in bounded memory. A walk borrows its lists, and one thread uses it. */
#pragma once
#include "vector/batch.h"
#include "vector/nested_build.h"

/* Start it as {lists, count}, with lists or maps of any shape. A NULL row has no elements. */
typedef struct list_walk {
    const vector *lists;
    size_t count;
    size_t row, index; /* Of the next element. */
} list_walk;

typedef struct list_chunk {
    size_t count;         /* At most BATCH_ROWS_MAX. */
    vector elements;      /* Of any shape. */
    const uint32_t *rows; /* The list of each element. They ascend. */
    size_t first_index;   /* Of the first element, in its list. */
} list_chunk;

/* Gives flat elements, and none at the end. */
MUST_USE volley_status list_walk_next(list_walk *self, arena *scratch, list_chunk *out,
                                      volley_error *err);

/* Replaces the elements of a chunk, and may drop some with their `rows`. */
typedef volley_status list_rewriter(void *context, list_chunk *chunk, arena *scratch,
                                    volley_error *err);
/* Makes a list of `element`s for each row, from what `rewrite` makes of the row's elements. */
MUST_USE volley_status list_rewrite(string_view *out, list_walk walk, sql_type element,
                                    list_rewriter *rewrite, void *context, arena *owner,
                                    volley_error *err);
