/* Taking dates, times and intervals apart. */
#include "base/cpu.h"
#include "expr/bind.h"
#include "expr/functions/moment.h"
#include "expr/nested/syntax.h"
#include "vector/nested.h"

static bool is_clock_part(calendar_part part) {
    return part >= PART_HOUR && part <= PART_MICROSECOND;
}

static bool is_time(type_id id) {
    return type_is_time_of_day(id) || id == TYPE_TIMETZ;
}

static bool type_has_part(type_id id, calendar_part part) {
    if (part == PART_EPOCH) return true;
    if (part >= PART_TIMEZONE) return id != TYPE_DATE && id != TYPE_INTERVAL;
    if (is_time(id)) return is_clock_part(part);
    return id != TYPE_INTERVAL || (part <= PART_MICROSECOND && part != PART_WEEK);
}

static volley_status check_part(sql_type type, calendar_part part, volley_status status,
                                volley_error *err) {
    if (type_has_part(type.id, part)) return VOLLEY_OK;
    return error_set(err, status, "%s has no part '%s'", type_name(type).text,
                     calendar_part_name(part));
}

/* There is no year 0 in these counts: the first century is the years 1 to 100. */
static int64_t ordinal_period(int64_t year, int64_t period_years) {
    return year > 0 ? (year - 1) / period_years + 1 : year / period_years - 1;
}

static ALWAYS_INLINE int64_t part_of_clock(int64_t micros, calendar_part part) {
    switch (part) {
    case PART_HOUR: return micros / MICROS_PER_HOUR;
    case PART_MINUTE: return micros / MICROS_PER_MINUTE % 60;
    case PART_SECOND: return micros / MICROS_PER_SECOND % 60;
    case PART_MILLISECOND: return micros % MICROS_PER_MINUTE / 1000;
    default: return micros % MICROS_PER_MINUTE;
    }
}

static ALWAYS_INLINE int64_t part_of_moment(moment when, calendar_part part) {
    switch (part) {
    case PART_MILLENNIUM: return ordinal_period(calendar_split(when.days).year, 1000);
    case PART_CENTURY: return ordinal_period(calendar_split(when.days).year, 100);
    case PART_DECADE: return calendar_split(when.days).year / 10;
    case PART_YEAR: return calendar_split(when.days).year;
    case PART_QUARTER: return (calendar_split(when.days).month + 2) / 3;
    case PART_MONTH: return calendar_split(when.days).month;
    case PART_WEEK: return calendar_iso_week(when.days).week;
    case PART_DAY: return calendar_split(when.days).day;
    case PART_DAY_OF_WEEK: return calendar_weekday(when.days + 1);
    case PART_ISO_DAY_OF_WEEK: return calendar_weekday(when.days) + 1;
    case PART_DAY_OF_YEAR: return calendar_day_of_year(when.days);
    case PART_ISO_YEAR: return calendar_iso_week(when.days).year;
    case PART_YEAR_WEEK: {
        iso_week iso = calendar_iso_week(when.days);
        return iso.year * 100 + (iso.year > 0 ? iso.week : -iso.week);
    }
    case PART_ERA: return calendar_split(when.days).year > 0;
    case PART_TIMEZONE: return when.offset / MICROS_PER_SECOND;
    case PART_TIMEZONE_HOUR: return when.offset / MICROS_PER_HOUR;
    case PART_TIMEZONE_MINUTE: return when.offset / MICROS_PER_MINUTE % 60;
    default: return part_of_clock(when.micros, part);
    }
}

static int64_t part_of_interval(interval span, calendar_part part) {
    if (part <= PART_YEAR) return span.months / calendar_part_length(part).months;
    if (part == PART_QUARTER) return span.months % 12 / 3 + 1;
    if (part == PART_MONTH) return span.months % 12;
    return part == PART_DAY ? span.days : part_of_clock(span.micros, part);
}

static ALWAYS_INLINE bool is_interval_arg(const func_row *row, size_t n) {
    return row->call->args[n].type.id == TYPE_INTERVAL;
}

/* These two return false for an infinity. */
static ALWAYS_INLINE bool part_of_arg(const func_row *row, size_t n, calendar_part part,
                                      int64_t *out) {
    if (is_interval_arg(row, n)) {
        *out = part_of_interval(ARG(interval, n), part);
        return true;
    }
    moment when = moment_arg(row, n);
    *out = part_of_moment(when, part);
    return !when.infinity;
}

/* For any part, but needed for the two that have a fraction. */
static ALWAYS_INLINE bool real_part_of_arg(const func_row *row, size_t n, calendar_part part,
                                           double *out) {
    enum { JULIAN_DAY_OF_1970 = 2440588 };
    if (part != PART_EPOCH && part != PART_JULIAN) {
        int64_t whole;
        bool is_finite = part_of_arg(row, n, part, &whole);
        *out = (double)whole;
        return is_finite;
    }
    if (is_interval_arg(row, n)) {
        interval span = ARG(interval, n);
        int32_t years = span.months / 12;
        double days = years * 365.25 + span.months % 12 * DAYS_PER_INTERVAL_MONTH + span.days;
        *out = days * 86400 + (double)span.micros / 1e6;
        return true;
    }
    moment when = part == PART_JULIAN ? moment_arg(row, n) : moment_utc_arg(row, n);
    if (part == PART_JULIAN)
        *out = (double)(when.days + JULIAN_DAY_OF_1970) + (double)when.micros / MICROS_PER_DAY;
    else
        *out =
            when.micros ? (double)(int64_t)moment_reading(when) / 1e6 : (double)when.days * 86400;
    return !when.infinity;
}

/* The variant is the calendar_part. */
ROW_KERNEL(fixed_part, int64_t) {
    if (!part_of_arg(row, 0, (calendar_part)row->variant, out)) RETURN_NULL();
    return VOLLEY_OK;
}

/* calendar_split in 32 bits, which vectorises. Returns false if a date lies before the year 0 or
 * after the year 700,000. */
KERNEL(bool, years_of_dates, (int64_t *restrict out, const int32_t *dates, size_t count),
       (out, dates, count)) {
    uint32_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t days = (uint32_t)dates[i] - (uint32_t)CALENDAR_MARCH_OF_YEAR_0;
        uint32_t century = (4 * days + 3) / CALENDAR_ERA_DAYS;
        /* With the leap days that centuries skip put back, every four years are alike. */
        uint32_t from_january = days + century - century / 4 + 60;
        out[i] = 4 * from_january / 1461;
        seen |= days;
    }
    return seen < 1 << 28;
}

static ALWAYS_INLINE void parts_of_timestamps(int64_t *out, const int64_t *micros, size_t count,
                                              const time_zone *zone, calendar_part part) {
    for (size_t i = 0; i < count; i++)
        out[i] =
            part_of_moment(moment_of_micros(micros[i] + time_zone_offset(zone, micros[i])), part);
}

/* The usual parts of timestamps get loops of their own. */
static volley_status common_part(void *out, func_call *call, volley_error *err) {
    const int64_t *micros = moment_tame_values(call->args, call->count);
    const time_zone *zone = moment_zone_of(call->args->type.id);
#define SPECIALISE(part)                                                                           \
    case part: parts_of_timestamps(out, micros, call->count, zone, part); return VOLLEY_OK
    switch (micros ? call->node->function->variant : PART_COUNT) {
        SPECIALISE(PART_YEAR);
        SPECIALISE(PART_MONTH);
        SPECIALISE(PART_DAY);
        SPECIALISE(PART_DAY_OF_WEEK);
        SPECIALISE(PART_HOUR);
        SPECIALISE(PART_MINUTE);
    default: return fixed_part(out, call, err);
    }
#undef SPECIALISE
}

static volley_status year(void *out, func_call *call, volley_error *err) {
    const vector *arg = &call->args[0];
    if (arg->type.id == TYPE_DATE && DISPATCH(years_of_dates)(out, arg->values, call->count))
        return VOLLEY_OK;
    return common_part(out, call, err);
}

/* The variant is the calendar_part. */
ROW_KERNEL(fixed_real_part, double) {
    if (!real_part_of_arg(row, 0, (calendar_part)row->variant, out)) RETURN_NULL();
    return VOLLEY_OK;
}

ROW_KERNEL(nanosecond, int64_t) {
    if (!part_of_arg(row, 0, PART_MICROSECOND, out)) RETURN_NULL();
    *out = *out * NANOS_PER_MICRO + (is_interval_arg(row, 0) ? 0 : moment_arg(row, 0).nanos);
    return VOLLEY_OK;
}

/* The variant is the nanoseconds in one tick. A timestamp rounds, and the other types truncate. */
ROW_KERNEL(epoch_ticks, int64_t) {
    int64_t tick_micros = MAX(row->variant / NANOS_PER_MICRO, 1), nanos = 0;
    int128 micros;
    if (is_interval_arg(row, 0)) {
        micros = interval_length_micros(ARG(interval, 0)) - ARG(interval, 0).micros % tick_micros;
    } else {
        moment when = moment_utc_arg(row, 0);
        if (when.infinity) RETURN_NULL();
        micros = moment_reading(when);
        nanos = when.nanos;
        if (!is_time(row->call->args[0].type.id))
            micros += (micros < 0 ? -tick_micros : tick_micros) / 2;
    }
    int128 ticks = row->variant == 1 ? micros * NANOS_PER_MICRO + nanos : micros / tick_micros;
    return __builtin_add_overflow(ticks, 0, out) ? OVERFLOW_IN_ROW() : VOLLEY_OK;
}

ROW_KERNEL(varying_part, double) {
    calendar_part part;
    TRY(moment_find_part(TEXT_ARG(0), &part, err));
    TRY(check_part(row->call->args[1].type, part, VOLLEY_BAD_VALUE, err));
    if (!real_part_of_arg(row, 1, part, out)) RETURN_NULL();
    return VOLLEY_OK;
}

/* The last argument is a date, time, timestamp or interval. */
static volley_status bind_temporal(func_binding *call, volley_error *err) {
    const expr **arg = &call->args[call->count - 1];
    type_id id = (*arg)->type.id;
    if (id >= TYPE_DATE && id <= TYPE_INTERVAL) return VOLLEY_OK;
    if (id == TYPE_NULL)
        return expr_bind_cast(call->owner, *arg, type_of(TYPE_TIMESTAMP), false, arg, err);
    error_format(err, VOLLEY_INVALID, "%s() does not take an argument of type %s",
                 call->function->name, type_name((*arg)->type).text);
    return error_hint(err, "Cast it to DATE, TIME, TIMESTAMP or INTERVAL.");
}

static volley_status bind_fixed_part(func_binding *call, volley_error *err) {
    TRY(bind_temporal(call, err));
    return check_part(call->args[0]->type, (calendar_part)call->function->variant, VOLLEY_INVALID,
                      err);
}

/* Each part's name is that of a function. */
static volley_status bind_date_part(func_binding *call, volley_error *err) {
    TRY(bind_temporal(call, err));
    const expr *name = call->args[0];
    if (name->kind != EXPR_CONSTANT || name->constant.is_null) return VOLLEY_OK;
    calendar_part part;
    TRY(moment_find_part(&name->constant.as.string, &part, err));
    return expr_bind_call(call->owner, calendar_part_name(part), &call->args[1], 1,
                          &call->replacement, err);
}

/* A list of parts gives a struct with a field for each. */
static volley_status bind_date_parts(func_binding *call, volley_error *err) {
    const expr *list = call->args[0], *when = call->args[1];
    bool is_known = list->kind == EXPR_CONSTANT && !list->constant.is_null &&
                    type_element(list->type).id == TYPE_VARCHAR;
    nested_items items = is_known ? nested_open(&list->constant.as.string) : (nested_items){0};
    if (!items.count || items.validity || when->is_volatile)
        return error_set(
            err, VOLLEY_INVALID,
            "date_part takes a constant list of names, and a value that is not random");
    const char **names = ALLOC(call->owner, const char *, items.count);
    const expr **parts = ALLOC(call->owner, const expr *, items.count), *whole;
    for (uint32_t i = 0; i < items.count; i++) {
        value name = nested_value(&items, i, type_of(TYPE_VARCHAR));
        names[i] =
            NEED(arena_copy_text(call->owner, string_data(&name.as.string), name.as.string.length));
        const expr *args[] = {NEED(expr_constant(call->owner, name)), when};
        TRY(expr_bind_call(call->owner, "date_part", args, 2, &parts[i], err));
    }
    TRY(expr_bind_struct(call->owner, names, parts, items.count, &whole, err));
    const expr *branches[] = {NEED(expr_is_null(call->owner, when)),
                              NEED(expr_constant(call->owner, value_null(whole->type))), whole};
    call->replacement = NEED(expr_make(call->owner, EXPR_CASE, branches, COUNT_OF(branches)));
    return VOLLEY_OK;
}

static int64_t first_of_year(int32_t year) {
    return calendar_join((civil_date){year, 1, 1});
}

/* Returns false if nothing can be truncated to the part. */
static ALWAYS_INLINE bool truncate_moment(moment *when, calendar_part part) {
    if (part == PART_EPOCH) part = PART_SECOND;
    interval unit = calendar_part_length(part);
    when->micros = unit.micros ? when->micros - when->micros % unit.micros : 0;
    when->nanos = 0;
    if (unit.months) {
        civil_date date = calendar_split(when->days);
        if (unit.months > 12) date.year -= date.year % (unit.months / 12);
        date.month -= (date.month - 1) % unit.months;
        date.day = 1;
        when->days = calendar_join(date);
    } else if (part == PART_WEEK || part == PART_YEAR_WEEK || part == PART_ISO_YEAR) {
        /* The first ISO week is the one with 4 January. */
        if (part == PART_ISO_YEAR)
            when->days = first_of_year(calendar_iso_week(when->days).year) + 3;
        when->days -= calendar_weekday(when->days);
    }
    return part < PART_ERA;
}

/* Finds the instant of a truncated moment. An hour that comes twice stays two hours. */
static ALWAYS_INLINE moment place_truncated(moment when, calendar_part part,
                                            const time_zone *zone) {
    bool keeps_offset = (is_clock_part(part) || part == PART_EPOCH) &&
                        moment_seen_in(when, zone).offset == when.offset;
    return keeps_offset ? when : moment_placed_in(when, zone);
}

ROW_KERNEL(truncate_timestamp, int64_t) {
    calendar_part part;
    TRY(moment_part_arg(row, &part, err));
    moment when = moment_arg(row, 1);
    if (!truncate_moment(&when, part)) return REFUSE_ROW("unsuitable part");
    if (type_is_zoned(row->call->node->type.id))
        when = place_truncated(when, part, time_zone_in_use);
    return moment_return(out, when, row, err);
}

/* Units of one length start at even steps from the first row's, unless the clocks change. */
static volley_status truncate_timestamps(void *out, func_call *call, volley_error *err) {
    int64_t length = moment_part_micros(call);
    const int64_t *micros = length && !moment_zone_of(call->node->type.id)->rules
                                ? moment_tame_values(&call->args[1], call->count)
                                : NULL;
    if (!micros) return truncate_timestamp(out, call, err);
    TRY(moment_run_first_row(truncate_timestamp, out, call, err));
    moment_round_down(out, micros, call->count, *(int64_t *)out, length);
    return VOLLEY_OK;
}

ROW_KERNEL(truncate_interval, interval) {
    calendar_part part;
    TRY(moment_part_arg(row, &part, err));
    if (part >= PART_ERA) return REFUSE_ROW("unsuitable part");
    interval unit = calendar_part_unit(part);
    *out = ARG(interval, 1);
    out->micros = unit.micros ? out->micros - out->micros % unit.micros : 0;
    if (unit.days) out->days -= out->days % unit.days;
    if (unit.months) *out = (interval){.months = out->months - out->months % unit.months};
    return VOLLEY_OK;
}

/* Numbers the units consecutively, so that a difference counts the boundaries between two moments.
 */
static ALWAYS_INLINE int128 unit_number(moment when, calendar_part part, interval unit) {
    if (part == PART_ISO_YEAR) return calendar_iso_week(when.days).year;
    if (unit.micros)
        return (int128)when.days * (MICROS_PER_DAY / unit.micros) + when.micros / unit.micros;
    if (unit.days) return when.days;
    if (unit.months >= 12) return calendar_split(when.days).year / (unit.months / 12);
    return calendar_floor(moment_month_number(when), unit.months);
}

ROW_KERNEL(difference, int64_t) {
    calendar_part part;
    TRY(moment_part_arg(row, &part, err));
    TRY(check_part(row->call->args[1].type, part, VOLLEY_BAD_VALUE, err));
    if (part >= PART_ERA) return REFUSE_ROW("unsuitable part");
    moment start = moment_arg(row, 1), end = moment_arg(row, 2);
    if (start.infinity || end.infinity) RETURN_NULL();
    interval unit = calendar_part_unit(part);
    if (unit.micros &&
        start.offset != end.offset) { /* Count the hours that passed, not those shown. */
        truncate_moment(&start, part);
        truncate_moment(&end, part);
        int128 passed = moment_instant(place_truncated(end, part, time_zone_in_use)) -
                        moment_instant(place_truncated(start, part, time_zone_in_use));
        return __builtin_add_overflow(passed / unit.micros, 0, out) ? OVERFLOW_IN_ROW() : VOLLEY_OK;
    }
    if (__builtin_sub_overflow(unit_number(end, part, unit), unit_number(start, part, unit), out))
        return OVERFLOW_IN_ROW();
    if (unit.days > 1) *out /= unit.days; /* Weeks are whole ones, wherever they start. */
    return VOLLEY_OK;
}

ROW_KERNEL(last_day, int32_t) {
    moment when = moment_arg(row, 0);
    if (when.infinity) RETURN_NULL();
    civil_date date = calendar_split(when.days);
    int64_t days = when.days - date.day + calendar_month_length(date.year, date.month);
    *out = (int32_t)days;
    return date_is_finite(days) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

static volley_status bind_days_in_month(func_binding *call, volley_error *err) {
    const expr *last;
    TRY(expr_bind_call(call->owner, "last_day", call->args, 1, &last, err));
    return expr_bind_call(call->owner, "day", &last, 1, &call->replacement, err);
}

#define SAMPLE "TIMESTAMP '2024-02-29 13:45:06.5'"
#define PART_WITH(function, part_name, part, text, sample_result)                                  \
    .name = (part_name), .params = {PARAM_ANY}, .result = TYPE_BIGINT, .flags = FUNC_STRICT,       \
    .variant = (part), .bind = bind_fixed_part, .kernel = (function), .doc = (text),               \
    .example = {part_name "(" SAMPLE ")", sample_result}
#define PART(...) PART_WITH(common_part, __VA_ARGS__)
#define REAL_PART(part_name, part)                                                                 \
    .name = (part_name), .params = {PARAM_ANY}, .result = TYPE_DOUBLE, .flags = FUNC_STRICT,       \
    .variant = (part), .bind = bind_fixed_part, .kernel = fixed_real_part
#define EPOCH_IN(function_name, tick_nanos, type)                                                  \
    .name = (function_name), .params = {type}, .result = TYPE_BIGINT, .flags = ROW_PARTIAL,        \
    .variant = (tick_nanos), .kernel = epoch_ticks
#define EPOCH_ROWS(function_name, tick_nanos, units, sample_result)                                \
    {EPOCH_IN(function_name, tick_nanos, TYPE_TIMESTAMP),                                          \
     .doc = "The " units " since 1970, since midnight or in an interval.",                         \
     .example = {function_name "(TIMESTAMP '1970-01-01 00:00:01.5')", sample_result}},             \
        {EPOCH_IN(function_name, tick_nanos, TYPE_DATE)},                                          \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIMESTAMP_NS)},                                  \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIMESTAMPTZ)},                                   \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIMESTAMPTZ_NS)},                                \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIMETZ)},                                        \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIME_NS)},                                       \
        {EPOCH_IN(function_name, tick_nanos, TYPE_TIME)}, {                                        \
        EPOCH_IN(function_name, tick_nanos, TYPE_INTERVAL)                                         \
    }
#define TRUNCATE(function, result_type, type)                                                      \
    .name = "date_trunc", .aliases = {"datetrunc"}, .params = {TYPE_VARCHAR, type},                \
    .result = (result_type), .flags = ROW_PARTIAL | FUNC_READS_NANOS,                              \
    .prepare = moment_prepare_part, .kernel = function
#define DIFFERENCE(type)                                                                           \
    .name = "date_diff", .aliases = {"datediff"}, .params = {TYPE_VARCHAR, type, type},            \
    .result = TYPE_BIGINT, .flags = ROW_PARTIAL | FUNC_READS_NANOS,                                \
    .prepare = moment_prepare_part, .kernel = difference
#define LAST_DAY(type)                                                                             \
    .name = "last_day", .params = {type}, .result = TYPE_DATE,                                     \
    .flags = ROW_PARTIAL | FUNC_READS_NANOS, .kernel = last_day

const func_def date_part_functions[] = {
    {.name = "date_part",
     .aliases = {"datepart"},
     .params = {TYPE_VARCHAR, PARAM_ANY},
     .result = TYPE_DOUBLE,
     .flags = ROW_PARTIAL,
     .bind = bind_date_part,
     .kernel = varying_part,
     .doc = "A part of a date, time, timestamp or interval, also written `EXTRACT(part FROM x)`. "
            "The parts are the functions from `millennium` to `epoch`, and a constant part has "
            "that function's type. An infinity has no parts, and gives NULL.",
     .example = {"date_part('month', DATE '2024-02-29')", "2"}},
    {.name = "date_part",
     .aliases = {"datepart"},
     .params = {TYPE_LIST, PARAM_ANY},
     .result = TYPE_STRUCT,
     .bind = bind_date_parts,
     .doc = "Several parts, as a struct.",
     .example = {"date_part(['year', 'day'], DATE '2024-02-29')", "{'year': 2024, 'day': 29}"}},
    {PART("millennium", PART_MILLENNIUM, "The millennium; the third began in 2001.", "3")},
    {PART("century", PART_CENTURY, "The century; the 21st began in 2001.", "21")},
    {PART("decade", PART_DECADE, "The year divided by 10.", "202")},
    {PART_WITH(year, "year", PART_YEAR, "The year. 1 BC is year 0.", "2024")},
    {PART("quarter", PART_QUARTER, "The quarter, from 1 to 4.", "1")},
    {PART("month", PART_MONTH, "The month, from 1 to 12.", "2")},
    {PART("week", PART_WEEK, "The ISO week, from 1 to 53.", "9"), .aliases = {"weekofyear"}},
    {PART("day", PART_DAY, "The day of the month.", "29"), .aliases = {"dayofmonth"}},
    {PART("hour", PART_HOUR, "The hour.", "13")},
    {PART("minute", PART_MINUTE, "The minute.", "45")},
    {PART("second", PART_SECOND, "The whole seconds within the minute.", "6")},
    {PART("millisecond", PART_MILLISECOND, "The milliseconds within the minute.", "6500")},
    {PART("microsecond", PART_MICROSECOND, "The microseconds within the minute.", "6500000")},
    {PART("dayofweek", PART_DAY_OF_WEEK, "From 0 for Sunday to 6 for Saturday.", "4"),
     .aliases = {"weekday"}},
    {PART("isodow", PART_ISO_DAY_OF_WEEK, "From 1 for Monday to 7 for Sunday.", "4")},
    {PART("dayofyear", PART_DAY_OF_YEAR, "From 1 to 366.", "60")},
    {PART("isoyear", PART_ISO_YEAR, "The year that the ISO week belongs to.", "2024")},
    {PART("yearweek", PART_YEAR_WEEK, "The ISO year times 100, plus the ISO week.", "202409")},
    {PART("era", PART_ERA, "1 for AD and 0 for BC.", "1")},
    {PART("timezone", PART_TIMEZONE, "The offset from UTC, in seconds.", "0")},
    {PART("timezone_hour", PART_TIMEZONE_HOUR, "The hours of the offset from UTC.", "0")},
    {PART("timezone_minute", PART_TIMEZONE_MINUTE, "The minutes of the offset from UTC.", "0")},
    {REAL_PART("julian", PART_JULIAN),
     .doc = "The Julian day, with the time since midnight as its fraction.",
     .example = {"julian(TIMESTAMP '2000-01-01 06:00:00')", "2451545.25"}},
    {REAL_PART("epoch", PART_EPOCH),
     .doc = "The seconds since 1970, since midnight or in an interval.",
     .example = {"epoch(DATE '1970-01-02')", "86400.0"}},
    {PART_WITH(nanosecond, "nanosecond", PART_MICROSECOND, "The nanoseconds within the minute.",
               "6500000000")},
    EPOCH_ROWS("epoch_ms", 1000000, "milliseconds", "1500"),
    EPOCH_ROWS("epoch_us", 1000, "microseconds", "1500000"),
    EPOCH_ROWS("epoch_ns", 1, "nanoseconds", "1500000000"),
    {TRUNCATE(truncate_timestamps, TYPE_TIMESTAMP, TYPE_TIMESTAMP),
     .doc = "Clears everything smaller than the part. A week starts on Monday.",
     .example = {"date_trunc('month', " SAMPLE ")", "2024-02-01 00:00:00"}},
    {TRUNCATE(truncate_timestamps, TYPE_TIMESTAMP, TYPE_DATE)},
    {TRUNCATE(truncate_timestamps, TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ)},
    {TRUNCATE(truncate_interval, TYPE_INTERVAL, TYPE_INTERVAL)},
    {DIFFERENCE(TYPE_TIMESTAMP),
     .doc = "How many boundaries of the part lie between a start and an end. For weeks, how many "
            "whole ones.",
     .example = {"date_diff('month', DATE '2024-01-31', DATE '2024-02-01')", "1"}},
    {DIFFERENCE(TYPE_DATE)},
    {DIFFERENCE(TYPE_TIMESTAMPTZ)},
    {DIFFERENCE(TYPE_TIME)},
    {DIFFERENCE(TYPE_TIME_NS)},
    {LAST_DAY(TYPE_DATE), .doc = "The last day of the month.",
     .example = {"last_day(DATE '2024-02-10')", "2024-02-29"}},
    {LAST_DAY(TYPE_TIMESTAMP)},
    {LAST_DAY(TYPE_TIMESTAMPTZ)},
    {.name = "days_in_month",
     .params = {PARAM_ANY},
     .result = TYPE_BIGINT,
     .bind = bind_days_in_month,
     .doc = "The length of the month.",
     .example = {"days_in_month(DATE '2024-02-10')", "29"}},
    {0},
};
