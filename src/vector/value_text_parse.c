/* Text to values: the choice of parser, the simple types and the error message. */
#include "vector/value_text.h"

#include "vector/value_text_scan.h"

static scan_outcome scan_boolean(text_scanner text, uint8_t *out) {
    static const char *const spellings[] = {"false", "true", "f", "t", "no",
                                            "yes",   "n",    "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        text_scanner rest = text;
        *out = i % 2;
        if (scan_word(&rest, spellings[i]) && rest.at == rest.end) return SCAN_OK;
    }
    return SCAN_MALFORMED;
}

/* 32 hexadecimal digits, with hyphens anywhere, in braces or not. */
static scan_outcome scan_uuid(text_scanner text, int128 *out) {
    bool has_braces = scan_byte(&text, '{');
    uint128 bits = 0;
    size_t count = 0;
    for (;;) {
        if (scan_byte(&text, '-')) continue;
        unsigned digit = scan_digit_value(scan_peek(&text, 0));
        if (digit >= 16) break;
        bits = bits << 4 | digit;
        count++;
        text.at++;
    }
    *out = (int128)(bits ^ (uint128)1 << 127);
    return count == 32 && has_braces == scan_byte(&text, '}') && text.at == text.end
               ? SCAN_OK
               : SCAN_MALFORMED;
}

/* ASCII, with \xHH for any byte. `bytes` has room for the text. */
static scan_outcome scan_blob(text_scanner text, char *bytes, string_view *out) {
    size_t length = 0;
    while (text.at < text.end) {
        if (scan_byte(&text, '\\')) {
            unsigned high = scan_digit_value(scan_peek(&text, 1)),
                     low = scan_digit_value(scan_peek(&text, 2));
            if (!scan_byte(&text, 'x') || high >= 16 || low >= 16) return SCAN_MALFORMED;
            bytes[length++] = (char)(high * 16 + low);
            text.at += 2;
        } else {
            if (*text.at & 0x80) return SCAN_MALFORMED;
            bytes[length++] = *text.at++;
        }
    }
    *out = string_make(bytes, length);
    return SCAN_OK;
}

static scan_outcome scan_fixed_width(text_scanner text, value *out, volley_error *err) {
    if (out->type.id == TYPE_BOOLEAN) return scan_boolean(text, &out->as.boolean);
    if (out->type.id == TYPE_UUID) return scan_uuid(text, &out->as.i128);
    scan_spaces(&text);
    while (text.at < text.end && scan_is_space(text.end[-1])) text.end--;
    if (type_is_float(out->type)) return scan_float(text, out);
    if (type_is_numeric(out->type)) return scan_exact_number(text, out);
    if (out->type.id == TYPE_INTERVAL) return scan_interval(text, &out->as.span);
    if (out->type.id == TYPE_NULL || type_is_nested(out->type)) return SCAN_MALFORMED;
    return scan_temporal(text, out, err);
}

static const char *const format_hints[TYPE_COUNT] = {
    [TYPE_BOOLEAN] = "Write true or false.",
    [TYPE_DATE] = "Write it as YYYY-MM-DD.",
    [TYPE_TIME] = "Write it as HH:MM:SS.",
    [TYPE_TIME_NS] = "Write it as HH:MM:SS.",
    [TYPE_TIMETZ] = "Write it as HH:MM:SS+HH:MM.",
    [TYPE_TIMESTAMP_S] = "Write it as YYYY-MM-DD HH:MM:SS.",
    [TYPE_TIMESTAMP_MS] = "Write it as YYYY-MM-DD HH:MM:SS.",
    [TYPE_TIMESTAMP] = "Write it as YYYY-MM-DD HH:MM:SS.",
    [TYPE_TIMESTAMP_NS] = "Write it as YYYY-MM-DD HH:MM:SS.",
    [TYPE_TIMESTAMPTZ] = "Write it as YYYY-MM-DD HH:MM:SS+HH:MM.",
    [TYPE_TIMESTAMPTZ_NS] = "Write it as YYYY-MM-DD HH:MM:SS+HH:MM.",
    [TYPE_INTERVAL] = "Write it like '1 year 2 days 03:04:05'.",
    [TYPE_LIST] = "Write it like '[1, 2]'.",
    [TYPE_STRUCT] = "Write it like '{a: 1, b: 2}'.",
    [TYPE_MAP] = "Write it like '{a=1, b=2}'.",
    [TYPE_BLOB] = "Write a backslash, and each byte outside ASCII, as \\xHH.",
};

volley_status value_refuse_text(sql_type type, const char *text, size_t length,
                                scan_outcome outcome, volley_error *err) {
    enum { QUOTED_BYTES_MAX = 200 };
    size_t shown = MIN(length, QUOTED_BYTES_MAX);
    while (shown && shown < length && (text[shown] & 0xc0) == 0x80) shown--; /* Whole characters. */
    static const char *const causes[] = {[SCAN_MALFORMED] = "",
                                         [SCAN_OUT_OF_RANGE] = ": it is out of range",
                                         [SCAN_UNKNOWN_ZONE] = ": its time zone is not known"};
    error_format(err, VOLLEY_BAD_VALUE, "cannot convert '%.*s%s' to %s%s", (int)shown, text,
                 shown < length ? "..." : "", type_name(type).text, causes[outcome]);
    if (outcome != SCAN_MALFORMED || !format_hints[type.id]) return err->status;
    return error_hint(err, "%s", format_hints[type.id]);
}

volley_status value_parse(sql_type type, const char *text, size_t length, arena *owner, value *out,
                          volley_error *err) {
    text_scanner whole = {text, text + length};
    value parsed = {.type = type, .as.i128 = 0};
    scan_outcome outcome = SCAN_OK;
    if (type.id == TYPE_VARCHAR) {
        parsed.as.string = string_make(text, length);
        TRY(string_own(&parsed.as.string, owner, err));
    } else if (type.id == TYPE_BLOB) {
        outcome = scan_blob(whole, ALLOC(owner, char, length), &parsed.as.string);
    } else {
        outcome = scan_fixed_width(whole, &parsed, err);
    }
    if (outcome == SCAN_FAILED) return err->status;
    if (outcome != SCAN_OK) return value_refuse_text(type, text, length, outcome, err);
    *out = parsed;
    return VOLLEY_OK;
}
