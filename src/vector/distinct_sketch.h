/* distinct_sketch.h: estimates how many different hashes it has been given, within a few percent
 * (HyperLogLog). All zeros is the empty sketch. */
#pragma once
#include "base/compiler.h"
#include <math.h>

enum { SKETCH_REGISTERS = 1024 };

typedef struct distinct_sketch {
    uint8_t longest_zeros[SKETCH_REGISTERS];
} distinct_sketch;

static ALWAYS_INLINE void distinct_sketch_add(distinct_sketch *self, uint64_t hash) {
    uint8_t *longest = &self->longest_zeros[hash % SKETCH_REGISTERS];
    uint8_t zeros = (uint8_t)(__builtin_clzll(hash | SKETCH_REGISTERS) + 1);
    *longest = MAX(*longest, zeros);
}

static inline void distinct_sketch_merge(distinct_sketch *self, const distinct_sketch *other) {
    for (size_t i = 0; i < SKETCH_REGISTERS; i++)
        self->longest_zeros[i] = MAX(self->longest_zeros[i], other->longest_zeros[i]);
}

static inline double distinct_sketch_count(const distinct_sketch *self) {
    const double bias = 0.7205;
    double sum = 0, empty_count = 0;
    for (size_t i = 0; i < SKETCH_REGISTERS; i++) {
        sum += 1 / (double)(UINT64_C(1) << self->longest_zeros[i]);
        empty_count += !self->longest_zeros[i];
    }
    /* While many registers are empty, their number tells more than the others' contents. */
    if (empty_count > SKETCH_REGISTERS / 16.0)
        return SKETCH_REGISTERS * log(SKETCH_REGISTERS / empty_count);
    return bias * SKETCH_REGISTERS * SKETCH_REGISTERS / sum;
}
