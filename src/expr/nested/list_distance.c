/* Products and distances of lists of numbers, such as embeddings. */
#include "expr/nested/list_kernel.h"
#include <math.h>

typedef enum measure { PRODUCT, NEGATIVE_PRODUCT, DISTANCE, COSINE, COSINE_DISTANCE } measure;

/* Sums in the element's type and from left to right, so that rounding is the same everywhere. */
#define DEFINE_MEASURE(T, root)                                                                    \
    static T measure_##T(measure kind, const char *left, const char *right, size_t count) {        \
        T sum = 0, left_norm = 0, right_norm = 0;                                                  \
        for (size_t i = 0; i < count; i++) {                                                       \
            T x = LOAD(T, left + i * sizeof(T)), y = LOAD(T, right + i * sizeof(T));               \
            sum += kind == DISTANCE ? (x - y) * (x - y) : x * y;                                   \
            if (kind < COSINE) continue;                                                           \
            left_norm += x * x;                                                                    \
            right_norm += y * y;                                                                   \
        }                                                                                          \
        if (kind < COSINE) return kind == DISTANCE ? root(sum) : kind == PRODUCT ? sum : -sum;     \
        T cosine = sum / root(left_norm * right_norm);                                             \
        cosine = cosine > 1 ? 1 : cosine < -1 ? -1 : cosine;                                       \
        return kind == COSINE ? cosine : 1 - cosine;                                               \
    }
DEFINE_MEASURE(float, sqrtf)
DEFINE_MEASURE(double, sqrt)

static volley_status bind_measure(func_binding *call, volley_error *err) {
    bool has_float = false, has_double = false;
    for (size_t n = 0; n < call->count; n++) {
        sql_type element = type_element(call->args[n]->type);
        if (!type_is_numeric(element) && element.id != TYPE_NULL)
            return error_set(err, VOLLEY_INVALID, "%s() takes lists of numbers, not %s",
                             call->function->name, type_name(call->args[n]->type).text);
        has_float |= element.id == TYPE_FLOAT;
        has_double |= element.id == TYPE_DOUBLE;
    }
    if (has_float && !has_double) call->type = type_of(TYPE_FLOAT);
    TRY(list_cast_elements(call->owner, &call->args[0], call->type, err));
    return list_cast_elements(call->owner, &call->args[1], call->type, err);
}

static volley_status measure_lists(void *out, func_call *call, volley_error *err) {
    const char *name = call->node->function->name;
    for (func_row each = func_first_row(call), *row = &each; row->at < call->count; row->at++) {
        nested_items left = LIST_ARG(0), right = LIST_ARG(1);
        TRY(list_poll(&left, err));
        if (left.count != right.count)
            return error_set(err, VOLLEY_BAD_VALUE, "the lists of %s() have %u and %u elements",
                             name, left.count, right.count);
        if (left.validity || right.validity)
            return error_set(err, VOLLEY_BAD_VALUE, "a list of %s() has a NULL element", name);
        if (!left.count && row->variant >= COSINE) func_return_null(call, row->at);
        if (call->node->type.id == TYPE_FLOAT) {
            ((float *)out)[row->at] =
                measure_float(row->variant, left.bytes, right.bytes, left.count);
        } else {
            ((double *)out)[row->at] =
                measure_double(row->variant, left.bytes, right.bytes, left.count);
        }
    }
    return VOLLEY_OK;
}

#define MEASURE(kind)                                                                              \
    .params = {TYPE_LIST, TYPE_LIST}, .result = TYPE_DOUBLE, .flags = ROW_PARTIAL,                 \
    .variant = (kind), .bind = bind_measure, .kernel = measure_lists

const func_def list_distance_functions[] = {
    {.name = "list_dot_product",
     .aliases = {"list_inner_product"},
     MEASURE(PRODUCT),
     .doc = "The sum of the products of two lists of one length and without NULLs.",
     .example = {"list_dot_product([1, 2], [3, 4])", "11.0"}},
    {.name = "list_negative_dot_product",
     .aliases = {"list_negative_inner_product"},
     MEASURE(NEGATIVE_PRODUCT),
     .doc = "Its negative.",
     .example = {"list_negative_dot_product([1, 2], [3, 4])", "-11.0"}},
    {.name = "list_distance",
     .aliases = {"<->"},
     MEASURE(DISTANCE),
     .doc = "The Euclidean distance.",
     .example = {"list_distance([0, 0], [3, 4])", "5.0"}},
    {.name = "list_cosine_similarity",
     MEASURE(COSINE),
     .doc = "The cosine of the angle between two lists.",
     .example = {"list_cosine_similarity([1, 0], [3, 4])", "0.6"}},
    {.name = "list_cosine_distance",
     .aliases = {"<=>"},
     MEASURE(COSINE_DISTANCE),
     .doc = "1 minus that cosine.",
     .example = {"list_cosine_distance([1, 0], [3, 4])", "0.4"}},
    {0},
};
