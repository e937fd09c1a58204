/* maxima.h: an array of numbers under a tree of the greatest in each block, which finds the next
 * number that reaches a threshold in logarithmic time. Any threads may search and erase at once. */
#pragma once
#include "base/arena.h"

enum { MAXIMA_BLOCK_BITS = 4, MAXIMA_BLOCK = 1 << MAXIMA_BLOCK_BITS, MAXIMA_LEVELS_MAX = 8 };

typedef struct maxima {
    uint64_t *levels[MAXIMA_LEVELS_MAX]; /* The first is the array. */
    size_t count, level_count;
    bool is_erasable;
} maxima;

/* The caller then fills levels[0], and calls maxima_summarize. */
MUST_USE volley_status maxima_init(maxima *self, size_t count, bool is_erasable, arena *owner,
                                   volley_error *err);
void maxima_summarize(maxima *self);

/* The first place from `first` on whose number is at least `least`, or else `end`. */
size_t maxima_find(const maxima *self, size_t first, size_t end, uint64_t least);

/* Sets a number to 0. The searches that pass it bring the levels above up to date. */
static inline void maxima_erase(const maxima *self, size_t place) {
    __atomic_store_n(&self->levels[0][place], 0, __ATOMIC_RELAXED);
}
