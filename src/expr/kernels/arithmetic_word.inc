/* arithmetic_word.inc: included per machine word, with T, its unsigned twin U and NAME(x) defined.
 * Each function returns false if it may have got some row wrong. Doubt is accumulated, because an
 * early exit blocks vectorisation. */

#define WORD_KERNEL(name)                                                                          \
    KERNEL(bool, name, (T *restrict out, const vector *a, const vector *b, size_t count),          \
           (out, a, b, count))

WORD_KERNEL(NAME(add)) {
    T wrapped = 0;
    ARITHMETIC_EACH(T, a, b, count, {
        out[i] = (T)((U)x + (U)y);
        wrapped |= (x ^ out[i]) & (y ^ out[i]);
    });
    return wrapped >= 0;
}

WORD_KERNEL(NAME(subtract)) {
    T wrapped = 0;
    ARITHMETIC_EACH(T, a, b, count, {
        out[i] = (T)((U)x - (U)y);
        wrapped |= (x ^ y) & (x ^ out[i]);
    });
    return wrapped >= 0;
}

/* No vector instruction reports that a product overflows, but factors of half a word cannot. */
WORD_KERNEL(NAME(multiply_halves)) {
    const U bias = (U)1 << (4 * sizeof(T) - 1);
    U spread = 0;
    ARITHMETIC_EACH(T, a, b, count, {
        out[i] = (T)((U)x * (U)y);
        spread |= ((U)x + bias) | ((U)y + bias);
    });
    return spread < 2 * bias;
}

static bool NAME(multiply)(T *restrict out, const vector *a, const vector *b, size_t count) {
    if (DISPATCH(NAME(multiply_halves))(out, a, b, count)) return true;
    ARITHMETIC_EACH(T, a, b, count, if (__builtin_mul_overflow(x, y, &out[i])) return false);
    return true;
}

static ALWAYS_INLINE bool NAME(can_divide)(T x, T y) {
    const T min = (T)((U)1 << (8 * sizeof(T) - 1));
    return y != 0 && (y != -1 || x != min);
}

static bool NAME(compute)(T *restrict out, arithmetic_op op, const vector *a, const vector *b,
                          size_t count) {
    switch (op) {
    case ARITHMETIC_ADD: return DISPATCH(NAME(add))(out, a, b, count);
    case ARITHMETIC_SUBTRACT: return DISPATCH(NAME(subtract))(out, a, b, count);
    case ARITHMETIC_MULTIPLY: return NAME(multiply)(out, a, b, count);
    case ARITHMETIC_QUOTIENT:
        ARITHMETIC_EACH(T, a, b, count, {
            if (!NAME(can_divide)(x, y)) return false;
            out[i] = x / y;
        });
        return true;
    case ARITHMETIC_REMAINDER:
        ARITHMETIC_EACH(T, a, b, count, {
            if (!NAME(can_divide)(x, y)) return false;
            out[i] = x % y;
        });
        return true;
    case ARITHMETIC_AND: ARITHMETIC_EACH(T, a, b, count, out[i] = x & y); return true;
    case ARITHMETIC_OR: ARITHMETIC_EACH(T, a, b, count, out[i] = x | y); return true;
    case ARITHMETIC_XOR: ARITHMETIC_EACH(T, a, b, count, out[i] = x ^ y); return true;
    default: return false;
    }
}

#undef WORD_KERNEL
#undef NAME
#undef U
#undef T
