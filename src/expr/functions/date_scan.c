#include "expr/functions/date_scan.h"

typedef enum date_field {
    FIELD_NONE,
    FIELD_YEAR,
    FIELD_SHORT_YEAR,
    FIELD_ISO_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_DAY_OF_YEAR,
    FIELD_WEEKDAY, /* Sunday is 0 or 7. */
    FIELD_SUNDAY_WEEK,
    FIELD_MONDAY_WEEK,
    FIELD_ISO_WEEK,
    FIELD_HOUR,
    FIELD_HALF_DAY, /* 0 for AM and 1 for PM. */
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_NANOS,
    FIELD_OFFSET,
    FIELD_COUNT,
} date_field;

static const struct numeric_specifier {
    date_field field;
    uint8_t digits_max;
    int32_t min, max;
} numeric_specifiers[UINT8_MAX + 1] = {
    ['Y'] = {FIELD_YEAR, 4, 0, 9999},      ['y'] = {FIELD_SHORT_YEAR, 2, 0, 99},
    ['G'] = {FIELD_ISO_YEAR, 4, 0, 9999},  ['m'] = {FIELD_MONTH, 2, 1, 12},
    ['d'] = {FIELD_DAY, 2, 1, 31},         ['j'] = {FIELD_DAY_OF_YEAR, 3, 1, 366},
    ['w'] = {FIELD_WEEKDAY, 1, 0, 6},      ['u'] = {FIELD_WEEKDAY, 1, 1, 7},
    ['U'] = {FIELD_SUNDAY_WEEK, 2, 0, 53}, ['W'] = {FIELD_MONDAY_WEEK, 2, 0, 53},
    ['V'] = {FIELD_ISO_WEEK, 2, 1, 53},    ['H'] = {FIELD_HOUR, 2, 0, 23},
    ['I'] = {FIELD_HOUR, 2, 1, 12},        ['M'] = {FIELD_MINUTE, 2, 0, 59},
    ['S'] = {FIELD_SECOND, 2, 0, 59},      ['g'] = {FIELD_NANOS, 3, 0, 999},
    ['f'] = {FIELD_NANOS, 6, 0, 999999},   ['n'] = {FIELD_NANOS, 9, 0, 999999999},
};

typedef struct date_fields {
    uint32_t seen; /* A bit for each date_field. */
    int64_t values[FIELD_COUNT];
    text_scanner zone_name;
} date_fields;

static ALWAYS_INLINE bool has(const date_fields *fields, date_field which) {
    return fields->seen >> which & 1;
}

static ALWAYS_INLINE bool set(date_fields *fields, date_field which, int64_t number) {
    fields->seen |= 1U << which;
    fields->values[which] = number;
    return true;
}

/* Takes the specifier after a '%', and returns its letter. */
static ALWAYS_INLINE char next_specifier(text_scanner *format) {
    bool is_unpadded = scan_byte(format, '-');
    char letter = scan_peek(format, 0);
    format->at += letter != '\0';
    return !is_unpadded || strchr("ymdjHIMS", letter) ? letter : '\0';
}

volley_status date_scan_check(text_scanner format, date_format_needs *needs, volley_error *err) {
    enum { SHOWN_BYTES_MAX = 100 };
    if (format.at == format.end) return error_set(err, VOLLEY_INVALID, "the format is empty");
    for (text_scanner rest = format; rest.at < rest.end;) {
        if (*rest.at++ != '%') continue;
        char letter = next_specifier(&rest);
        needs->zone |= letter == 'z' || letter == 'Z';
        needs->nanos |= letter == 'n';
        if (numeric_specifiers[(uint8_t)letter].field ||
            (letter && strchr("aAbBhpzZcxXT%", letter)))
            continue;
        return error_set(err, VOLLEY_INVALID, "unknown format specifier in '%.*s'",
                         (int)MIN(format.end - format.at, SHOWN_BYTES_MAX), format.at);
    }
    return VOLLEY_OK;
}

static ALWAYS_INLINE bool scan_number(text_scanner *text, const struct numeric_specifier *specifier,
                                      date_fields *out) {
    const char *start = text->at;
    int64_t number;
    if (!scan_field(text, specifier->digits_max, &number)) return false;
    if (number < specifier->min || number > specifier->max) return false;
    if (specifier->field == FIELD_NANOS)
        for (ptrdiff_t digits = text->at - start; digits < 9; digits++) number *= 10;
    if (specifier->field == FIELD_SHORT_YEAR)
        return set(out, FIELD_YEAR, number + (number < 69 ? 2000 : 1900));
    return set(out, specifier->field, number);
}

/* Sets the field to the number of the name, from 1. Only so many letters of each name count. */
static bool scan_name(text_scanner *text, const char *const *names, size_t count,
                      size_t letters_max, date_field which, date_fields *out) {
    for (size_t i = 0; i < count; i++) {
        size_t length = strnlen(names[i], letters_max), same = 0;
        while (same < length && (scan_peek(text, same) | 32) == (names[i][same] | 32)) same++;
        if (same < length) continue;
        text->at += length;
        return set(out, which, (int64_t)i + 1);
    }
    return false;
}

static bool scan_format(text_scanner *text, text_scanner format, date_fields *out);

#define SCAN_LITERAL_FORMAT(format)                                                                \
    scan_format(text, (text_scanner){format, &(format)[sizeof(format) - 1]}, out)

static bool scan_specifier(text_scanner *text, char letter, date_fields *out) {
    size_t letters_max = letter == 'A' || letter == 'B' ? SIZE_MAX : 3;
    switch (letter) {
    case 'a':
    case 'A': return scan_name(text, calendar_weekday_names, 7, letters_max, FIELD_WEEKDAY, out);
    case 'b':
    case 'h':
    case 'B': return scan_name(text, calendar_month_names, 12, letters_max, FIELD_MONTH, out);
    case 'p':
        if (scan_word(text, "am")) return set(out, FIELD_HALF_DAY, 0);
        return scan_word(text, "pm") && set(out, FIELD_HALF_DAY, 1);
    case 'z': {
        int64_t offset;
        return scan_offset(text, &offset) && set(out, FIELD_OFFSET, offset);
    }
    case 'Z':
        scan_spaces(text);
        out->zone_name = scan_zone_name(text);
        return out->zone_name.at < out->zone_name.end;
    case 'c': return SCAN_LITERAL_FORMAT("%x %X");
    case 'x': return SCAN_LITERAL_FORMAT("%Y-%m-%d");
    case 'X':
    case 'T': return SCAN_LITERAL_FORMAT("%H:%M:%S");
    default: return scan_byte(text, '%');
    }
}

/* A run of spaces matches any other. */
static bool scan_format(text_scanner *text, text_scanner format, date_fields *out) {
    while (format.at < format.end) {
        char byte = *format.at++;
        if (byte == '%') {
            char letter = next_specifier(&format);
            const struct numeric_specifier *numeric = &numeric_specifiers[(uint8_t)letter];
            if (numeric->field ? !scan_number(text, numeric, out)
                               : !scan_specifier(text, letter, out))
                return false;
        } else if (scan_is_space(byte)) {
            if (!scan_is_space(scan_peek(text, 0))) return false;
            scan_spaces(text);
            scan_spaces(&format);
        } else if (text->at == text->end || !scan_byte(text, byte)) {
            return false;
        }
    }
    return true;
}

/* The weeks start on `first_weekday`, where Sunday is 0, and week 1 is the first to start on or
 * after `earliest`. */
static int64_t day_in_week(const date_fields *fields, date_field week, int64_t first_weekday,
                           int64_t earliest) {
    int64_t first =
        earliest + calendar_remainder(first_weekday - calendar_weekday(earliest + 1), 7);
    int64_t weekday = has(fields, FIELD_WEEKDAY) ? fields->values[FIELD_WEEKDAY] : first_weekday;
    return first + (fields->values[week] - 1) * 7 + calendar_remainder(weekday - first_weekday, 7);
}

/* A month or a day overrides the other ways to name a date. */
static bool find_days(const date_fields *fields, int64_t *out) {
    const int64_t *values = fields->values;
    civil_date date = {(int32_t)values[FIELD_YEAR], (int32_t)values[FIELD_MONTH],
                       (int32_t)values[FIELD_DAY]};
    *out = calendar_join(date);
    if (has(fields, FIELD_MONTH) || has(fields, FIELD_DAY)) return calendar_is_valid(date);
    if (has(fields, FIELD_DAY_OF_YEAR)) {
        *out += values[FIELD_DAY_OF_YEAR] - 1;
        return calendar_split(*out).year == date.year;
    }
    if (has(fields, FIELD_ISO_YEAR) || has(fields, FIELD_ISO_WEEK)) {
        /* The first ISO week is the one with 4 January. */
        civil_date new_year = {(int32_t)values[FIELD_ISO_YEAR], 1, 1};
        *out = day_in_week(fields, FIELD_ISO_WEEK, 1, calendar_join(new_year) - 3);
        return !has(fields, FIELD_YEAR);
    }
    if (has(fields, FIELD_SUNDAY_WEEK))
        *out = day_in_week(fields, FIELD_SUNDAY_WEEK, 0, *out);
    else if (has(fields, FIELD_MONDAY_WEEK))
        *out = day_in_week(fields, FIELD_MONDAY_WEEK, 1, *out);
    return true;
}

static bool find_clock(const date_fields *fields, moment *out) {
    const int64_t *values = fields->values;
    int64_t hour = values[FIELD_HOUR];
    if (has(fields, FIELD_HALF_DAY)) {
        if (hour > 12) return false;
        hour = hour % 12 + 12 * values[FIELD_HALF_DAY];
    }
    out->micros = hour * MICROS_PER_HOUR + values[FIELD_MINUTE] * MICROS_PER_MINUTE +
                  values[FIELD_SECOND] * MICROS_PER_SECOND + values[FIELD_NANOS] / NANOS_PER_MICRO;
    out->nanos = (int32_t)(values[FIELD_NANOS] % NANOS_PER_MICRO);
    return true;
}

scan_outcome date_scan(text_scanner text, text_scanner format, const time_zone *zone, moment *out,
                       volley_error *err) {
    date_fields fields = {.values = {[FIELD_YEAR] = 1900,
                                     [FIELD_ISO_YEAR] = 1900,
                                     [FIELD_MONTH] = 1,
                                     [FIELD_DAY] = 1,
                                     [FIELD_ISO_WEEK] = 1}};
    *out = (moment){0};
    scan_spaces(&text);
    text_scanner rest = text;
    bool matches = scan_format(&rest, format, &fields);
    scan_spaces(&rest);
    if (!matches || rest.at < rest.end) {
        while (text.at < text.end && scan_is_space(text.end[-1])) text.end--;
        return scan_special(text, &out->infinity) ? SCAN_OK : SCAN_MALFORMED;
    }
    if (!find_days(&fields, &out->days) || !find_clock(&fields, out)) return SCAN_OUT_OF_RANGE;
    out->offset = fields.values[FIELD_OFFSET];
    if (has(&fields, FIELD_OFFSET)) return SCAN_OK;
    text_scanner name = fields.zone_name;
    if (name.at && time_zone_find(name.at, (size_t)(name.end - name.at), &zone, err))
        return SCAN_FAILED;
    if (!zone) return SCAN_UNKNOWN_ZONE;
    *out = moment_placed_in(*out, zone);
    return SCAN_OK;
}
