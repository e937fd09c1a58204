/* splitters.h: rows from a sample that cut an order into ranges of about equal size. Read-only once
 * they are chosen. */
#pragma once
#include "exec/operator.h"
#include "expr/order.h"

/* A first key with few values, as a window's partition is, leaves most to the later ones. */
enum { SPLITTER_PREFIXES_MAX = 3 };

typedef struct sort_splitters {
    size_t range_count;
    /* The first row of each range but the first. */
    sort_input keys;
    uint64_t *prefixes[SPLITTER_PREFIXES_MAX]; /* Of the first keys. */
    uint8_t *exact_counts;                     /* How many of those, in a row, are exact. */
    /* Optional. Their numbers in the input, to spread ties over ranges by. Without these, a row
     * that ties with a splitter goes after it. */
    const uint32_t *rows;
} sort_splitters;

/* Reorders `sample`, which has at least `range_count` rows of `input`. The result borrows the
 * input's strings. */
MUST_USE volley_status sort_splitters_choose(const sort_input *input, uint32_t *sample,
                                             size_t sample_count, size_t range_count, arena *owner,
                                             sort_splitters *out, volley_error *err);
/* Writes the range of each of `rows`, which start at a multiple of 64. The input's columns have the
 * storage of the splitters'. */
MUST_USE volley_status sort_splitters_locate(const sort_splitters *self, const sort_input *input,
                                             row_range rows, arena *scratch, uint32_t *out,
                                             volley_error *err);
