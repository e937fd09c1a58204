#include "expr/functions/utf8.h"

#include <utf8proc.h>

int32_t utf8_decode_long(byte_span text, size_t *at) {
    int32_t code_point;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text.bytes + *at,
                                               (utf8proc_ssize_t)(text.length - *at), &code_point);
    *at += (size_t)MAX(length, 1);
    return length > 0 ? code_point : '?';
}

char *utf8_encode_long(char *out, int32_t code_point) {
    return out + utf8proc_encode_char(code_point, (uint8_t *)out);
}

size_t utf8_next_grapheme(byte_span text, size_t at) {
    int32_t state = 0, previous = utf8_decode(text, &at);
    for (size_t next = at; at < text.length; at = next) {
        int32_t code_point = utf8_decode(text, &next);
        if (utf8proc_grapheme_break_stateful(previous, code_point, &state)) break;
        previous = code_point;
    }
    return at;
}

/* Flips the case of the 26 letters from `first`, among eight ASCII bytes. */
static uint64_t flip_letters(uint64_t word, char first) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t from_first = word + ones * (uint64_t)(0x80 - first),
             past_last = from_first - ones * 26;
    return word ^ (from_first & ~past_last & UTF8_HIGH_BITS) >> 2;
}

volley_status utf8_change_case(byte_span text, bool to_upper, arena *owner, string_view *out,
                               volley_error *err) {
    if (utf8_is_ascii(text)) {
        uint64_t *words = ALLOC(owner, uint64_t, DIVIDE_UP(text.length, 8));
        for (size_t at = 0; at < text.length; at += 8)
            words[at / 8] = flip_letters(span_word(text, at), to_upper ? 'a' : 'A');
        *out = span_view((byte_span){(const char *)words, text.length});
        return VOLLEY_OK;
    }
    char *bytes; /* At worst, a character of two bytes maps to one of three. */
    TRY(utf8_reserve(text.length + text.length / 2, owner, &bytes, err));
    char *end = bytes;
    for (size_t at = 0; at < text.length;) {
        int32_t code_point = utf8_decode(text, &at);
        end = utf8_encode(end,
                          to_upper ? utf8proc_toupper(code_point) : utf8proc_tolower(code_point));
    }
    *out = span_view((byte_span){bytes, (size_t)(end - bytes)});
    return VOLLEY_OK;
}
