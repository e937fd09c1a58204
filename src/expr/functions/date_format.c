/* Dates and timestamps as text in a chosen format. Names are in English. */
#include "expr/functions/moment.h"
#include "expr/functions/utf8.h"

/* No specifier, of two bytes, writes more than twice this. */
enum { OUTPUT_PER_FORMAT_BYTE_MAX = ZONE_NAME_BYTES_MAX / 2 };

typedef struct date_fields {
    moment when;
    civil_date date;
    bool has_zone;
} date_fields;

/* A negative number has no leading zeros. */
static char *put_number(char *out, int64_t number, int width) {
    uint64_t magnitude = (uint64_t)(number < 0 ? -number : number);
    int count = 1;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10) count++;
    if (number < 0) *out++ = '-';
    if (number >= 0) count = MAX(count, width);
    for (int i = count; i--; magnitude /= 10) out[i] = (char)('0' + magnitude % 10);
    return out + count;
}

/* Returns the field's width with leading zeros, or 0 if the letter stands for no number. */
static int numeric_field(char letter, const date_fields *fields, int64_t *out) {
    int64_t days = fields->when.days, micros = fields->when.micros;
    int64_t year = fields->date.year, fraction = micros % MICROS_PER_SECOND;
    switch (letter) {
    case 'Y': *out = year; return 4;
    case 'y': *out = (year < 0 ? -year : year) % 100; return 2;
    case 'G': *out = calendar_iso_week(days).year; return 4;
    case 'm': *out = fields->date.month; return 2;
    case 'd': *out = fields->date.day; return 2;
    case 'j': *out = calendar_day_of_year(days); return 3;
    case 'u': *out = calendar_weekday(days) + 1; return 1;
    case 'w': *out = calendar_weekday(days + 1); return 1;
    case 'U': *out = (calendar_day_of_year(days) + 6 - calendar_weekday(days + 1)) / 7; return 2;
    case 'W': *out = (calendar_day_of_year(days) + 6 - calendar_weekday(days)) / 7; return 2;
    case 'V': *out = calendar_iso_week(days).week; return 2;
    case 'H': *out = micros / MICROS_PER_HOUR; return 2;
    case 'I': *out = (micros / MICROS_PER_HOUR + 11) % 12 + 1; return 2;
    case 'M': *out = micros / MICROS_PER_MINUTE % 60; return 2;
    case 'S': *out = micros / MICROS_PER_SECOND % 60; return 2;
    case 'g': *out = fraction / 1000; return 3;
    case 'f': *out = fraction; return 6;
    case 'n': *out = fraction * NANOS_PER_MICRO + fields->when.nanos; return 9;
    default: return 0;
    }
}

static char *put_format(char *out, byte_span format, const date_fields *fields);

#define PUT_LITERAL_FORMAT(text) put_format(out, (byte_span){text, sizeof(text) - 1}, fields)

/* This and put_format return the end of what they wrote, or NULL for an unknown specifier. */
static char *put_specifier(char *out, char letter, bool is_padded, const date_fields *fields) {
    int64_t number;
    int width = numeric_field(letter, fields, &number);
    if (!is_padded) return width && strchr("ymdjHIMS", letter) ? put_number(out, number, 1) : NULL;
    if (width) return put_number(out, number, width);
    switch (letter) {
    case 'a': return mempcpy(out, calendar_weekday_names[calendar_weekday(fields->when.days)], 3);
    case 'A': return stpcpy(out, calendar_weekday_names[calendar_weekday(fields->when.days)]);
    case 'b':
    case 'h': return mempcpy(out, calendar_month_names[fields->date.month - 1], 3);
    case 'B': return stpcpy(out, calendar_month_names[fields->date.month - 1]);
    case 'p': return stpcpy(out, fields->when.micros < 12 * MICROS_PER_HOUR ? "AM" : "PM");
    case 'z': return time_zone_put_offset(out, fields->when.offset);
    case 'Z': return stpcpy(out, fields->has_zone ? time_zone_in_use->name : "");
    case 'c': return PUT_LITERAL_FORMAT("%x %X");
    case 'x': return PUT_LITERAL_FORMAT("%Y-%m-%d");
    case 'X':
    case 'T': return PUT_LITERAL_FORMAT("%H:%M:%S");
    case '%': return stpcpy(out, "%");
    default: return NULL;
    }
}

static char *put_format(char *out, byte_span format, const date_fields *fields) {
    for (size_t at = 0; out && at < format.length; at++) {
        if (format.bytes[at] != '%') {
            *out++ = format.bytes[at];
            continue;
        }
        bool is_padded = at + 1 == format.length || format.bytes[at + 1] != '-';
        at += is_padded ? 1 : 2;
        out = at < format.length ? put_specifier(out, format.bytes[at], is_padded, fields) : NULL;
    }
    return out;
}

/* The variant is the index of the format among the two arguments. */
static volley_status format_dates(void *out, func_call *call, volley_error *err) {
    func_row cursor = func_first_row(call), *row = &cursor;
    size_t format_at = (size_t)row->variant, when_at = 1 - format_at, room = 0;
    char *bytes = NULL;
    for (; row->at < call->count; row->at++) {
        byte_span format = span_of(TEXT_ARG(format_at));
        size_t needed = format.length * OUTPUT_PER_FORMAT_BYTE_MAX;
        if (!bytes || needed > room) {
            room = MAX(needed, format.length * (call->count - row->at) / 4);
            TRY(utf8_reserve(room, call->scratch, &bytes, err));
        }
        moment when = moment_arg(row, when_at);
        date_fields fields = {when, calendar_split(when.days),
                              type_is_zoned(call->args[when_at].type.id)};
        char *end = put_format(bytes, format, &fields);
        if (!end) return REFUSE_ROW("unknown format specifier");
        const char *infinity = when.infinity < 0 ? "-infinity" : "infinity";
        size_t length = (size_t)(end - bytes);
        ((string_view *)out)[row->at] = when.infinity ? string_make(infinity, strlen(infinity))
                                                      : span_view((byte_span){bytes, length});
        bytes += length;
        room -= length;
    }
    return VOLLEY_OK;
}

/* The variant is PART_MONTH or PART_DAY_OF_WEEK. Every name fits inside a view. */
ROW_KERNEL(name_of_part, string_view) {
    moment when = moment_arg(row, 0);
    if (when.infinity) RETURN_NULL();
    const char *name = row->variant == PART_MONTH
                           ? calendar_month_names[calendar_split(when.days).month - 1]
                           : calendar_weekday_names[calendar_weekday(when.days)];
    *out = string_make(name, strlen(name));
    return VOLLEY_OK;
}

#define FORMAT(format_at, ...)                                                                     \
    .name = "strftime", .params = {__VA_ARGS__}, .result = TYPE_VARCHAR, .flags = ROW_PARTIAL,     \
    .variant = (format_at), .kernel = format_dates
#define NAME_OF(function_name, part, type)                                                         \
    .name = (function_name), .params = {type}, .result = TYPE_VARCHAR,                             \
    .flags = ROW_TOTAL | FUNC_READS_NANOS, .variant = (part), .kernel = name_of_part

const func_def date_format_functions[] = {
    {FORMAT(1, TYPE_TIMESTAMP, TYPE_VARCHAR),
     .doc =
         "Formats with `%Y %y %G` (years), `%m %b %B` (month), `%d %j` (day), `%a %A %u %w` "
         "(weekday), `%U %V %W` (week), `%H %I %p %M %S` (clock), `%g %f %n` (3, 6 or 9 decimals), "
         "`%z %Z` (zone), `%c %x %X` (ISO forms) and `%%`. `%-d` and its like drop leading zeros.",
     .example = {"strftime(DATE '2024-02-09', '%a %-d %B %Y')", "Fri 9 February 2024"}},
    {FORMAT(1, TYPE_DATE, TYPE_VARCHAR)},
    {FORMAT(1, TYPE_TIMESTAMP_NS, TYPE_VARCHAR)},
    {FORMAT(1, TYPE_TIMESTAMPTZ, TYPE_VARCHAR)},
    {FORMAT(1, TYPE_TIMESTAMPTZ_NS, TYPE_VARCHAR)},
    {FORMAT(0, TYPE_VARCHAR, TYPE_TIMESTAMP)},
    {FORMAT(0, TYPE_VARCHAR, TYPE_DATE)},
    {FORMAT(0, TYPE_VARCHAR, TYPE_TIMESTAMP_NS)},
    {FORMAT(0, TYPE_VARCHAR, TYPE_TIMESTAMPTZ)},
    {FORMAT(0, TYPE_VARCHAR, TYPE_TIMESTAMPTZ_NS)},
    {NAME_OF("dayname", PART_DAY_OF_WEEK, TYPE_DATE), .doc = "The name of the weekday.",
     .example = {"dayname(DATE '2024-02-09')", "Friday"}},
    {NAME_OF("dayname", PART_DAY_OF_WEEK, TYPE_TIMESTAMP)},
    {NAME_OF("dayname", PART_DAY_OF_WEEK, TYPE_TIMESTAMPTZ)},
    {NAME_OF("monthname", PART_MONTH, TYPE_DATE), .doc = "The name of the month.",
     .example = {"monthname(DATE '2024-02-09')", "February"}},
    {NAME_OF("monthname", PART_MONTH, TYPE_TIMESTAMP)},
    {NAME_OF("monthname", PART_MONTH, TYPE_TIMESTAMPTZ)},
    {0},
};
