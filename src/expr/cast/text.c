/* Casts to and from VARCHAR. */
#include "expr/cast/convert.h"

#include "expr/kernels/integers.h"
#include "vector/value_text.h"

/* For the types whose text has no bound. */
static volley_status cast_views_to_text(string_view *out, func_call *call, volley_error *err) {
    for (size_t i = 0; i < call->count; i++) {
        value item = vector_get(call->args, i);
        text_builder text = {.owner = call->scratch};
        if (!item.is_null) value_print(&text, &item);
        const char *bytes = NEED(text_finish(&text));
        if (text.length > STRING_LENGTH_MAX)
            return error_set(err, VOLLEY_LIMIT_EXCEEDED,
                             "the text of a %s is longer than %zu bytes", type_name(item.type).text,
                             STRING_LENGTH_MAX);
        out[i] = string_make(bytes, text.length);
    }
    return VOLLEY_OK;
}

/* The views are made in a second pass, since reading bytes that were only just stored stalls. */
volley_status cast_to_text(void *out, func_call *call, volley_error *err) {
    const vector *in = call->args;
    if (storage_is_view(in->storage)) return cast_views_to_text(out, call, err);
    string_view *texts = out;
    char *bytes = ALLOC(call->scratch, char, VALUE_TEXT_BYTES_MAX * call->count), *end = bytes;
    size_t width = storage_width(in->storage);
    bool is_narrow = vector_is_narrow(in);
    for (size_t i = 0; i < call->count; i++) {
        const void *stored = (const char *)in->values + i * width;
        int128 widened;
        if (is_narrow) {
            widened = LOAD(int64_t, stored);
            stored = &widened;
        }
        size_t length = validity_get(call->validity, i) ? value_format(end, in->type, stored) : 0;
        texts[i].length = (uint32_t)length;
        end += length;
    }
    for (size_t i = 0; i < call->count; bytes += texts[i++].length)
        texts[i] = string_make_padded(bytes, texts[i].length);
    return VOLLEY_OK;
}

/* The usual spelling of an integer: perhaps a minus sign, and digits too few to overflow. */
static ALWAYS_INLINE bool read_plain_integer(const string_view *text, int64_t *out) {
    const char *bytes = string_data(text);
    size_t first = text->length && *bytes == '-';
    if (text->length == first || text->length - first > DECIMAL_DIGITS_I64) return false;
    int64_t magnitude = 0;
    for (size_t i = first; i < text->length; i++) {
        uint8_t digit = (uint8_t)(bytes[i] - '0');
        if (digit > 9) return false;
        magnitude = magnitude * 10 + digit;
    }
    *out = first ? -magnitude : magnitude;
    return true;
}

volley_status cast_from_text(void *out, func_call *call, volley_error *err) {
    const string_view *texts = call->args->values;
    sql_type to = call->node->type;
    storage_kind storage = type_storage(to);
    size_t width = storage_width(storage);
    bool is_integer = type_is_integer(to);
    integer_range range = is_integer ? integer_range_of(to) : (integer_range){0};
    memset(out, 0, call->count * width);
    for (size_t i = 0; i < call->count; i++) {
        if (!validity_get(call->validity, i)) continue;
        int64_t number;
        if (is_integer && read_plain_integer(&texts[i], &number) &&
            integer_range_holds(range, number)) {
            integer_store(out, storage, i, number);
            continue;
        }
        value item;
        volley_status status =
            value_parse(to, string_data(&texts[i]), texts[i].length, call->scratch, &item, err);
        if (status == VOLLEY_BAD_VALUE && call->node->is_try) {
            func_return_null(call, i);
            continue;
        }
        TRY(status);
        memcpy((char *)out + i * width, &item.as, width);
    }
    return VOLLEY_OK;
}
