/* Casts among numbers. Rounding follows DuckDB: halves go away from zero, except from a float to
 * an integer, where they go to the even neighbour. A decimal becomes the nearest float. */
#include "expr/cast/convert.h"

#include "base/cpu.h"
#include "expr/kernels/integers.h"
#include <float.h>
#include <math.h>

#define SCALE_KERNEL(name, To, From)                                                               \
    KERNEL(void, name, (To *restrict out, const From *in, size_t count, int64_t factor),           \
           (out, in, count, factor)) {                                                             \
        if (factor == 1) {                                                                         \
            for (size_t i = 0; i < count; i++) out[i] = (To)in[i];                                 \
        } else {                                                                                   \
            for (size_t i = 0; i < count; i++) out[i] = (To)(in[i] * factor);                      \
        }                                                                                          \
    }
SCALE_KERNEL(scale_32_to_32, int32_t, int32_t)
SCALE_KERNEL(scale_32_to_64, int64_t, int32_t)
SCALE_KERNEL(scale_64_to_32, int32_t, int64_t)
SCALE_KERNEL(scale_64_to_64, int64_t, int64_t)

/* The usual batch: nothing rounds, every value fits, and 64 bits suffice. */
static bool exact_to_exact_fast(void *out, func_call *call) {
    const vector *in = call->args;
    sql_type to = call->node->type;
    int shift = to.scale - in->type.scale;
    if (in->storage != STORAGE_I32 && in->storage != STORAGE_I64) return false;
    if (shift < 0 || shift > DECIMAL_DIGITS_I64) return false;
    int64_t factor = (int64_t)decimal_power_of_ten(shift);
    integer_range fit =
        integer_range_intersect(integer_range_of(to), integer_range_of_storage(STORAGE_I64));
    fit = (integer_range){(int64_t)fit.min / factor, (int64_t)fit.max / factor};
    if (!integers_all_within(in->values, in->storage, call->count, fit)) return false;

#define RUN(kernel) DISPATCH(kernel)(out, in->values, call->count, factor)
    if (type_storage(to) == STORAGE_I32) {
        in->storage == STORAGE_I32 ? RUN(scale_32_to_32) : RUN(scale_64_to_32);
    } else {
        in->storage == STORAGE_I32 ? RUN(scale_32_to_64) : RUN(scale_64_to_64);
    }
#undef RUN
    call->is_narrow = type_storage(to) == STORAGE_I128;
    return true;
}

static ALWAYS_INLINE int128 divide_rounding(int128 number, int128 power_of_ten) {
    int128 halves = number / (power_of_ten / 2);
    return (halves + (halves < 0 ? -1 : 1)) / 2;
}

static volley_status exact_to_exact(void *out, func_call *call, volley_error *err) {
    if (exact_to_exact_fast(out, call)) return VOLLEY_OK;
    const vector *in = call->args;
    sql_type to = call->node->type;
    int shift = to.scale - in->type.scale;
    int128 factor = decimal_power_of_ten(MAX(shift, 0));
    int128 divisor = decimal_power_of_ten(MAX(-shift, 0));
    integer_range range = integer_range_of(to);
    integer_range fit = {range.min / factor, range.max / factor};
    storage_kind storage = type_storage(to);
    for (size_t i = 0; i < call->count; i++) {
        int128 number = integer_at(in, i);
        if (shift < 0) number = divide_rounding(number, divisor);
        if (LIKELY(integer_range_holds(fit, number))) {
            number *= factor;
        } else if (call->node->is_clamping) {
            number = number < 0 ? range.min - 1 : range.max + 1;
        } else {
            TRY(cast_reject(call, i, err));
            number = 0;
        }
        integer_store(out, storage, i, number);
    }
    return VOLLEY_OK;
}

/* Below this, adding an integer to the bits of 1.5 * 2^52 converts it. Unlike the conversion
 * instruction, that vectorises without AVX-512. */
#define BIAS_LIMIT (INT64_C(1) << 51)
#define BIAS 0x1.8p52
#define BIAS_BITS UINT64_C(0x4338000000000000)

static ALWAYS_INLINE double small_to_double(int64_t number) {
    uint64_t bits = (uint64_t)number + BIAS_BITS;
    return LOAD(double, &bits) - BIAS;
}

/* Returns false if some number is too large for this method. */
KERNEL(bool, small_to_doubles,
       (double *restrict out, const int64_t *in, size_t count, double divisor),
       (out, in, count, divisor)) {
    uint64_t spread = 0;
    for (size_t i = 0; i < count; i++) spread |= (uint64_t)in[i] + BIAS_LIMIT;
    if (spread >= 2 * BIAS_LIMIT) return false;
    if (divisor == 1) {
        for (size_t i = 0; i < count; i++) out[i] = small_to_double(in[i]);
    } else {
        for (size_t i = 0; i < count; i++) out[i] = small_to_double(in[i]) / divisor;
    }
    return true;
}

KERNEL(void, int32_to_doubles, (double *restrict out, const int32_t *in, size_t count),
       (out, in, count)) {
    for (size_t i = 0; i < count; i++) out[i] = in[i];
}

/* number / 10^scale as a whole number times 2^*exponent. That has more bits than a double, and the
 * last is set if anything is left over, so rounding it gives the float nearest the true quotient.
 */
static int128 divide_for_rounding(int128 number, int scale, int *exponent) {
    *exponent = 0;
    if (!scale || !number) return number;
    uint128 rest = number < 0 ? -(uint128)number : (uint128)number, quotient = 0;
    uint128 divisor = (uint128)decimal_power_of_ten(scale) >> scale; /* 5^scale, below 2^89. */
    for (*exponent = -scale;; *exponent -= 32, quotient <<= 32, rest <<= 32) {
        uint128 digits = rest / divisor;
        quotient += digits;
        rest -= digits * divisor;
        if (quotient >> (DBL_MANT_DIG + 2)) break;
    }
    int128 magnitude = (int128)(quotient | (rest != 0));
    return number < 0 ? -magnitude : magnitude;
}

/* The greatest powers of ten that each type holds exactly. */
enum { FLOAT_SCALE_MAX = 10, DOUBLE_SCALE_MAX = 22 };

/* One division rounds correctly if both its operands are exact. */
#define EXACT_TO_REAL(name, Real, mantissa_bits, scale_max)                                        \
    static void name(Real *out, const vector *in, size_t count) {                                  \
        int scale = in->type.scale, exponent;                                                      \
        Real divisor = (Real)decimal_power_of_ten(scale);                                          \
        int64_t limit = scale <= (scale_max) ? INT64_C(1) << (mantissa_bits) : 0;                  \
        for (size_t i = 0; i < count; i++) {                                                       \
            int128 number = integer_at(in, i);                                                     \
            if (number >= -limit && number <= limit) {                                             \
                out[i] = (Real)(int64_t)number / divisor;                                          \
            } else {                                                                               \
                Real whole = (Real)divide_for_rounding(number, scale, &exponent);                  \
                out[i] = (Real)ldexp(whole, exponent);                                             \
            }                                                                                      \
        }                                                                                          \
    }
EXACT_TO_REAL(exact_to_floats, float, FLT_MANT_DIG, FLOAT_SCALE_MAX)
EXACT_TO_REAL(exact_to_doubles, double, DBL_MANT_DIG, DOUBLE_SCALE_MAX)

static void exact_to_real(void *out, const vector *in, size_t count, sql_type to) {
    double divisor = (double)decimal_power_of_ten(in->type.scale);
    if (to.id == TYPE_FLOAT) {
        exact_to_floats(out, in, count);
    } else if (in->storage == STORAGE_I32) {
        DISPATCH(int32_to_doubles)(out, in->values, count);
    } else if (in->storage != STORAGE_I64 || in->type.scale > DOUBLE_SCALE_MAX ||
               !DISPATCH(small_to_doubles)(out, in->values, count, divisor)) {
        exact_to_doubles(out, in, count);
    }
}

static ALWAYS_INLINE double real_at(const vector *column, size_t row) {
    return column->storage == STORAGE_F32 ? ((const float *)column->values)[row]
                                          : ((const double *)column->values)[row];
}

static volley_status real_to_exact(void *out, func_call *call, volley_error *err) {
    sql_type to = call->node->type;
    double factor = (double)decimal_power_of_ten(to.scale);
    /* The double nearest to a power of ten may lie below it, and still stands for it. */
    double bound = to.id == TYPE_DECIMAL ? (double)decimal_power_of_ten(to.precision) : INFINITY;
    integer_range range = integer_range_of(to);
    storage_kind storage = type_storage(to);
    for (size_t i = 0; i < call->count; i++) {
        double real = real_at(call->args, i);
        real = to.id == TYPE_DECIMAL ? round(real * factor) : rint(real);
        bool fits =
            real >= -0x1p127 && real < 0x1p127 && fabs(real) < bound; /* False for NaN too. */
        int128 number = !fits ? 0 : fabs(real) < 0x1p63 ? (int64_t)real : (int128)real;
        if (UNLIKELY(!fits || !integer_range_holds(range, number))) {
            TRY(cast_reject(call, i, err));
            number = 0;
        }
        integer_store(out, storage, i, number);
    }
    return VOLLEY_OK;
}

static volley_status real_to_real(void *out, func_call *call, volley_error *err) {
    if (call->node->type.id == TYPE_DOUBLE) {
        const float *in = call->args->values;
        for (size_t i = 0; i < call->count; i++) ((double *)out)[i] = in[i];
        return VOLLEY_OK;
    }
    const double *in = call->args->values;
    for (size_t i = 0; i < call->count; i++) {
        float real = (float)in[i];
        if (UNLIKELY(isinf(real) && !isinf(in[i]))) TRY(cast_reject(call, i, err));
        ((float *)out)[i] = real;
    }
    return VOLLEY_OK;
}

static void number_to_boolean(uint8_t *out, const vector *in, size_t count) {
    if (type_is_float(in->type)) {
        for (size_t i = 0; i < count; i++) out[i] = real_at(in, i) != 0;
    } else {
        integers_within(out, in->values, in->storage, count, (integer_range){0, 0}, true);
    }
}

volley_status cast_number(void *out, func_call *call, volley_error *err) {
    sql_type to = call->node->type;
    if (to.id == TYPE_BOOLEAN) {
        number_to_boolean(out, call->args, call->count);
        return VOLLEY_OK;
    }
    if (type_is_float(call->args->type))
        return type_is_float(to) ? real_to_real(out, call, err) : real_to_exact(out, call, err);
    if (!type_is_float(to)) return exact_to_exact(out, call, err);
    exact_to_real(out, call->args, call->count, to);
    return VOLLEY_OK;
}
