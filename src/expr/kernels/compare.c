#include "expr/kernels/compare.h"

#include "base/cpu.h"
#include "vector/nested.h"

integer_range compare_range(compare_op op, int128 bound) {
    const integer_range none = {1, 0};
    switch (op) {
    case COMPARE_EQ: return (integer_range){bound, bound};
    case COMPARE_LT: return bound == INT128_MIN ? none : (integer_range){INT128_MIN, bound - 1};
    case COMPARE_LE: return (integer_range){INT128_MIN, bound};
    case COMPARE_GT: return bound == INT128_MAX ? none : (integer_range){bound + 1, INT128_MAX};
    case COMPARE_GE: return (integer_range){bound, INT128_MAX};
    default: UNREACHABLE();
    }
}

#define PLAIN_EQUAL(x, y) (*(x) == *(y))
#define PLAIN_LESS(x, y) (*(x) < *(y))
#define REAL_EQUAL(x, y) ((*(x) == *(y)) | ((*(x) != *(x)) & (*(y) != *(y))))
#define REAL_LESS(x, y) (!(*(x) >= *(y)) & (*(x) == *(x)))
#define SPAN_EQUAL(x, y) (interval_length_micros(*(x)) == interval_length_micros(*(y)))
#define SPAN_LESS(x, y) (interval_length_micros(*(x)) < interval_length_micros(*(y)))
#define STRING_LESS(x, y) (string_compare(x, y) < 0)
#define NESTED_LESS(x, y) (nested_compare(x, y) < 0)

/* `op` is =, < or >, and `flip` makes the other three of them. */
#define COMPARE_PARAMETERS                                                                         \
    (uint8_t *restrict out, compare_op op, uint8_t flip, const void *left, const void *right,      \
     bool is_constant, size_t count)
#define COMPARE_ARGUMENTS (out, op, flip, left, right, is_constant, count)
#define COMPARE_EACH(test)                                                                         \
    for (size_t i = 0; i < count; i++) out[i] = (uint8_t)(test) ^ flip
#define COMPARE_BODY(T, EQUAL, LESS)                                                               \
    {                                                                                              \
        const T *a = left, *b = right;                                                             \
        if (is_constant) {                                                                         \
            const T bound = *b;                                                                    \
            if (op == COMPARE_EQ) COMPARE_EACH(EQUAL(a + i, &bound));                              \
            if (op == COMPARE_LT) COMPARE_EACH(LESS(a + i, &bound));                               \
            if (op == COMPARE_GT) COMPARE_EACH(LESS(&bound, a + i));                               \
        } else if (op == COMPARE_EQ) {                                                             \
            COMPARE_EACH(EQUAL(a + i, b + i));                                                     \
        } else {                                                                                   \
            const T *lower = op == COMPARE_LT ? a : b, *upper = op == COMPARE_LT ? b : a;          \
            COMPARE_EACH(LESS(lower + i, upper + i));                                              \
        }                                                                                          \
    }

/* clang-format off */
KERNEL(void, compare_i32, COMPARE_PARAMETERS, COMPARE_ARGUMENTS)
    COMPARE_BODY(int32_t, PLAIN_EQUAL, PLAIN_LESS)
KERNEL(void, compare_i64, COMPARE_PARAMETERS, COMPARE_ARGUMENTS)
    COMPARE_BODY(int64_t, PLAIN_EQUAL, PLAIN_LESS)
KERNEL(void, compare_f32, COMPARE_PARAMETERS, COMPARE_ARGUMENTS)
    COMPARE_BODY(float, REAL_EQUAL, REAL_LESS)
KERNEL(void, compare_f64, COMPARE_PARAMETERS, COMPARE_ARGUMENTS)
    COMPARE_BODY(double, REAL_EQUAL, REAL_LESS)
static void compare_bool COMPARE_PARAMETERS COMPARE_BODY(uint8_t, PLAIN_EQUAL, PLAIN_LESS)
static void compare_i128 COMPARE_PARAMETERS COMPARE_BODY(int128, PLAIN_EQUAL, PLAIN_LESS)
static void compare_intervals COMPARE_PARAMETERS COMPARE_BODY(interval, SPAN_EQUAL, SPAN_LESS)
static void compare_strings COMPARE_PARAMETERS COMPARE_BODY(string_view, string_equal, STRING_LESS)
static void compare_nested COMPARE_PARAMETERS COMPARE_BODY(string_view, nested_equal, NESTED_LESS)

/* A short string is its view, so this needs no branch. */
KERNEL(void, equal_short_string,
       (uint8_t *restrict out, const string_view *strings, string_view wanted, uint8_t flip,
        size_t count),
       (out, strings, wanted, flip, count)) {
    COMPARE_EACH(!((strings[i].words[0] ^ wanted.words[0]) |
                   (strings[i].words[1] ^ wanted.words[1])));
}
/* clang-format on */

void compare_vectors(uint8_t *out, compare_op op, const vector *left, const vector *right,
                     size_t count) {
    bool is_constant = right->shape == VECTOR_CONSTANT;
    bool flip = op == COMPARE_NE || op == COMPARE_LE || op == COMPARE_GE;
    if (flip) op = compare_op_negate(op);
#define RUN(kernel) kernel(out, op, flip, left->values, right->values, is_constant, count)
    switch (left->storage) {
    case STORAGE_BOOL: RUN(compare_bool); break;
    case STORAGE_I32: RUN(DISPATCH(compare_i32)); break;
    case STORAGE_I64: RUN(DISPATCH(compare_i64)); break;
    case STORAGE_I128: RUN(compare_i128); break;
    case STORAGE_F32: RUN(DISPATCH(compare_f32)); break;
    case STORAGE_F64: RUN(DISPATCH(compare_f64)); break;
    case STORAGE_INTERVAL: RUN(compare_intervals); break;
    case STORAGE_NESTED: RUN(compare_nested); break;
    case STORAGE_STRING:
        if (is_constant && op == COMPARE_EQ && string_is_inline(right->values)) {
            const string_view *wanted = right->values;
            DISPATCH(equal_short_string)(out, left->values, *wanted, flip, count);
        } else {
            RUN(compare_strings);
        }
        break;
    default: UNREACHABLE();
    }
#undef RUN
}
