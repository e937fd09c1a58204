/* Values to text. Each put_ function returns the end of what it wrote. */
#include "vector/value_text.h"

#include "base/bridge/float_text.h"
#include "vector/time_zone.h"
#include "vector/zoned_time.h"
#include <math.h>

static ALWAYS_INLINE char *put_bytes(char *out, const char *bytes, size_t length) {
    memcpy(out, bytes, length);
    return out + length;
}

static ALWAYS_INLINE char *put_text(char *out, const char *text) {
    return put_bytes(out, text, strlen(text));
}

static ALWAYS_INLINE char *put_pair(char *out, uint64_t below_100) {
#define TEN_PAIRS(tens)                                                                            \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
    static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
        TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");
#undef TEN_PAIRS
    return put_bytes(out, pairs + 2 * below_100, 2);
}

/* The last `width` digits, with leading zeros. */
static ALWAYS_INLINE char *put_digits(char *out, uint64_t number, int width) {
    int left = width;
    for (; left >= 2; left -= 2, number /= 100) put_pair(out + left - 2, number % 100);
    if (left) *out = (char)('0' + number % 10);
    return out + width;
}

static ALWAYS_INLINE int count_digits(uint64_t number) {
#define FIVE_POWERS(first) (first), (first)*10, (first)*100, (first)*1000, (first)*10000
    static const uint64_t powers[] = {FIVE_POWERS(1ULL), FIVE_POWERS(100000ULL),
                                      FIVE_POWERS(10000000000ULL),
                                      FIVE_POWERS(1000000000000000ULL)};
#undef FIVE_POWERS
    int estimate = (64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2). */
    return estimate + ((number | 1) >= powers[estimate]);
}

static char *put_unsigned(char *out, uint64_t number, int width_min) {
    int width = count_digits(number);
    return put_digits(out, number, MAX(width, width_min));
}

/* The sign, then at least `width_min` digits. */
static ALWAYS_INLINE char *put_integer(char *out, int128 number, int width_min) {
    enum { LOW_DIGITS = 19 };
    const uint64_t low_unit = UINT64_C(10000000000000000000);
    *out = '-';
    out += number < 0;
    uint128 magnitude = number < 0 ? -(uint128)number : (uint128)number;
    if (LIKELY(magnitude <= UINT64_MAX)) return put_unsigned(out, (uint64_t)magnitude, width_min);
    out = put_unsigned(out, (uint64_t)(magnitude / low_unit), width_min - LOW_DIGITS);
    return put_digits(out, (uint64_t)(magnitude % low_unit), LOW_DIGITS);
}

static char *put_decimal(char *out, int128 number, sql_type type) {
    char *end = put_integer(out, number, type.scale + (type.precision > type.scale));
    if (!type.scale) return end;
    char *point = end - type.scale, fraction[DECIMAL_DIGITS_MAX + 2];
    memcpy(fraction, point, sizeof fraction); /* A fixed size is faster, and `out` has the room. */
    memcpy(point + 1, fraction, sizeof fraction);
    *point = '.';
    return end + 1;
}

/* Rewrites "d.ddde+XX" without its exponent, unless that would take many zeros. */
static char *put_shortest(char *out, const char *text, const char *end) {
    if (end[-4] != 'e') return put_bytes(out, text, (size_t)(end - text));
    int exponent = ((end[-2] - '0') * 10 + end[-1] - '0') * (end[-3] == '-' ? -1 : 1);
    if (exponent < -4 || exponent > 15) return put_bytes(out, text, (size_t)(end - text));
    if (*text == '-') *out++ = *text++;
    const char *rest = text + 2;
    int rest_count = MAX((int)(end - 4 - rest), 0);
    if (exponent < 0) out = put_bytes(out, "0.000", (size_t)(1 - exponent));
    *out++ = *text;
    if (exponent < 0) return put_bytes(out, rest, (size_t)rest_count);
    if (rest_count <= exponent) {
        memset(put_bytes(out, rest, (size_t)rest_count), '0', (size_t)(exponent - rest_count));
        return put_text(out + exponent, ".0");
    }
    out = put_text(put_bytes(out, rest, (size_t)exponent), ".");
    return put_bytes(out, rest + exponent, (size_t)(rest_count - exponent));
}

/* Whether the shortest digits of a FLOAT win only by a tie: with the next FLOAT, or with other
 * digits that are as near. Such a FLOAT is written as the DOUBLE that it equals. */
static bool is_tie(double number, const char *text, const char *end) {
    double scaled = number * 0x1p14; /* With more bits behind the point, it has too many digits. */
    if (!isfinite(number) || scaled != trunc(scaled)) return false;
    double shortest = number;
    float_text_to_f64(text, end, &shortest);
    if (shortest == number) return false;
    double mirrored = 2 * shortest - number;
    char exact[FLOAT_TEXT_BYTES_MAX];
    char *exact_end = float_text_from_f64(exact, number);
    return (float)mirrored == mirrored ||
           (exact_end - exact == end - text + 1 && exact_end[-5] == '5');
}

static char *put_float(char *out, double number, bool is_single) {
    char text[FLOAT_TEXT_BYTES_MAX];
    char *end = is_single ? float_text_from_f32(text, (float)number) : text;
    if (!is_single || is_tie(number, text, end)) end = float_text_from_f64(text, number);
    return isfinite(number) ? put_shortest(out, text, end)
                            : put_bytes(out, text, (size_t)(end - text));
}

static char *put_infinity(char *out, bool is_negative) {
    return put_text(out, is_negative ? "-infinity" : "infinity");
}

static char *put_date(char *out, int64_t days) {
    civil_date date = calendar_split(days);
    if (LIKELY(date.year >= 1 && date.year <= 9999)) {
        out = put_digits(out, (uint64_t)date.year, 4);
    } else {
        out = put_unsigned(out, (uint64_t)(date.year > 0 ? date.year : 1 - date.year), 4);
    }
    out = put_pair(put_text(out, "-"), (uint64_t)date.month);
    out = put_pair(put_text(out, "-"), (uint64_t)date.day);
    return date.year > 0 ? out : put_text(out, " (BC)");
}

/* Hours may pass 24. `nanos` is what lies below the microsecond. */
static char *put_clock(char *out, uint64_t micros, uint64_t nanos) {
    out = put_unsigned(out, micros / MICROS_PER_HOUR, 2);
    out = put_pair(put_text(out, ":"), micros / MICROS_PER_MINUTE % 60);
    out = put_pair(put_text(out, ":"), micros / MICROS_PER_SECOND % 60);
    nanos += micros % MICROS_PER_SECOND * NANOS_PER_MICRO;
    if (!nanos) return out;
    out = put_digits(put_text(out, "."), nanos, 9);
    while (out[-1] == '0') out--;
    return out;
}

static char *put_timestamp(char *out, int64_t ticks, type_id id) {
    if (ticks == TIMESTAMP_INFINITY || ticks == -TIMESTAMP_INFINITY)
        return put_infinity(out, ticks < 0);
    int64_t micros = ticks, nanos = 0;
    if (type_counts_nanos(id)) {
        micros = calendar_floor(ticks, NANOS_PER_MICRO);
        nanos = calendar_remainder(ticks, NANOS_PER_MICRO);
    }
    int64_t offset = type_is_zoned(id) ? time_zone_offset(time_zone_in_use, micros) : 0;
    int64_t clock = calendar_remainder(micros, MICROS_PER_DAY) + offset;
    out = put_date(out,
                   calendar_floor(micros, MICROS_PER_DAY) + calendar_floor(clock, MICROS_PER_DAY));
    out = put_clock(put_text(out, " "), (uint64_t)calendar_remainder(clock, MICROS_PER_DAY),
                    (uint64_t)nanos);
    return type_is_zoned(id) ? time_zone_put_offset(out, offset) : out;
}

/* "2 days ", or nothing for none. */
static char *put_amount(char *out, int32_t amount, const char *unit) {
    if (!amount) return out;
    out = put_text(put_integer(out, amount, 1), unit);
    return put_text(out, amount == 1 || amount == -1 ? " " : "s ");
}

static char *put_interval(char *out, interval span) {
    out = put_amount(out, span.months / 12, " year");
    out = put_amount(out, span.months % 12, " month");
    out = put_amount(out, span.days, " day");
    if (!span.micros && (span.months || span.days)) return out - 1;
    if (span.micros >= 0) return put_clock(out, (uint64_t)span.micros, 0);
    return put_clock(put_text(out, "-"), -(uint64_t)span.micros, 0);
}

static char *put_uuid(char *out, uint128 stored) {
    uint128 bits = stored ^ (uint128)1 << 127;
    for (int digit = 0; digit < 32; digit++, bits <<= 4) {
        if (digit >= 8 && digit <= 20 && digit % 4 == 0) *out++ = '-';
        *out++ = "0123456789abcdef"[bits >> 124];
    }
    return out;
}

static ALWAYS_INLINE char *put_value(char *out, sql_type type, const void *stored) {
    switch (type.id) {
    case TYPE_BOOLEAN:
        return LOAD(uint8_t, stored) ? put_text(out, "true") : put_text(out, "false");
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_UTINYINT:
    case TYPE_USMALLINT: return put_integer(out, LOAD(int32_t, stored), 1);
    case TYPE_BIGINT:
    case TYPE_UINTEGER: return put_integer(out, LOAD(int64_t, stored), 1);
    case TYPE_HUGEINT:
    case TYPE_UBIGINT: return put_integer(out, LOAD(int128, stored), 1);
    case TYPE_DECIMAL:
        return put_decimal(out,
                           type.precision <= DECIMAL_DIGITS_I64 ? LOAD(int64_t, stored)
                                                                : LOAD(int128, stored),
                           type);
    case TYPE_FLOAT: return put_float(out, LOAD(float, stored), true);
    case TYPE_DOUBLE: return put_float(out, LOAD(double, stored), false);
    case TYPE_DATE: {
        int32_t days = LOAD(int32_t, stored);
        return days == DATE_INFINITY || days == -DATE_INFINITY ? put_infinity(out, days < 0)
                                                               : put_date(out, days);
    }
    case TYPE_TIME: return put_clock(out, LOAD(uint64_t, stored), 0);
    case TYPE_TIME_NS:
        return put_clock(out, LOAD(uint64_t, stored) / NANOS_PER_MICRO,
                         LOAD(uint64_t, stored) % NANOS_PER_MICRO);
    case TYPE_TIMETZ: {
        zoned_time time = zoned_time_unpack(LOAD(int64_t, stored));
        return time_zone_put_offset(put_clock(out, (uint64_t)time.micros, 0), time.offset);
    }
    case TYPE_TIMESTAMP_S:
    case TYPE_TIMESTAMP_MS:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NS:
    case TYPE_TIMESTAMPTZ:
    case TYPE_TIMESTAMPTZ_NS: return put_timestamp(out, LOAD(int64_t, stored), type.id);
    case TYPE_INTERVAL: return put_interval(out, LOAD(interval, stored));
    case TYPE_UUID: return put_uuid(out, LOAD(uint128, stored));
    default: UNREACHABLE();
    }
}

size_t value_format(char out[VALUE_TEXT_BYTES_MAX], sql_type type, const void *stored) {
    return (size_t)(put_value(out, type, stored) - out);
}

static void print_blob(text_builder *text, const string_view *blob) {
    static const char hex[] = "0123456789ABCDEF";
    const char *bytes = string_data(blob);
    for (size_t i = 0; i < blob->length; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'' && byte != '"') {
            text_append(text, &bytes[i], 1);
        } else {
            text_append(text, (char[]){'\\', 'x', hex[byte / 16], hex[byte % 16]}, 4);
        }
    }
}

void value_print(text_builder *text, const value *item) {
    if (item->is_null) {
        text_put(text, "NULL");
    } else if (item->type.id == TYPE_VARCHAR) {
        text_append(text, string_data(&item->as.string), item->as.string.length);
    } else if (item->type.id == TYPE_BLOB) {
        print_blob(text, &item->as.string);
    } else if (type_is_nested(item->type)) {
        nested_print(text, item);
    } else {
        char formatted[VALUE_TEXT_BYTES_MAX];
        text_append(text, formatted, value_format(formatted, item->type, &item->as));
    }
}
