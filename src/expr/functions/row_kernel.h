/* row_kernel.h: kernels that are written as the work for one row, and what their tables share.
 *
 *     ROW_KERNEL(byte_count, int64_t) {
 *         *out = TEXT_ARG(0)->length;
 *         return VOLLEY_OK;
 *     }
 *
 * The body sees `out`, `row` and `err`, and is inlined into the loop over the batch. */
#pragma once
#include "expr/function.h"

/* Flags for such kernels: one that has a result for every value, and one that can fail. */
#define ROW_TOTAL (FUNC_STRICT | FUNC_TAKES_CONSTANTS)
#define ROW_PARTIAL (ROW_TOTAL | FUNC_CAN_FAIL)

/* The fields of a row whose kernel gives this type. The parameters come last. */
#define GIVES(type, function, function_flags, ...)                                                 \
    .params = {__VA_ARGS__}, .result = (type), .flags = (function_flags), .kernel = function

typedef struct func_row {
    func_call *call;
    size_t at;
    int variant;
    const void *values[FUNC_PARAMS_MAX];
    size_t masks[FUNC_PARAMS_MAX]; /* Zero for a constant, so that every row reads slot 0. */
} func_row;

#define ARG(type, n) (((const type *)row->values[n])[row->at & row->masks[n]])
#define TEXT_ARG(n) (&ARG(string_view, n))
#define HAS_ARG(n) (row->values[n] != NULL)
#define IS_NULL_ARG(n) (!vector_is_valid(&row->call->args[n], row->at))

static ALWAYS_INLINE func_row func_first_row(func_call *call) {
    func_row row = {.call = call, .variant = call->node->function->variant};
    for (size_t n = 0; n < FUNC_PARAMS_MAX; n++) {
        const vector *arg = n < call->arg_count ? &call->args[n] : NULL;
        row.values[n] = arg ? arg->values : NULL;
        row.masks[n] = arg && arg->shape == VECTOR_FLAT ? SIZE_MAX : 0;
    }
    return row;
}

#define ROW_KERNEL(name, type)                                                                     \
    static ALWAYS_INLINE volley_status name##_row(type *out, const func_row *row,                  \
                                                  volley_error *err);                              \
    static volley_status name(void *out, func_call *call, volley_error *err) {                     \
        func_row row = func_first_row(call);                                                       \
        for (size_t count = call->count; row.at < count; row.at++)                                 \
            TRY(name##_row((type *)out + row.at, &row, err));                                      \
        return VOLLEY_OK;                                                                          \
    }                                                                                              \
    static ALWAYS_INLINE volley_status name##_row(type *out, UNUSED const func_row *row,           \
                                                  UNUSED volley_error *err)

/* A kernel that is one expression and cannot fail. */
#define ROW_FORMULA(name, type, ...)                                                               \
    ROW_KERNEL(name, type) {                                                                       \
        *out = (type)(__VA_ARGS__);                                                                \
        return VOLLEY_OK;                                                                          \
    }

/* Makes this row's result NULL. */
#define RETURN_NULL()                                                                              \
    do {                                                                                           \
        memset(out, 0, sizeof *out);                                                               \
        func_return_null(row->call, row->at);                                                      \
        return VOLLEY_OK;                                                                          \
    } while (0)

/* Sets an error that shows the call with this row's arguments, and returns VOLLEY_BAD_VALUE. */
__attribute__((cold)) volley_status func_refuse_row(const func_call *call, size_t at,
                                                    const char *cause, volley_error *err);
__attribute__((cold)) volley_status func_overflow(const func_call *call, size_t at,
                                                  volley_error *err);
/* Spells out the statuses, so that the compiler sees that a refusal is never VOLLEY_OK. */
#define REFUSE_ROW(cause)                                                                          \
    (func_refuse_row(row->call, row->at, cause, err) == VOLLEY_BAD_VALUE ? VOLLEY_BAD_VALUE        \
                                                                         : VOLLEY_OUT_OF_MEMORY)
#define OVERFLOW_IN_ROW() func_overflow(row->call, row->at, err)

/* A bind hook that casts every argument to VARCHAR. */
volley_status func_bind_as_text(func_binding *call, volley_error *err);
