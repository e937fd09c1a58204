/* Functions of a number's sign and digits, which keep integers and decimals exact. */
#include "expr/functions/row_kernel.h"
#include <math.h>

typedef enum rounding {
    ROUND_NEAREST,
    ROUND_NEAREST_EVEN,
    ROUND_TO_ZERO,
    ROUND_TO_FLOOR,
    ROUND_TO_CEILING
} rounding;

static ALWAYS_INLINE int128 exact_load(const func_row *row, storage_kind storage) {
    if (storage == STORAGE_I32) return ARG(int32_t, 0);
    return storage == STORAGE_I64 ? ARG(int64_t, 0) : ARG(int128, 0);
}

static ALWAYS_INLINE void exact_store(void *out, size_t at, storage_kind storage, int128 number) {
    if (storage == STORAGE_I32) ((int32_t *)out)[at] = (int32_t)number;
    if (storage == STORAGE_I64) ((int64_t *)out)[at] = (int64_t)number;
    if (storage == STORAGE_I128) ((int128 *)out)[at] = number;
}

/* Returns false on overflow. */
typedef bool exact_step(const func_row *row, int128 *number);

/* Applies a step to integers or decimals of any width, and checks the range of the results. */
static ALWAYS_INLINE volley_status exact_map(void *out, func_call *call, exact_step *step,
                                             volley_error *err) {
    storage_kind from = call->args[0].storage, to = type_storage(call->node->type);
    int128 min, max;
    type_range(call->node->type, &min, &max);
    for (func_row row = func_first_row(call); row.at < call->count; row.at++) {
        int128 number = exact_load(&row, from);
        if ((!step(&row, &number) || number < min || number > max) &&
            validity_get(call->validity, row.at))
            return func_overflow(call, row.at, err);
        exact_store(out, row.at, to, number);
    }
    return VOLLEY_OK;
}

static ALWAYS_INLINE bool absolute_step(UNUSED const func_row *row, int128 *number) {
    return *number >= 0 || !__builtin_sub_overflow(0, *number, number);
}

static volley_status exact_absolute(void *out, func_call *call, volley_error *err) {
    return exact_map(out, call, absolute_step, err);
}

ROW_FORMULA(exact_sign, int32_t, COMPARE(exact_load(row, row->call->args[0].storage), 0))

/* The optional second argument: how many decimals to keep. */
static ALWAYS_INLINE int32_t digits_arg(const func_row *row) {
    return row->values[1] ? ARG(int32_t, 1) : 0;
}

static ALWAYS_INLINE int128 divide_rounding(int128 number, int128 unit, rounding mode) {
    bool is_small = number == (int64_t)number && unit == (int64_t)unit;
    int128 quotient = is_small ? (int64_t)number / (int64_t)unit : number / unit;
    int128 rest = number - quotient * unit;
    switch (mode) {
    case ROUND_NEAREST: return quotient + (rest >= unit / 2) - (-rest >= unit / 2);
    case ROUND_NEAREST_EVEN: {
        int128 least_away = unit / 2 + !(quotient & 1);
        return quotient + (rest >= least_away) - (-rest >= least_away);
    }
    case ROUND_TO_FLOOR: return quotient - (rest < 0);
    case ROUND_TO_CEILING: return quotient + (rest > 0);
    default: return quotient;
    }
}

static ALWAYS_INLINE bool round_step(const func_row *row, int128 *number) {
    int64_t digits = digits_arg(row), dropped = row->call->args[0].type.scale - digits;
    if (dropped > DECIMAL_DIGITS_MAX) *number = 0;
    if (dropped <= 0 || dropped > DECIMAL_DIGITS_MAX) return true;
    *number = divide_rounding(*number, decimal_power_of_ten((int)dropped), (rounding)row->variant);
    return digits >= 0 ||
           !__builtin_mul_overflow(*number, decimal_power_of_ten((int)-digits), number);
}

static volley_status exact_round(void *out, func_call *call, volley_error *err) {
    return exact_map(out, call, round_step, err);
}

/* The result has only the decimals that remain. A carry takes the place of one, if any was dropped.
 */
static volley_status bind_round_decimal(func_binding *call, volley_error *err) {
    int32_t digits = 0;
    if (call->count > 1) {
        if (call->args[1]->kind != EXPR_CONSTANT) {
            error_format(err, VOLLEY_INVALID, "%s() of a DECIMAL needs a constant number of digits",
                         call->function->name);
            return error_hint(
                err, "The digits decide the result's type. Cast the value to DOUBLE to vary them.");
        }
        digits = call->args[1]->constant.is_null ? 0 : call->args[1]->constant.as.i32;
    }
    sql_type type = call->args[0]->type;
    bool may_grow = digits < 0 && !type.scale && type.precision < DECIMAL_DIGITS_MAX &&
                    call->function->variant <= ROUND_NEAREST_EVEN;
    call->type = type_decimal(type.precision + may_grow, MIN(MAX(digits, 0), type.scale));
    return VOLLEY_OK;
}

static ALWAYS_INLINE double round_whole(double number, rounding mode) {
    switch (mode) {
    case ROUND_NEAREST: return round(number);
    case ROUND_NEAREST_EVEN: return nearbyint(number);
    case ROUND_TO_FLOOR: return floor(number);
    case ROUND_TO_CEILING: return ceil(number);
    default: return trunc(number);
    }
}

static ALWAYS_INLINE double round_float(double number, const func_row *row) {
    double digits = digits_arg(row);
    rounding mode = (rounding)row->variant;
    if (digits == 0) return round_whole(number, mode);
    double unit = pow(10, fabs(digits));
    if (isinf(unit)) return digits < 0 && isfinite(number) ? 0 : number;
    double scaled = digits > 0 ? number * unit : number / unit;
    /* Scaling can round to a half that the number itself misses, as 2.675 does. */
    if (mode <= ROUND_NEAREST_EVEN && digits > 0 && fabs(scaled - trunc(scaled)) == 0.5) {
        double excess = fma(fabs(number), unit, -fabs(scaled));
        if (excess != 0) scaled = excess < 0 ? trunc(scaled) : round(scaled);
    }
    double rounded =
        digits > 0 ? round_whole(scaled, mode) / unit : round_whole(scaled, mode) * unit;
    return isfinite(rounded) ? rounded : number;
}

ROW_FORMULA(f32_round, float, round_float(ARG(float, 0), row))
ROW_FORMULA(f64_round, double, round_float(ARG(double, 0), row))
ROW_FORMULA(f32_absolute, float, fabsf(ARG(float, 0)))
ROW_FORMULA(f64_absolute, double, fabs(ARG(double, 0)))
ROW_FORMULA(f64_sign, int32_t, COMPARE(ARG(double, 0), 0))

#define EXACT_FLAGS (ROW_PARTIAL | FUNC_CHECKS_NULLS | FUNC_TAKES_NARROW)
#define ABSOLUTE(type)                                                                             \
    {                                                                                              \
        .name = "abs", .aliases = {"@"}, .params = {type}, .result = PARAM_ANY,                    \
        .flags = EXACT_FLAGS, .kernel = exact_absolute                                             \
    }
#define SIGN(type)                                                                                 \
    {                                                                                              \
        .name = "sign", .params = {type}, .result = TYPE_TINYINT,                                  \
        .flags = ROW_TOTAL | FUNC_TAKES_NARROW, .kernel = exact_sign                               \
    }
/* `digits` is the type of the second parameter, or 0 for none. */
#define ROUNDING(function_name, alias, mode, type, digits, function, function_flags)               \
    .name = (function_name), .aliases = {alias}, .params = {type, digits}, .result = PARAM_ANY,    \
    .flags = (function_flags), .variant = (mode), .kernel = function
#define ROUND_INTEGER(name, alias, mode, type, digits)                                             \
    { ROUNDING(name, alias, mode, type, digits, exact_round, EXACT_FLAGS) }
#define ROUND_INTEGERS(name, alias, mode, digits)                                                  \
    ROUND_INTEGER(name, alias, mode, TYPE_BIGINT, digits),                                         \
        ROUND_INTEGER(name, alias, mode, TYPE_TINYINT, digits),                                    \
        ROUND_INTEGER(name, alias, mode, TYPE_SMALLINT, digits),                                   \
        ROUND_INTEGER(name, alias, mode, TYPE_INTEGER, digits),                                    \
        ROUND_INTEGER(name, alias, mode, TYPE_HUGEINT, digits)
#define ROUND_FRACTIONS(name, alias, mode, digits, ...)                                            \
    {ROUNDING(name, alias, mode, TYPE_DOUBLE, digits, f64_round, ROW_TOTAL), __VA_ARGS__},         \
        {ROUNDING(name, alias, mode, TYPE_FLOAT, digits, f32_round, ROW_TOTAL)}, {                 \
        ROUNDING(name, alias, mode, TYPE_DECIMAL, digits, exact_round, EXACT_FLAGS),               \
            .bind = bind_round_decimal                                                             \
    }

const func_def rounding_functions[] = {
    {.name = "abs",
     .aliases = {"@"},
     .params = {TYPE_DOUBLE},
     .result = TYPE_DOUBLE,
     .flags = ROW_TOTAL,
     .kernel = f64_absolute,
     .doc = "The magnitude.",
     .example = {"abs(-1.50)", "1.50"}},
    {.name = "abs",
     .aliases = {"@"},
     .params = {TYPE_FLOAT},
     .result = TYPE_FLOAT,
     .flags = ROW_TOTAL,
     .kernel = f32_absolute},
    ABSOLUTE(PARAM_INTEGER),
    ABSOLUTE(TYPE_DECIMAL),
    {.name = "sign",
     .params = {TYPE_DOUBLE},
     .result = TYPE_TINYINT,
     .flags = ROW_TOTAL,
     .kernel = f64_sign,
     .doc = "-1, 0 or 1.",
     .example = {"sign(-7)", "-1"}},
    SIGN(TYPE_BIGINT),
    ROUND_FRACTIONS("round", NULL, ROUND_NEAREST, 0,
                    .doc = "Rounds to a whole number or to so many decimals, halves away from "
                           "zero. A negative count rounds to tens, hundreds and so on.",
                    .example = {"round(2.345, 2)", "2.35"}),
    ROUND_FRACTIONS("round", NULL, ROUND_NEAREST, TYPE_INTEGER, ),
    ROUND_INTEGERS("round", NULL, ROUND_NEAREST, 0),
    ROUND_INTEGERS("round", NULL, ROUND_NEAREST, TYPE_INTEGER),
    ROUND_FRACTIONS("round_even", "roundbankers", ROUND_NEAREST_EVEN, TYPE_INTEGER,
                    .doc = "Rounds to so many decimals, halves to the even neighbour.",
                    .example = {"round_even(2.345, 2)", "2.34"}),
    ROUND_INTEGERS("round_even", "roundbankers", ROUND_NEAREST_EVEN, TYPE_INTEGER),
    ROUND_FRACTIONS("trunc", NULL, ROUND_TO_ZERO, 0,
                    .doc = "Rounds toward zero, to a whole number or to so many decimals.",
                    .example = {"trunc(-2.7)", "-2"}),
    ROUND_FRACTIONS("trunc", NULL, ROUND_TO_ZERO, TYPE_INTEGER, ),
    ROUND_INTEGER("trunc", NULL, ROUND_TO_ZERO, PARAM_INTEGER, 0),
    ROUND_INTEGER("trunc", NULL, ROUND_TO_ZERO, PARAM_INTEGER, TYPE_INTEGER),
    ROUND_FRACTIONS("floor", NULL, ROUND_TO_FLOOR, 0, .doc = "Rounds down.",
                    .example = {"floor(-2.1)", "-3"}),
    ROUND_FRACTIONS("ceil", "ceiling", ROUND_TO_CEILING, 0, .doc = "Rounds up.",
                    .example = {"ceil(2.1)", "3"}),
    {0},
};
