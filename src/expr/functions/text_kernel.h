/* text_kernel.h: what the kernels that read and make text share. */
#pragma once
#include "expr/functions/row_kernel.h"
#include "expr/functions/utf8.h"

#define SPAN_ARG(n) span_of(TEXT_ARG(n))
#define HAS_ARG(n) (row->values[n] != NULL)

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

/* The fields of a row whose kernel gives this type. */
#define GIVES(type, function, function_flags, ...)                                                 \
    .params = {__VA_ARGS__}, .result = (type), .flags = (function_flags), .kernel = function
#define MAKES_TEXT(...) GIVES(TYPE_VARCHAR, __VA_ARGS__)
