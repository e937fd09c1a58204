/* value_text_scan.h: what the parsers behind value_parse share. A scanner borrows its text, and
 * each scan_ function moves it past what it accepts. */
#pragma once
#include "vector/value.h"

typedef struct text_scanner {
    const char *at, *end;
} text_scanner;

typedef enum scan_outcome {
    SCAN_OK,
    SCAN_MALFORMED,
    SCAN_OUT_OF_RANGE,
    SCAN_UNKNOWN_ZONE,
    SCAN_FAILED, /* For a cause outside the text, which is in `err`. */
} scan_outcome;

/* The byte that lies `ahead` bytes on, or NUL past the end. */
static ALWAYS_INLINE char scan_peek(const text_scanner *text, size_t ahead) {
    return ahead < (size_t)(text->end - text->at) ? text->at[ahead] : '\0';
}
static ALWAYS_INLINE bool scan_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}
static ALWAYS_INLINE bool scan_is_letter(char byte) {
    return (byte | 32) >= 'a' && (byte | 32) <= 'z';
}
static ALWAYS_INLINE bool scan_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}
/* The value of a digit in any base up to 16, or else 16. */
static ALWAYS_INLINE unsigned scan_digit_value(char byte) {
    if (scan_is_digit(byte)) return (unsigned)(byte - '0');
    return (byte | 32) >= 'a' && (byte | 32) <= 'f' ? (unsigned)((byte | 32) - 'a' + 10) : 16;
}
static ALWAYS_INLINE bool scan_byte(text_scanner *text, char wanted) {
    if (scan_peek(text, 0) != wanted) return false;
    text->at++;
    return true;
}
/* `wanted` is in lower case, and matches either. */
static inline bool scan_word(text_scanner *text, const char *wanted) {
    size_t length = 0;
    for (; wanted[length]; length++) {
        char byte = scan_peek(text, length);
        if ((scan_is_letter(byte) ? byte | 32 : byte) != wanted[length]) return false;
    }
    text->at += length;
    return true;
}
static ALWAYS_INLINE void scan_spaces(text_scanner *text) {
    while (scan_is_space(scan_peek(text, 0))) text->at++;
}

/* Reads from one to `count_max` digits. Saturates at INT64_MAX. */
static ALWAYS_INLINE bool scan_field(text_scanner *text, size_t count_max, int64_t *out) {
    int64_t number = 0;
    size_t count = 0;
    for (; count < count_max && scan_is_digit(scan_peek(text, 0)); count++, text->at++) {
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *text->at - '0', &number))
            number = INT64_MAX;
    }
    *out = number;
    return count;
}

static inline bool scan_pair(text_scanner *text, int64_t *out) {
    return scan_is_digit(scan_peek(text, 1)) && scan_field(text, 2, out);
}

/* "+HH", "+HHMM", "+HH:MM" or "+HH:MM:SS". */
bool scan_offset(text_scanner *text, int64_t *offset_micros);
/* As much as could be the name of a time zone. */
text_scanner scan_zone_name(text_scanner *text);
/* "infinity", "-infinity" and "epoch", as the whole text, give a sign of 1, -1 and 0. */
bool scan_special(text_scanner text, int *sign);

/* These take the whole of a text without spaces around it, and fill the member for out->type. */
scan_outcome scan_exact_number(text_scanner text, value *out);
scan_outcome scan_float(text_scanner text, value *out);
scan_outcome scan_temporal(text_scanner text, value *out, volley_error *err);
scan_outcome scan_interval(text_scanner text, interval *out);

/* The error for a text that is no value of the type. */
MUST_USE volley_status value_refuse_text(sql_type type, const char *text, size_t length,
                                         scan_outcome outcome, volley_error *err);
