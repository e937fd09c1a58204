/* Bytes and numbers written as digits, Base64 or URL escapes, and read back. */
#include "base/utf8.h"
#include "expr/functions/radix.h"
#include "expr/functions/text_kernel.h"
#include "expr/kernels/integers.h"
#include <nettle/base64.h>

/* Of a digit in any base up to 36, or else 36. */
static unsigned digit_value(char digit) {
    if (!ascii_is_alphanumeric(digit)) return RADIX_MAX;
    return (unsigned)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
}

static volley_status return_number(string_view *out, uint128 number, unsigned radix,
                                   size_t length_min, arena *owner, volley_error *err) {
    char digits[RADIX_DIGITS_MAX];
    byte_span text = radix_format(digits, number, radix, true);
    size_t zeros = length_min - MIN(text.length, length_min);
    char *bytes = ALLOC(owner, char, zeros + text.length);
    memset(bytes, '0', zeros);
    return text_return(out, bytes, span_put(bytes + zeros, text));
}

/* In the next three, the variant is the number of bits in a digit. */

ROW_KERNEL(number_to_digits, string_view) {
    const vector *numbers = &row->call->args[0];
    uint128 bits = (uint128)integer_at(numbers, row->at & row->masks[0]);
    if (numbers->type.id == TYPE_BIGINT) bits = (uint64_t)bits;
    return return_number(out, bits, 1U << row->variant, 0, row->call->scratch, err);
}

ROW_KERNEL(bytes_to_digits, string_view) {
    byte_span data = SPAN_ARG(0);
    int width = row->variant;
    char *bytes;
    TRY(utf8_reserve(data.length * (size_t)(8 / width), row->call->scratch, &bytes, err));
    char *end = bytes;
    for (size_t at = 0; at < data.length; at++)
        for (int shift = 8 - width; shift >= 0; shift -= width)
            *end++ = RADIX_DIGITS[(uint8_t)data.bytes[at] >> shift & ((1 << width) - 1)];
    return text_return(out, bytes, end);
}

/* The first byte may lack its leading zeros. */
ROW_KERNEL(digits_to_bytes, string_view) {
    byte_span text = SPAN_ARG(0);
    size_t per_byte = (size_t)(8 / row->variant);
    char *bytes = ALLOC(row->call->scratch, char, DIVIDE_UP(text.length, per_byte)), *end = bytes;
    unsigned bits = 0;
    for (size_t at = 0; at < text.length; at++) {
        unsigned digit = digit_value(text.bytes[at]);
        if (digit >> row->variant) return REFUSE_ROW("invalid digit");
        bits = bits << row->variant | digit;
        if (!((text.length - 1 - at) & (per_byte - 1))) *end++ = (char)bits;
    }
    return text_return(out, bytes, end);
}

ROW_KERNEL(to_base, string_view) {
    int32_t radix = ARG(int32_t, 1), length_min = HAS_ARG(2) ? ARG(int32_t, 2) : 0;
    if (ARG(int64_t, 0) < 0) return REFUSE_ROW("a negative number");
    if (radix < 2 || radix > RADIX_MAX) return REFUSE_ROW("a base outside 2 to 36");
    if (length_min < 0 || length_min > 64) return REFUSE_ROW("a length outside 0 to 64");
    return return_number(out, (uint128)ARG(int64_t, 0), (unsigned)radix, (size_t)length_min,
                         row->call->scratch, err);
}

ROW_KERNEL(to_base64, string_view) {
    byte_span data = SPAN_ARG(0);
    size_t length = BASE64_ENCODE_RAW_LENGTH(data.length);
    char *text;
    TRY(utf8_reserve(length, row->call->scratch, &text, err));
    base64_encode_raw(text, data.length, (const uint8_t *)data.bytes);
    return text_return(out, text, text + length);
}

ROW_KERNEL(from_base64, string_view) {
    byte_span text = SPAN_ARG(0);
    size_t length = BASE64_DECODE_LENGTH(text.length);
    char *bytes = ALLOC(row->call->scratch, char, length);
    struct base64_decode_ctx state;
    base64_decode_init(&state);
    if (!base64_decode_update(&state, &length, (uint8_t *)bytes, text.length, text.bytes) ||
        !base64_decode_final(&state))
        return REFUSE_ROW("invalid Base64");
    return text_return(out, bytes, bytes + length);
}

static volley_status same_bytes(void *out, func_call *call, UNUSED volley_error *err) {
    memcpy(out, call->args[0].values, call->count * sizeof(string_view));
    return VOLLEY_OK;
}

ROW_KERNEL(decode, string_view) {
    byte_span data = SPAN_ARG(0);
    bool replaces = HAS_ARG(1) && span_is(SPAN_ARG(1), "replace");
    bool is_strict = !HAS_ARG(1) || span_is(SPAN_ARG(1), "strict");
    if (!is_strict && !replaces && !span_is(SPAN_ARG(1), "ignore"))
        return REFUSE_ROW("a mode other than strict, replace and ignore");
    *out = *TEXT_ARG(0);
    if (utf8_is_valid(data.bytes, data.length)) return VOLLEY_OK;
    if (is_strict) return REFUSE_ROW("invalid UTF-8");
    char *bytes = ALLOC(row->call->scratch, char, data.length), *end = bytes;
    for (size_t at = 0; at < data.length;) {
        bool is_question_mark = data.bytes[at] == '?';
        int32_t code_point = utf8_decode(data, &at); /* A malformed byte reads as one. */
        if (replaces || code_point != '?' || is_question_mark) end = utf8_encode(end, code_point);
    }
    return text_return(out, bytes, end);
}

static bool is_unreserved(char byte) {
    return ascii_is_alphanumeric(byte) || byte == '-' || byte == '_' || byte == '.' || byte == '~';
}

ROW_KERNEL(url_encode, string_view) {
    byte_span text = SPAN_ARG(0);
    size_t length = 0;
    for (size_t at = 0; at < text.length; at++) length += is_unreserved(text.bytes[at]) ? 1 : 3;
    char *bytes;
    TRY(utf8_reserve(length, row->call->scratch, &bytes, err));
    char *end = bytes;
    for (size_t at = 0; at < text.length; at++) {
        char byte = text.bytes[at];
        *end++ = is_unreserved(byte) ? byte : '%';
        if (is_unreserved(byte)) continue;
        *end++ = RADIX_DIGITS[(uint8_t)byte >> 4];
        *end++ = RADIX_DIGITS[byte & 15];
    }
    return text_return(out, bytes, end);
}

ROW_KERNEL(url_decode, string_view) {
    byte_span text = SPAN_ARG(0);
    char *bytes = ALLOC(row->call->scratch, char, text.length), *end = bytes;
    for (const char *at = text.bytes, *last = at + text.length; at < last; at++) {
        bool is_escape =
            *at == '%' && last - at > 2 && (digit_value(at[1]) | digit_value(at[2])) < 16;
        *end++ = is_escape ? (char)(digit_value(at[1]) << 4 | digit_value(at[2])) : *at;
        at += is_escape ? 2 : 0;
    }
    if (!utf8_is_valid(bytes, (size_t)(end - bytes))) return REFUSE_ROW("invalid UTF-8");
    return text_return(out, bytes, end);
}

#define DIGITS_OF(function_name, alias, bits, function, type)                                      \
    .name = (function_name), .aliases = {alias}, MAKES_TEXT(function, ROW_TOTAL, type),            \
    .variant = (bits)
#define HEX(...) DIGITS_OF("hex", "to_hex", 4, __VA_ARGS__)
#define BIN(...) DIGITS_OF("bin", "to_binary", 1, __VA_ARGS__)

const func_def text_encoding_functions[] = {
    {HEX(bytes_to_digits, TYPE_VARCHAR),
     .doc = "Bytes or an integer in hexadecimal. A negative integer is in two's complement.",
     .example = {"hex(255)", "FF"}},
    {HEX(bytes_to_digits, TYPE_BLOB)},
    {HEX(number_to_digits, TYPE_BIGINT)},
    {HEX(number_to_digits, TYPE_HUGEINT)},
    {.name = "unhex",
     .aliases = {"from_hex"},
     GIVES(TYPE_BLOB, digits_to_bytes, ROW_PARTIAL, TYPE_VARCHAR),
     .variant = 4,
     .doc = "The blob that has these hexadecimal digits.",
     .example = {"unhex('4869')", "Hi"}},
    {BIN(bytes_to_digits, TYPE_VARCHAR), .doc = "Bytes or an integer in binary.",
     .example = {"bin(5)", "101"}},
    {BIN(number_to_digits, TYPE_BIGINT)},
    {BIN(number_to_digits, TYPE_HUGEINT)},
    {.name = "unbin",
     .aliases = {"from_binary"},
     GIVES(TYPE_BLOB, digits_to_bytes, ROW_PARTIAL, TYPE_VARCHAR),
     .variant = 1,
     .doc = "The blob that has these binary digits.",
     .example = {"unbin('1000001')", "A"}},
    {.name = "to_base",
     MAKES_TEXT(to_base, ROW_PARTIAL, TYPE_BIGINT, TYPE_INTEGER),
     .doc = "A number that is not negative, in a base from 2 to 36, with at least so many digits.",
     .example = {"to_base(35, 36, 2)", "0Z"}},
    {.name = "to_base", MAKES_TEXT(to_base, ROW_PARTIAL, TYPE_BIGINT, TYPE_INTEGER, TYPE_INTEGER)},
    {.name = "base64",
     .aliases = {"to_base64"},
     MAKES_TEXT(to_base64, ROW_TOTAL, TYPE_BLOB),
     .doc = "A blob in Base64.",
     .example = {"base64('Hi'::BLOB)", "SGk="}},
    {.name = "from_base64",
     GIVES(TYPE_BLOB, from_base64, ROW_PARTIAL, TYPE_VARCHAR),
     .doc = "The blob that this Base64 stands for.",
     .example = {"from_base64('SGk=')", "Hi"}},
    {.name = "encode",
     GIVES(TYPE_BLOB, same_bytes, FUNC_STRICT, TYPE_VARCHAR),
     .doc = "The UTF-8 bytes of text.",
     .example = {"encode('é')", "\\xC3\\xA9"}},
    {.name = "decode",
     MAKES_TEXT(decode, ROW_PARTIAL, TYPE_BLOB),
     .doc = "The text that has these UTF-8 bytes. Malformed bytes are an error, unless the mode is "
            "`replace` (with `?`) or `ignore`.",
     .example = {"decode('\\xC3\\xA9'::BLOB)", "é"}},
    {.name = "decode", MAKES_TEXT(decode, ROW_PARTIAL, TYPE_BLOB, TYPE_VARCHAR)},
    {.name = "url_encode",
     MAKES_TEXT(url_encode, ROW_TOTAL, TYPE_VARCHAR),
     .doc = "Escapes all but ASCII letters, digits and `-_.~` with percent signs.",
     .example = {"url_encode('a b/é')", "a%20b%2F%C3%A9"}},
    {.name = "url_decode",
     MAKES_TEXT(url_decode, ROW_PARTIAL, TYPE_VARCHAR),
     .doc = "Reads percent escapes. A plus sign stays as it is.",
     .example = {"url_decode('a%20b+c')", "a b+c"}},
    {0},
};
