/* Functions of doubles. Outside its domain each gives NaN or an infinity, as IEEE 754 has it. */
#include "expr/functions/moment.h"
#include <math.h>

static double with_sign_of(double remainder, double divisor) {
    if (remainder == 0) return 0;
    return (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

#define X ARG(double, 0)
#define Y ARG(double, 1)
#define UNARY_KERNEL(function) ROW_FORMULA(function##_kernel, double, function(X))
UNARY_KERNEL(sqrt)
UNARY_KERNEL(cbrt)
UNARY_KERNEL(exp)
UNARY_KERNEL(log)
UNARY_KERNEL(log10)
UNARY_KERNEL(log2)
UNARY_KERNEL(sin)
UNARY_KERNEL(cos)
UNARY_KERNEL(tan)
UNARY_KERNEL(asin)
UNARY_KERNEL(acos)
UNARY_KERNEL(atan)
UNARY_KERNEL(sinh)
UNARY_KERNEL(cosh)
UNARY_KERNEL(tanh)
UNARY_KERNEL(asinh)
UNARY_KERNEL(acosh)
UNARY_KERNEL(atanh)
UNARY_KERNEL(tgamma)
ROW_FORMULA(log_gamma_kernel, double, lgamma_r(X, &(int){0}))
ROW_FORMULA(even_kernel, double, copysign(2 * ceil(ceil(fabs(X)) / 2), X))
ROW_FORMULA(floor_quotient, double, floor(X / Y))
ROW_FORMULA(floor_remainder, double, with_sign_of(fmod(X, Y), Y))
ROW_FORMULA(f32_floor_remainder, float,
            with_sign_of(fmodf(ARG(float, 0), ARG(float, 1)), ARG(float, 1)))
ROW_FORMULA(next_after, double, nextafter(X, Y))
ROW_FORMULA(f32_next_after, float, nextafterf(ARG(float, 0), ARG(float, 1)))
ROW_FORMULA(has_sign, uint8_t, signbit(X) != 0)
ROW_FORMULA(cot_kernel, double, 1 / tan(X))
ROW_FORMULA(degrees_kernel, double, (180 / M_PI) * X)
ROW_FORMULA(radians_kernel, double, (M_PI / 180) * X)
ROW_FORMULA(pow_kernel, double, pow(X, Y))
ROW_FORMULA(atan2_kernel, double, atan2(X, Y))
ROW_FORMULA(log_in_base, double, log10(Y) / log10(X))
ROW_FORMULA(is_nan, uint8_t, isnan(X) != 0)
ROW_FORMULA(is_infinite, uint8_t, isinf(X) != 0)
ROW_FORMULA(is_finite, uint8_t, isfinite(X) != 0)
ROW_FORMULA(moment_is_infinite, uint8_t, moment_arg(row, 0).infinity != 0)
ROW_FORMULA(moment_is_finite, uint8_t, moment_arg(row, 0).infinity == 0)

static volley_status bind_pi(func_binding *call, volley_error *err) {
    call->replacement =
        NEED(expr_constant(call->owner, (value){.type = call->type, .as.f64 = M_PI}));
    return VOLLEY_OK;
}

#define OF_DOUBLES(function, ...)                                                                  \
    .params = {__VA_ARGS__}, .result = TYPE_DOUBLE, .flags = ROW_TOTAL, .kernel = function
#define UNARY(function_name, function, text, argument, expected)                                   \
    {                                                                                              \
        .name = (function_name), OF_DOUBLES(function##_kernel, TYPE_DOUBLE), .doc = (text),        \
        .example = {                                                                               \
            function_name "(" argument ")",                                                        \
            expected                                                                               \
        }                                                                                          \
    }
#define TEST(function_name, function, type)                                                        \
    .name = (function_name), .params = {type}, .result = TYPE_BOOLEAN, .flags = ROW_TOTAL,         \
    .kernel = function

const func_def math_functions[] = {
    {.name = "pow",
     .aliases = {"power", "^", "**"},
     OF_DOUBLES(pow_kernel, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "Raises to a power.",
     .example = {"2 ^ 10", "1024.0"}},
    UNARY("sqrt", sqrt, "The square root.", "16", "4.0"),
    UNARY("cbrt", cbrt, "The cube root.", "8", "2.0"),
    UNARY("exp", exp, "Raises e to a power.", "0", "1.0"),
    UNARY("ln", log, "The natural logarithm.", "1", "0.0"),
    UNARY("log", log10,
          "The logarithm to base 10, or of the second argument to the base of the first.", "100",
          "2.0"),
    {.name = "log", OF_DOUBLES(log_in_base, TYPE_DOUBLE, TYPE_DOUBLE)},
    UNARY("log10", log10, "The logarithm to base 10.", "1000", "3.0"),
    UNARY("log2", log2, "The logarithm to base 2.", "8", "3.0"),
    {.name = "pi",
     .result = TYPE_DOUBLE,
     .bind = bind_pi,
     .doc = "Half a turn, in radians.",
     .example = {"pi()", "3.141592653589793"}},
    UNARY("degrees", degrees, "Converts radians to degrees.", "pi()", "180.0"),
    UNARY("radians", radians, "Converts degrees to radians.", "180", "3.141592653589793"),
    UNARY("sin", sin, "The sine of an angle in radians.", "pi() / 2", "1.0"),
    UNARY("cos", cos, "The cosine.", "pi()", "-1.0"),
    UNARY("tan", tan, "The tangent.", "0", "0.0"),
    UNARY("cot", cot, "The cotangent.", "0", "inf"),
    UNARY("asin", asin, "The inverse sine, in radians.", "1", "1.5707963267948966"),
    UNARY("acos", acos, "The inverse cosine.", "1", "0.0"),
    UNARY("atan", atan, "The inverse tangent.", "1", "0.7853981633974483"),
    {.name = "atan2",
     OF_DOUBLES(atan2_kernel, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "The angle of the point whose y and x are given.",
     .example = {"atan2(0, -1)", "3.141592653589793"}},
    UNARY("sinh", sinh, "The hyperbolic sine.", "0", "0.0"),
    UNARY("cosh", cosh, "The hyperbolic cosine.", "0", "1.0"),
    UNARY("tanh", tanh, "The hyperbolic tangent.", "100", "1.0"),
    UNARY("asinh", asinh, "The inverse hyperbolic sine.", "0", "0.0"),
    UNARY("acosh", acosh, "The inverse hyperbolic cosine.", "1", "0.0"),
    UNARY("atanh", atanh, "The inverse hyperbolic tangent.", "1", "inf"),
    {TEST("isnan", is_nan, TYPE_DOUBLE), .doc = "Whether the value is NaN.",
     .example = {"isnan(sqrt(-1))", "true"}},
    {TEST("isinf", is_infinite, TYPE_DOUBLE), .doc = "Whether the value is an infinity.",
     .example = {"isinf(exp(1000))", "true"}},
    {TEST("isinf", moment_is_infinite, TYPE_DATE)},
    {TEST("isinf", moment_is_infinite, TYPE_TIMESTAMP)},
    {TEST("isinf", moment_is_infinite, TYPE_TIMESTAMPTZ)},
    {TEST("isfinite", is_finite, TYPE_DOUBLE),
     .doc = "Whether the value is neither an infinity nor NaN.",
     .example = {"isfinite(DATE 'infinity')", "false"}},
    {TEST("isfinite", moment_is_finite, TYPE_DATE)},
    {TEST("isfinite", moment_is_finite, TYPE_TIMESTAMP)},
    {TEST("isfinite", moment_is_finite, TYPE_TIMESTAMPTZ)},
    {TEST("signbit", has_sign, TYPE_DOUBLE),
     .doc = "Whether the sign bit is set, as it is in a negative zero.",
     .example = {"signbit(-1.5)", "true"}},
    {.name = "gamma",
     OF_DOUBLES(tgamma_kernel, TYPE_DOUBLE),
     .doc = "The gamma function, which for a whole n is the factorial of n - 1.",
     .example = {"gamma(5)", "24.0"}},
    UNARY("lgamma", log_gamma, "The natural logarithm of the gamma function's magnitude.", "2",
          "0.0"),
    UNARY("even", even, "Rounds away from zero, to an even number.", "2.1", "4.0"),
    {.name = "fdiv",
     OF_DOUBLES(floor_quotient, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "The quotient, rounded down.",
     .example = {"fdiv(-5, 3)", "-2.0"}},
    {.name = "fmod",
     OF_DOUBLES(floor_remainder, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "The remainder of `fdiv`, which has the sign of the divisor.",
     .example = {"fmod(-5, 3)", "1.0"}},
    {.name = "fmod", GIVES(TYPE_FLOAT, f32_floor_remainder, ROW_TOTAL, TYPE_FLOAT, TYPE_FLOAT)},
    {.name = "nextafter",
     OF_DOUBLES(next_after, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "The neighbour of the first number in the direction of the second.",
     .example = {"nextafter(1, 2)", "1.0000000000000002"}},
    {.name = "nextafter", GIVES(TYPE_FLOAT, f32_next_after, ROW_TOTAL, TYPE_FLOAT, TYPE_FLOAT)},
    {0},
};
