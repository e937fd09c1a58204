/* arithmetic.h: the kernels behind the arithmetic operators. They keep no state. */
#pragma once
#include "expr/function.h"

/* The `variant` of a row. */
typedef enum arithmetic_op {
    ARITHMETIC_ADD,
    ARITHMETIC_SUBTRACT,
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_DIVIDE,
    ARITHMETIC_QUOTIENT, /* Of integers, rounded toward zero. */
    ARITHMETIC_REMAINDER,
    ARITHMETIC_AND,
    ARITHMETIC_OR,
    ARITHMETIC_XOR,
    ARITHMETIC_SHIFT_LEFT,
    ARITHMETIC_SHIFT_RIGHT,
    ARITHMETIC_NEGATE,
    ARITHMETIC_COMPLEMENT,
} arithmetic_op;

#define ARITHMETIC_FLAGS                                                                           \
    (FUNC_STRICT | FUNC_TAKES_CONSTANTS | FUNC_TAKES_NARROW | FUNC_CHECKS_NULLS)

/* On the stored integers of integers or decimals, whose scales the binder has seen to. */
func_kernel arithmetic_exact;
/* On FLOAT or DOUBLE, which overflow to infinity. A row that can fail refuses a divisor of zero. */
func_kernel arithmetic_real;

/* Fails with the message "<problem> in <the operation on this row>". */
MUST_USE volley_status arithmetic_fail(const func_call *call, size_t row, const char *problem,
                                       volley_error *err);

/* Runs `statement` for each row i, with x and y the operands. One loop per shape keeps a constant
 * in a register. */
#define ARITHMETIC_EACH(T, left, right, count, statement)                                          \
    do {                                                                                           \
        const T *xs_ = (left)->values, *ys_ = (right)->values;                                     \
        if ((right)->shape == VECTOR_CONSTANT) {                                                   \
            T y = *ys_;                                                                            \
            for (size_t i = 0; i < (count); i++) {                                                 \
                T x = xs_[i];                                                                      \
                statement;                                                                         \
            }                                                                                      \
        } else if ((left)->shape == VECTOR_CONSTANT) {                                             \
            T x = *xs_;                                                                            \
            for (size_t i = 0; i < (count); i++) {                                                 \
                T y = ys_[i];                                                                      \
                statement;                                                                         \
            }                                                                                      \
        } else {                                                                                   \
            for (size_t i = 0; i < (count); i++) {                                                 \
                T x = xs_[i], y = ys_[i];                                                          \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
    } while (0)
