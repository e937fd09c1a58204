/* Text to integers, decimals and floats. */
#include "base/bridge/float_text.h"
#include "vector/value_text_scan.h"
#include <math.h>

/* Past this, an exponent outweighs the digits of the longest string. */
#define EXPONENT_MAX (INT64_C(1) << 40)

/* A number in decimal notation. */
typedef struct numeral {
    bool is_negative;
    text_scanner digits; /* With the point and the separators. */
    int64_t point;       /* How many digits stand before the point, after the exponent moved it. */
} numeral;

/* An underscore may stand between two digits. */
static ALWAYS_INLINE bool scan_separator(text_scanner *text, unsigned base) {
    return scan_peek(text, 0) == '_' && scan_digit_value(scan_peek(text, 1)) < base &&
           scan_byte(text, '_');
}

static ALWAYS_INLINE bool scan_sign(text_scanner *text) {
    return !scan_byte(text, '+') && scan_byte(text, '-');
}

/* Returns how many. */
static ALWAYS_INLINE int64_t scan_digits(text_scanner *text) {
    int64_t count = 0;
    for (; scan_is_digit(scan_peek(text, 0)); count++) {
        text->at++;
        scan_separator(text, 10);
    }
    return count;
}

static ALWAYS_INLINE bool scan_numeral(text_scanner text, numeral *out) {
    *out = (numeral){.is_negative = scan_sign(&text)};
    out->digits.at = text.at;
    out->point = scan_digits(&text);
    int64_t fraction_count = scan_byte(&text, '.') ? scan_digits(&text) : 0;
    out->digits.end = text.at;
    if (!out->point && !fraction_count) return false;
    if (text.at == text.end) return true;
    if (!scan_word(&text, "e")) return false;
    bool shrinks = scan_sign(&text);
    const char *first = text.at;
    if (!scan_digits(&text)) return false;
    int64_t exponent = 0;
    for (const char *at = first; at < text.at && exponent < EXPONENT_MAX; at++)
        if (*at != '_') exponent = exponent * 10 + (*at - '0');
    out->point += shrinks ? -exponent : exponent;
    return text.at == text.end;
}

/* Returns false for a magnitude that no type holds. */
static ALWAYS_INLINE bool push_digit(uint128 *magnitude, unsigned base, unsigned digit) {
    if (*magnitude > ((uint128)1 << 127) / base) return false;
    *magnitude = *magnitude * base + digit;
    return true;
}

/* The magnitude times 10^scale, with halves rounded up. */
static bool numeral_scale(const numeral *number, int scale, uint128 *out) {
    int64_t wanted = number->point + scale;
    uint128 magnitude = 0;
    for (const char *at = number->digits.at; at < number->digits.end && wanted >= 0; at++) {
        if (!scan_is_digit(*at)) continue;
        if (wanted-- == 0) {
            magnitude += *at >= '5';
        } else if (!push_digit(&magnitude, 10, (unsigned)(*at - '0'))) {
            return false;
        }
    }
    for (; wanted > 0 && magnitude; wanted--)
        if (!push_digit(&magnitude, 10, 0)) return false;
    *out = magnitude;
    return true;
}

static scan_outcome scan_in_base(text_scanner text, unsigned base, uint128 *magnitude) {
    do {
        unsigned digit = scan_digit_value(scan_peek(&text, 0));
        if (digit >= base) return SCAN_MALFORMED;
        if (*magnitude >> 127 || !push_digit(magnitude, base, digit)) return SCAN_OUT_OF_RANGE;
        text.at++;
        scan_separator(&text, base);
    } while (text.at < text.end);
    return SCAN_OK;
}

scan_outcome scan_exact_number(text_scanner text, value *out) {
    numeral number;
    uint128 magnitude = 0;
    if (scan_numeral(text, &number)) {
        if (!numeral_scale(&number, out->type.scale, &magnitude)) return SCAN_OUT_OF_RANGE;
    } else {
        unsigned base = scan_word(&text, "0x") ? 16 : scan_word(&text, "0b") ? 2 : 0;
        if (!base || out->type.id == TYPE_DECIMAL) return SCAN_MALFORMED;
        scan_outcome outcome = scan_in_base(text, base, &magnitude);
        if (outcome != SCAN_OK) return outcome;
    }
    int128 min, max;
    type_range(out->type, &min, &max);
    if (magnitude > (number.is_negative ? -(uint128)min : (uint128)max)) return SCAN_OUT_OF_RANGE;
    *out = value_from_integer(out->type, (int128)(number.is_negative ? -magnitude : magnitude));
    return SCAN_OK;
}

/* No digit after this many changes how a double rounds, except by being other than zero. */
enum { FLOAT_DIGITS_MAX = 768, CANONICAL_EXPONENT_DIGITS = 4 };
enum { CANONICAL_BYTES_MAX = FLOAT_DIGITS_MAX + CANONICAL_EXPONENT_DIGITS + 4 };

/* Writes the magnitude as ".DDDe+XXXX" without separators or leading zeros, and returns the end. */
static char *numeral_canonical(const numeral *number, char *out, int64_t *exponent) {
    size_t count = 0;
    bool has_more = false;
    *exponent = number->point;
    *out++ = '.';
    for (const char *at = number->digits.at; at < number->digits.end; at++) {
        if (!scan_is_digit(*at)) continue;
        if (!count && *at == '0') {
            --*exponent;
        } else if (count < FLOAT_DIGITS_MAX) {
            out[count++] = *at;
        } else {
            has_more |= *at != '0';
        }
    }
    out += count;
    *out++ = has_more ? '1' : '0';
    *out++ = 'e';
    *out++ = *exponent < 0 ? '-' : '+';
    int64_t digits = MIN(*exponent < 0 ? -*exponent : *exponent, 9999);
    for (int i = CANONICAL_EXPONENT_DIGITS; i--; digits /= 10) out[i] = (char)('0' + digits % 10);
    return out + CANONICAL_EXPONENT_DIGITS;
}

/* Leaves *number alone if the text is out of range. Returns whether all of it was read. */
static bool convert_float(const char *text, const char *end, bool is_single, double *number) {
    if (!is_single) return float_text_to_f64(text, end, number) == end;
    float single = (float)*number;
    bool is_whole = float_text_to_f32(text, end, &single) == end;
    *number = single;
    return is_whole;
}

scan_outcome scan_float(text_scanner text, value *out) {
    bool is_single = out->type.id == TYPE_FLOAT;
    text_scanner rest = text;
    bool is_negative = scan_sign(&rest);
    if (rest.at == rest.end || *rest.at == '-') return SCAN_MALFORMED;
    double magnitude = -1;
    if (!convert_float(rest.at, rest.end, is_single, &magnitude) || magnitude < 0) {
        numeral number;
        if (!scan_numeral(text, &number)) return SCAN_MALFORMED;
        char canonical[CANONICAL_BYTES_MAX];
        int64_t exponent;
        char *end = numeral_canonical(&number, canonical, &exponent);
        magnitude = exponent > 0 ? INFINITY : 0;
        convert_float(canonical, end, is_single, &magnitude);
    }
    if (is_negative) magnitude = -magnitude;
    if (is_single) {
        out->as.f32 = (float)magnitude;
    } else {
        out->as.f64 = magnitude;
    }
    return SCAN_OK;
}
