/* compare.h: comparing vectors, in the order of storage_compare. Nothing here keeps state. */
#pragma once
#include "expr/expr.h"
#include "expr/kernels/integers.h"

static inline bool compare_is_integral(storage_kind storage) {
    return storage <= STORAGE_I128;
}
/* The integers x for which `x op bound` holds, for any operator from = to >= but <>. */
integer_range compare_range(compare_op op, int128 bound);

/* Writes one flag per row, for an operator from = to >=, without regard to NULLs. The vectors have
 * one storage. `left` is flat, and `right` flat or constant. */
void compare_vectors(uint8_t *out, compare_op op, const vector *left, const vector *right,
                     size_t count);
