/* Text to dates, times, timestamps and intervals. */
#include "vector/time_zone.h"
#include "vector/value_text_scan.h"
#include "vector/zoned_time.h"
#include <math.h>

#define SCAN_TRY(call)                                                                             \
    do {                                                                                           \
        scan_outcome outcome_ = (call);                                                            \
        if (outcome_ != SCAN_OK) return outcome_;                                                  \
    } while (0)

/* The digits after a point, in billionths. Further digits are dropped. */
static int64_t scan_fraction(text_scanner *text) {
    int64_t billionths = 0;
    if (!scan_byte(text, '.')) return 0;
    for (int64_t unit = 100000000; scan_is_digit(scan_peek(text, 0)); unit /= 10)
        billionths += unit * (*text->at++ - '0');
    return billionths;
}

static scan_outcome scan_date(text_scanner *text, int64_t *days) {
    int64_t year, month, day;
    bool is_negative = scan_byte(text, '-');
    if (!scan_field(text, SIZE_MAX, &year)) return SCAN_MALFORMED;
    char separator = scan_peek(text, 0);
    if (separator != '-' && separator != '/' && separator != '\\' && separator != ' ')
        return SCAN_MALFORMED;
    text->at++;
    if (!scan_field(text, 2, &month) || !scan_byte(text, separator) || !scan_field(text, 2, &day))
        return SCAN_MALFORMED;
    if (scan_word(text, " (bc)")) {
        if (is_negative || !year) return SCAN_MALFORMED;
        year = 1 - year;
    }
    if (year < -INT32_MAX || year > INT32_MAX) return SCAN_OUT_OF_RANGE;
    civil_date date = {(int32_t)(is_negative ? -year : year), (int32_t)month, (int32_t)day};
    if (!calendar_is_valid(date)) return SCAN_OUT_OF_RANGE;
    *days = calendar_join(date);
    return date_is_finite(*days) ? SCAN_OK : SCAN_OUT_OF_RANGE;
}

/* Hours of any size, then ":MM[:SS[.fraction]]". The text may end after either colon. */
static scan_outcome scan_clock(text_scanner *text, int128 *nanos) {
    int64_t hours, minutes = 0, seconds = 0, fraction = 0;
    if (!scan_field(text, SIZE_MAX, &hours) || !scan_byte(text, ':')) return SCAN_MALFORMED;
    if (text->at < text->end && !scan_field(text, 2, &minutes)) return SCAN_MALFORMED;
    if (scan_byte(text, ':') && text->at < text->end) {
        if (!scan_field(text, 2, &seconds)) return SCAN_MALFORMED;
        fraction = scan_fraction(text);
    }
    if (minutes >= 60 || seconds >= 60) return SCAN_OUT_OF_RANGE;
    *nanos = (((int128)hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND * NANOS_PER_MICRO +
             fraction;
    return SCAN_OK;
}

bool scan_offset(text_scanner *text, int64_t *offset_micros) {
    bool is_west = scan_byte(text, '-');
    int64_t hours, minutes = 0, seconds = 0;
    if (!(is_west || scan_byte(text, '+')) || !scan_pair(text, &hours)) return false;
    if (!scan_byte(text, ':')) {
        scan_pair(text, &minutes);
    } else if (!scan_pair(text, &minutes) || (scan_byte(text, ':') && !scan_pair(text, &seconds))) {
        return false;
    }
    *offset_micros =
        ((hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND * (is_west ? -1 : 1);
    return true;
}

/* The parts of a date, time or timestamp. Those that the text lacks are zero. */
typedef struct moment {
    int64_t days;
    int128 nanos; /* Since midnight. */
    int64_t offset_micros;
    bool has_offset;
    text_scanner zone_name; /* Unless it means UTC, which is an offset. */
} moment;

text_scanner scan_zone_name(text_scanner *text) {
    const char *start = text->at;
    for (char byte; (byte = scan_peek(text, 0)); text->at++)
        if (!scan_is_letter(byte) && !scan_is_digit(byte) && !strchr("_/+-:", byte)) break;
    return (text_scanner){start, text->at};
}

static scan_outcome scan_zone(text_scanner text, moment *out) {
    if (text.at == text.end) return SCAN_OK;
    bool is_apart = scan_byte(&text, ' ');
    out->has_offset = true;
    if (is_apart && scan_is_letter(scan_peek(&text, 0))) {
        text_scanner name = scan_zone_name(&text), rest = name;
        bool is_utc = scan_word(&rest, "utc") || scan_word(&rest, "gmt") || scan_word(&rest, "z");
        out->has_offset = is_utc && rest.at == rest.end;
        if (!out->has_offset) out->zone_name = name;
    } else if (!scan_byte(&text, 'Z') && !scan_offset(&text, &out->offset_micros)) {
        return SCAN_MALFORMED;
    }
    return text.at == text.end ? SCAN_OK : SCAN_MALFORMED;
}

static scan_outcome scan_time_of_day(text_scanner text, moment *out) {
    SCAN_TRY(scan_clock(&text, &out->nanos));
    if (out->nanos / NANOS_PER_MICRO > MICROS_PER_DAY) return SCAN_OUT_OF_RANGE;
    return scan_zone(text, out);
}

static scan_outcome scan_moment(text_scanner text, moment *out) {
    SCAN_TRY(scan_date(&text, &out->days));
    if (text.at == text.end) return SCAN_OK;
    if (!scan_byte(&text, 'T') && !scan_byte(&text, ' ')) return SCAN_MALFORMED;
    scan_spaces(&text);
    return scan_time_of_day(text, out);
}

static scan_outcome find_offset(moment *parts, volley_error *err) {
    const time_zone *zone = time_zone_in_use;
    text_scanner name = parts->zone_name;
    if (name.at && time_zone_find(name.at, (size_t)(name.end - name.at), &zone, err))
        return SCAN_FAILED;
    if (!zone) return SCAN_UNKNOWN_ZONE;
    parts->offset_micros = time_zone_offset_of_reading(
        zone, (int128)parts->days * MICROS_PER_DAY + (int64_t)parts->nanos / NANOS_PER_MICRO);
    return SCAN_OK;
}

static scan_outcome scan_time(text_scanner text, value *out, volley_error *err) {
    text_scanner ahead = text;
    int64_t hours;
    bool lacks_date = scan_field(&ahead, SIZE_MAX, &hours) && scan_byte(&ahead, ':');
    moment parts = {0};
    SCAN_TRY(lacks_date ? scan_time_of_day(text, &parts) : scan_moment(text, &parts));
    if (lacks_date && parts.zone_name.at) return SCAN_MALFORMED; /* Such as "PM". */
    int64_t nanos = (int64_t)parts.nanos;
    if (!lacks_date) nanos %= MICROS_PER_DAY * NANOS_PER_MICRO;
    out->as.i64 = type_counts_nanos(out->type.id) ? nanos : nanos / NANOS_PER_MICRO;
    if (out->type.id != TYPE_TIMETZ) return SCAN_OK;
    if (!parts.has_offset && lacks_date)
        parts.offset_micros = time_zone_offset_now(time_zone_in_use);
    if (!parts.has_offset && !lacks_date) SCAN_TRY(find_offset(&parts, err));
    return zoned_time_pack((zoned_time){out->as.i64, parts.offset_micros}, &out->as.i64)
               ? SCAN_OK
               : SCAN_OUT_OF_RANGE;
}

bool scan_special(text_scanner text, int *sign) {
    *sign = scan_byte(&text, '-') ? -1 : 1;
    if (!scan_is_letter(scan_peek(&text, 0))) return false;
    if (scan_word(&text, "epoch")) {
        *sign = 0;
    } else if (!scan_word(&text, "infinity") && !scan_word(&text, "inf")) {
        return false;
    }
    return text.at == text.end;
}

scan_outcome scan_temporal(text_scanner text, value *out, volley_error *err) {
    type_id id = out->type.id;
    if (type_is_time_of_day(id) || id == TYPE_TIMETZ) return scan_time(text, out, err);
    int sign;
    if (scan_special(text, &sign)) {
        *out = value_from_integer(
            out->type, (int128)sign * (id == TYPE_DATE ? DATE_INFINITY : TIMESTAMP_INFINITY));
        return SCAN_OK;
    }
    moment parts = {0};
    SCAN_TRY(scan_moment(text, &parts));
    if (id == TYPE_DATE) {
        out->as.i32 = (int32_t)parts.days;
        return SCAN_OK;
    }
    /* A type without a time zone takes the clock as it is written. */
    if (type_is_zoned(id) && !parts.has_offset) SCAN_TRY(find_offset(&parts, err));
    int128 ticks =
        (int128)parts.days * MICROS_PER_DAY - (type_is_zoned(id) ? parts.offset_micros : 0);
    ticks = type_counts_nanos(id) ? ticks * NANOS_PER_MICRO + parts.nanos
                                  : ticks + (int64_t)parts.nanos / NANOS_PER_MICRO;
    if (type_tick_micros(id) > 1 && timestamp_is_finite(ticks))
        ticks = calendar_round((int64_t)ticks, type_tick_micros(id));
    out->as.i64 = (int64_t)ticks;
    return timestamp_is_finite(ticks) ? SCAN_OK : SCAN_OUT_OF_RANGE;
}

/* Wide enough that no term overflows it. */
typedef struct wide_interval {
    int128 months, days, micros;
} wide_interval;

/* What a fraction leaves of a month goes to days, and of a day to microseconds. Years round to
 * months, and quarters to days. */
static wide_interval interval_of_amount(int64_t whole, double fraction, calendar_part part) {
    interval unit = calendar_part_length(part);
    wide_interval span = {(int128)whole * unit.months, (int128)whole * unit.days,
                          (int128)whole * unit.micros};
    double months = fraction * unit.months;
    if (part <= PART_YEAR) months = round(months);
    double days = fraction * unit.days + (months - trunc(months)) * DAYS_PER_INTERVAL_MONTH;
    if (part == PART_QUARTER) days = round(days);
    double micros = fraction * (double)unit.micros + (days - trunc(days)) * MICROS_PER_DAY;
    span.months += (int64_t)months;
    span.days += (int64_t)days;
    span.micros += part == PART_MICROSECOND ? 0 : llround(micros);
    return span;
}

/* "1.5 days" or "10:30:00", without the sign. A number alone is seconds, if it is the only term. */
static scan_outcome scan_interval_term(text_scanner *text, bool is_first, wide_interval *out) {
    text_scanner start = *text;
    int64_t whole;
    if (!scan_field(text, SIZE_MAX, &whole)) return SCAN_MALFORMED;
    if (scan_peek(text, 0) == ':') {
        int128 nanos;
        *text = start;
        SCAN_TRY(scan_clock(text, &nanos));
        *out = (wide_interval){.micros = nanos / NANOS_PER_MICRO};
        return SCAN_OK;
    }
    if (whole == INT64_MAX) return SCAN_OUT_OF_RANGE;
    double fraction = (double)scan_fraction(text) / 1e9;
    scan_spaces(text);
    const char *name = text->at;
    while (scan_is_letter(scan_peek(text, 0))) text->at++;
    calendar_part part = is_first && name == text->end
                             ? PART_SECOND
                             : calendar_part_find(name, (size_t)(text->at - name));
    if (part > PART_MICROSECOND) return SCAN_MALFORMED;
    *out = interval_of_amount(whole, fraction, part);
    return SCAN_OK;
}

static bool interval_add_term(interval *sum, wide_interval term, int sign) {
    return !__builtin_add_overflow(sum->months, sign * term.months, &sum->months) &&
           !__builtin_add_overflow(sum->days, sign * term.days, &sum->days) &&
           !__builtin_add_overflow(sum->micros, sign * term.micros, &sum->micros);
}

scan_outcome scan_interval(text_scanner text, interval *out) {
    interval sum = {0};
    scan_byte(&text, '@');
    scan_spaces(&text);
    bool is_first = true;
    do {
        int sign = scan_byte(&text, '-') ? -1 : 1;
        wide_interval term;
        SCAN_TRY(scan_interval_term(&text, is_first, &term));
        if (!interval_add_term(&sum, term, sign)) return SCAN_OUT_OF_RANGE;
        scan_spaces(&text);
        is_first = false;
    } while (text.at < text.end && !scan_is_letter(*text.at));
    int sign = scan_word(&text, "ago") ? -1 : 1;
    if (text.at < text.end) return SCAN_MALFORMED;
    *out = (interval){0};
    return interval_add_term(out, (wide_interval){sum.months, sum.days, sum.micros}, sign)
               ? SCAN_OK
               : SCAN_OUT_OF_RANGE;
}
