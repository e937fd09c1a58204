/* Divisors, factorials and counts of bits. */
#include "expr/kernels/integers.h"
#include "expr/functions/row_kernel.h"

static ALWAYS_INLINE int128 integer_arg(const func_row *row, size_t n) {
    return integer_at(&row->call->args[n], row->at & row->masks[n]);
}

static ALWAYS_INLINE uint128 magnitude(int128 number) {
    return number < 0 ? -(uint128)number : (uint128)number;
}

static uint128 common_divisor(uint128 a, uint128 b) {
    while (b) {
        uint128 rest = (a | b) >> 64 ? a % b : (uint64_t)a % (uint64_t)b;
        a = b;
        b = rest;
    }
    return a;
}

/* The variant is whether the multiple is wanted, rather than the divisor. */
static volley_status common_factor(void *out, func_call *call, volley_error *err) {
    integer_range range = integer_range_of(call->node->type);
    storage_kind storage = type_storage(call->node->type);
    for (func_row row = func_first_row(call); row.at < call->count; row.at++) {
        uint128 a = magnitude(integer_arg(&row, 0)), b = magnitude(integer_arg(&row, 1));
        uint128 result = common_divisor(a, b);
        if ((row.variant && result && __builtin_mul_overflow(a / result, b, &result)) ||
            result > (uint128)range.max)
            return func_overflow(call, row.at, err);
        integer_store(out, storage, row.at, (int128)result);
    }
    return VOLLEY_OK;
}

ROW_KERNEL(factorial, int128) {
    if (ARG(int32_t, 0) < 0) return REFUSE_ROW("a negative number");
    *out = 1;
    for (int32_t factor = 2; factor <= ARG(int32_t, 0); factor++)
        if (__builtin_mul_overflow(*out, factor, out)) return OVERFLOW_IN_ROW();
    return VOLLEY_OK;
}

ROW_KERNEL(binomial, int128) {
    int32_t total = ARG(int32_t, 0), chosen = ARG(int32_t, 1);
    if (total < 0 || chosen < 0) return REFUSE_ROW("a negative number");
    *out = chosen <= total;
    for (int32_t i = 1; i <= MIN(chosen, total - chosen); i++) {
        /* Dividing first keeps every step within the result. */
        int32_t shared = (int32_t)common_divisor((uint128)*out, (uint128)i);
        if (__builtin_mul_overflow(*out / shared, (total - i + 1) / (i / shared), out))
            return OVERFLOW_IN_ROW();
    }
    return VOLLEY_OK;
}

/* The variant is the number of bits in the type. */
ROW_KERNEL(bit_count, int32_t) {
    uint128 bits = (uint128)integer_arg(row, 0) << (128 - row->variant);
    *out = __builtin_popcountll((uint64_t)bits) + __builtin_popcountll((uint64_t)(bits >> 64));
    return VOLLEY_OK;
}

#define GCD(type)                                                                                  \
    .name = "gcd", .aliases = {"greatest_common_divisor"},                                         \
    GIVES(type, common_factor, ROW_PARTIAL, type, type)
#define LCM(type)                                                                                  \
    .name = "lcm", .aliases = {"least_common_multiple"},                                           \
    GIVES(type, common_factor, ROW_PARTIAL, type, type), .variant = true
#define BIT_COUNT(type, bits)                                                                      \
    .name = "bit_count",                                                                           \
    GIVES((bits) > INT8_MAX ? TYPE_SMALLINT : TYPE_TINYINT, bit_count, ROW_TOTAL, type),           \
    .variant = (bits)

const func_def integer_functions[] = {
    {GCD(TYPE_BIGINT), .doc = "The greatest common divisor.", .example = {"gcd(12, -18)", "6"}},
    {GCD(TYPE_HUGEINT)},
    {LCM(TYPE_BIGINT), .doc = "The least common multiple.", .example = {"lcm(4, 6)", "12"}},
    {LCM(TYPE_HUGEINT)},
    {.name = "factorial",
     GIVES(TYPE_HUGEINT, factorial, ROW_PARTIAL, TYPE_INTEGER),
     .doc = "The product of the numbers from 1 to n. Also written `n!`.",
     .example = {"5!", "120"}},
    {.name = "binom",
     GIVES(TYPE_HUGEINT, binomial, ROW_PARTIAL, TYPE_INTEGER, TYPE_INTEGER),
     .doc = "The number of ways to choose k things of n.",
     .example = {"binom(5, 2)", "10"}},
    {BIT_COUNT(TYPE_TINYINT, 8), .doc = "Counts the bits that are set.",
     .example = {"bit_count(31)", "5"}},
    {BIT_COUNT(TYPE_SMALLINT, 16)},
    {BIT_COUNT(TYPE_INTEGER, 32)},
    {BIT_COUNT(TYPE_BIGINT, 64)},
    {BIT_COUNT(TYPE_HUGEINT, 128)},
    {0},
};
