/* text_kernel.h: what the kernels that read and make text share. */
#pragma once
#include "expr/functions/row_kernel.h"
#include "expr/functions/utf8.h"
#include "vector/nested_build.h"

#define SPAN_ARG(n) span_of(TEXT_ARG(n))

static ALWAYS_INLINE char *span_put(char *out, byte_span text) {
    return mempcpy(out, text.bytes, text.length);
}

static ALWAYS_INLINE void span_append(text_builder *out, byte_span text) {
    text_append(out, text.bytes, text.length);
}

/* The result is these bytes, which are an argument's or in the scratch arena. */
static ALWAYS_INLINE volley_status text_return(string_view *out, const char *bytes,
                                               const char *end) {
    *out = span_view((byte_span){bytes, (size_t)(end - bytes)});
    return VOLLEY_OK;
}

static inline MUST_USE volley_status text_return_built(string_view *out, text_builder *text,
                                                       volley_error *err) {
    const char *bytes = NEED(text_finish(text));
    TRY(utf8_check_length(text->length, err));
    return text_return(out, bytes, bytes + text->length);
}

/* Like ROW_KERNEL, for a list: the body adds the row's elements to `list`. */
#define LIST_KERNEL(name)                                                                          \
    static ALWAYS_INLINE volley_status name##_row(list_builder *list, const func_row *row,         \
                                                  volley_error *err);                              \
    static volley_status name(void *out, func_call *call, volley_error *err) {                     \
        list_builder list = list_builder_init(type_element(call->node->type), call->scratch);      \
        for (func_row row = func_first_row(call); row.at < call->count; row.at++) {                \
            TRY(name##_row(&list, &row, err));                                                     \
            TRY(list_builder_finish(&list, call->scratch, (string_view *)out + row.at, err));      \
        }                                                                                          \
        return VOLLEY_OK;                                                                          \
    }                                                                                              \
    static ALWAYS_INLINE volley_status name##_row(list_builder *list, const func_row *row,         \
                                                  volley_error *err)

static ALWAYS_INLINE MUST_USE volley_status list_add_span(list_builder *list, byte_span text,
                                                          volley_error *err) {
    string_view item = span_view(text);
    return list_builder_add(list, &item, err);
}

/* A bind hook that makes the result a list of the row's `result`. */
static inline volley_status func_bind_as_list(func_binding *call, volley_error *err) {
    return type_list(call->owner, call->type, &call->type, err);
}

#define MAKES_TEXT(...) GIVES(TYPE_VARCHAR, __VA_ARGS__)
