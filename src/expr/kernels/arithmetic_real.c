#include "expr/kernels/arithmetic.h"

#include "base/cpu.h"
#include <math.h>

#define REAL_KERNEL(name, T, remainder)                                                            \
    KERNEL(void, name,                                                                             \
           (T *restrict out, arithmetic_op op, const vector *a, const vector *b, size_t count),    \
           (out, op, a, b, count)) {                                                               \
        switch (op) {                                                                              \
        case ARITHMETIC_ADD: ARITHMETIC_EACH(T, a, b, count, out[i] = x + y); break;               \
        case ARITHMETIC_SUBTRACT: ARITHMETIC_EACH(T, a, b, count, out[i] = x - y); break;          \
        case ARITHMETIC_MULTIPLY: ARITHMETIC_EACH(T, a, b, count, out[i] = x * y); break;          \
        case ARITHMETIC_QUOTIENT:                                                                  \
        case ARITHMETIC_DIVIDE: ARITHMETIC_EACH(T, a, b, count, out[i] = x / y); break;            \
        case ARITHMETIC_REMAINDER: ARITHMETIC_EACH(T, a, b, count, out[i] = remainder(x, y));      \
            break;                                                                                 \
        case ARITHMETIC_NEGATE:                                                                    \
            for (size_t i = 0; i < count; i++) out[i] = -((const T *)a->values)[i];                \
            break;                                                                                 \
        default: UNREACHABLE();                                                                    \
        }                                                                                          \
    }
REAL_KERNEL(compute_floats, float, fmodf)
REAL_KERNEL(compute_doubles, double, fmod)

static volley_status refuse_zeros(const func_call *call, volley_error *err) {
    const vector *divisor = &call->args[1];
    for (size_t i = 0; i < call->count; i++) {
        size_t slot = vector_slot(divisor, i);
        bool is_zero = divisor->storage == STORAGE_F32
                           ? ((const float *)divisor->values)[slot] == 0
                           : ((const double *)divisor->values)[slot] == 0;
        if (is_zero && validity_get(call->validity, i))
            return arithmetic_fail(call, i, "division by zero", err);
    }
    return VOLLEY_OK;
}

volley_status arithmetic_real(void *out, func_call *call, volley_error *err) {
    arithmetic_op op = (arithmetic_op)call->node->function->variant;
    const vector *left = &call->args[0], *right = &call->args[call->arg_count - 1];
    if (call->node->function->flags & FUNC_CAN_FAIL) TRY(refuse_zeros(call, err));
    if (left->storage == STORAGE_F32) {
        DISPATCH(compute_floats)(out, op, left, right, call->count);
    } else {
        DISPATCH(compute_doubles)(out, op, left, right, call->count);
    }
    return VOLLEY_OK;
}
