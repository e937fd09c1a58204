/* A batch is first computed in machine words, NULL rows and all. Only if that leaves any doubt is
 * it done again row by row in 128 bits, which gives the wide result or finds the row to blame. */
#include "expr/kernels/arithmetic.h"

#include "base/cpu.h"
#include "expr/kernels/integers.h"

#define T int32_t
#define U uint32_t
#define NAME(x) x##_i32
#include "expr/kernels/arithmetic_word.inc"

#define T int64_t
#define U uint64_t
#define NAME(x) x##_i64
#include "expr/kernels/arithmetic_word.inc"

typedef struct operation {
    arithmetic_op op;
    vector left, right;
    integer_range range; /* Of the result. */
} operation;

static bool compute_in_words(void *out, const operation *job, func_call *call) {
    storage_kind storage = job->left.storage;
    if (storage != job->right.storage || storage == STORAGE_I128) return false;
    bool is_right = storage == STORAGE_I32
                        ? compute_i32(out, job->op, &job->left, &job->right, call->count)
                        : compute_i64(out, job->op, &job->left, &job->right, call->count);
    if (!is_right) return false;
    /* A decimal that can be a word either has a digit for every result or holds any word. */
    sql_type type = call->node->type;
    if (type.id != TYPE_DECIMAL && !integers_all_within(out, storage, call->count, job->range))
        return false;
    call->is_narrow = storage != type_storage(type);
    return true;
}

static ALWAYS_INLINE bool multiply_wide(int128 x, int128 y, int128 *product) {
    if (LIKELY(x == (int64_t)x && y == (int64_t)y)) {
        *product = (int128)(int64_t)x * (int64_t)y;
        return true;
    }
    return !__builtin_mul_overflow(x, y, product);
}

static ALWAYS_INLINE bool shift_left(int128 x, int128 places, int128 *result) {
    if (x < 0 || places < 0 || (x && (places > 126 || x > INT128_MAX >> places))) return false;
    *result = x ? x << places : 0;
    return true;
}

/* Returns false where 128 bits hold no answer. */
static ALWAYS_INLINE bool compute_wide(arithmetic_op op, int128 x, int128 y, int bits,
                                       int128 *result) {
    switch (op) {
    case ARITHMETIC_ADD: return !__builtin_add_overflow(x, y, result);
    case ARITHMETIC_SUBTRACT: return !__builtin_sub_overflow(x, y, result);
    case ARITHMETIC_MULTIPLY: return multiply_wide(x, y, result);
    case ARITHMETIC_QUOTIENT:
        if (!y || (y == -1 && x == INT128_MIN)) return false;
        *result = x / y;
        return true;
    case ARITHMETIC_REMAINDER:
        if (!y) return false;
        *result = y == -1 ? 0 : x % y;
        return true;
    case ARITHMETIC_AND: *result = x & y; return true;
    case ARITHMETIC_OR: *result = x | y; return true;
    case ARITHMETIC_XOR: *result = x ^ y; return true;
    case ARITHMETIC_SHIFT_LEFT: return shift_left(x, y, result);
    case ARITHMETIC_SHIFT_RIGHT: *result = y < 0 || y >= bits ? 0 : x >> y; return true;
    default: UNREACHABLE();
    }
}

static int bit_width(integer_range range) {
    uint128 span = (uint128)range.max - (uint128)range.min;
    return __builtin_popcountll((uint64_t)span) + __builtin_popcountll((uint64_t)(span >> 64));
}

static volley_status fail_row(const operation *job, const func_call *call, size_t row,
                              volley_error *err) {
    int128 x = integer_at(&job->left, row), y = integer_at(&job->right, row);
    if (!y && (job->op == ARITHMETIC_QUOTIENT || job->op == ARITHMETIC_REMAINDER))
        return arithmetic_fail(call, row, "division by zero", err);
    if (job->op == ARITHMETIC_SHIFT_LEFT && (x < 0 || y < 0))
        return arithmetic_fail(call, row, "negative operand", err);
    const char *type =
        NEED(arena_printf(call->scratch, "%s overflow", type_name(call->node->type).text));
    return arithmetic_fail(call, row, type, err);
}

static volley_status compute_by_row(void *out, operation job, func_call *call, volley_error *err) {
    storage_kind storage = type_storage(call->node->type);
    int bits = bit_width(job.range);
    for (size_t i = 0, count = call->count; i < count; i++) {
        int128 x = integer_at(&job.left, i), y = integer_at(&job.right, i), result = 0;
        if (UNLIKELY(!compute_wide(job.op, x, y, bits, &result) ||
                     !integer_range_holds(job.range, result))) {
            if (validity_get(call->validity, i)) return fail_row(&job, call, i, err);
            result = 0;
        }
        integer_store(out, storage, i, result);
    }
    return VOLLEY_OK;
}

volley_status arithmetic_exact(void *out, func_call *call, volley_error *err) {
    operation job = {.op = (arithmetic_op)call->node->function->variant,
                     .left = call->args[0],
                     .right = call->args[call->arg_count - 1],
                     .range = integer_range_of(call->node->type)};
    /* -x is 0 - x, and ~x is all ones less x. */
    value minuend = {.as.i128 = 0};
    if (call->arg_count == 1) {
        if (job.op == ARITHMETIC_COMPLEMENT) minuend.as.i128 = job.range.min + job.range.max;
        job.op = ARITHMETIC_SUBTRACT;
        job.left.shape = VECTOR_CONSTANT;
        job.left.values = &minuend.as;
        if (minuend.as.i128 != minuend.as.i64) job.left.storage = STORAGE_I128;
    }
    return compute_in_words(out, &job, call) ? VOLLEY_OK : compute_by_row(out, job, call, err);
}
