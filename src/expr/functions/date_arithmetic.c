/* The operators on dates, times and intervals, and the functions that make such values. */
#include "expr/bind.h"
#include "expr/functions/moment_shift.h"
#include <math.h>

/* The variant of an addition is the sign of its second operand. */

ROW_KERNEL(date_plus_days, int32_t) {
    moment when = moment_arg(row, 0);
    if (!when.infinity) when.days += (int64_t)row->variant * ARG(int32_t, 1);
    *out = (int32_t)when.days;
    return when.infinity || date_is_finite(when.days) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

ROW_FORMULA(date_minus_date, int64_t, (int64_t)ARG(int32_t, 0) - ARG(int32_t, 1))

ROW_KERNEL(date_plus_time, int64_t) {
    moment when = moment_arg(row, 0);
    moment clock = moment_arg(row, 1);
    when.micros = clock.micros;
    when.nanos = clock.nanos;
    when.offset = clock.offset;
    return moment_return(out, when, row, err);
}

ROW_KERNEL(moment_plus_interval, int64_t) {
    moment when = moment_shift(moment_utc_arg(row, 0), ARG(interval, 1), row->variant);
    return moment_return(out, when, row, err);
}

ROW_KERNEL(instant_plus_interval, int64_t) {
    moment when =
        moment_shift_in(time_zone_in_use, moment_arg(row, 0), ARG(interval, 1), row->variant);
    return moment_return(out, when, row, err);
}

ROW_KERNEL(time_plus_interval, int64_t) {
    moment clock = moment_arg(row, 0);
    clock.micros += row->variant * (ARG(interval, 1).micros % MICROS_PER_DAY);
    clock.micros = calendar_remainder(clock.micros, MICROS_PER_DAY);
    if (row->call->node->type.id == TYPE_TIMETZ)
        return moment_return_zoned_time(out, clock, row, err);
    return moment_return(out, clock, row, err);
}

ROW_KERNEL(timestamp_minus_timestamp, interval) {
    int64_t later = ARG(int64_t, 0), earlier = ARG(int64_t, 1), micros;
    if (!timestamp_is_finite(later) || !timestamp_is_finite(earlier))
        return REFUSE_ROW("infinite timestamp");
    if (__builtin_sub_overflow(later, earlier, &micros)) return OVERFLOW_IN_ROW();
    *out =
        (interval){.days = (int32_t)(micros / MICROS_PER_DAY), .micros = micros % MICROS_PER_DAY};
    const time_zone *zone = moment_zone_of(row->call->args->type.id);
    if (!zone->rules) return VOLLEY_OK;
    /* Days are the calendar's, so some have 23 or 25 hours. */
    moment start = moment_arg(row, micros >= 0), end = moment_arg(row, micros < 0);
    int64_t sign = micros < 0 ? -1 : 1, days = moment_whole_days(zone, start, end);
    out->days = (int32_t)(sign * days);
    out->micros =
        sign * (int64_t)(moment_instant(end) - moment_instant(moment_add_days(zone, start, days)));
    return VOLLEY_OK;
}

/* Stores base + factor * step. */
static ALWAYS_INLINE volley_status return_steps(interval *out, interval base, int128 factor,
                                                interval step, const func_row *row,
                                                volley_error *err) {
    bool overflows = __builtin_add_overflow(base.months, factor * step.months, &out->months) ||
                     __builtin_add_overflow(base.days, factor * step.days, &out->days) ||
                     __builtin_add_overflow(base.micros, factor * step.micros, &out->micros);
    return overflows ? OVERFLOW_IN_ROW() : VOLLEY_OK;
}

ROW_KERNEL(interval_plus_interval, interval) {
    return return_steps(out, ARG(interval, 0), row->variant, ARG(interval, 1), row, err);
}

ROW_KERNEL(interval_negate, interval) {
    return return_steps(out, (interval){0}, -1, ARG(interval, 0), row, err);
}

ROW_KERNEL(interval_times_integer, interval) {
    return return_steps(out, (interval){0}, ARG(int64_t, 1), ARG(interval, 0), row, err);
}

/* The variant is a calendar_part. */
ROW_KERNEL(interval_of_units, interval) {
    return return_steps(out, (interval){0}, ARG(int64_t, 0),
                        calendar_part_length((calendar_part)row->variant), row, err);
}

/* Truncates. Returns false for NaN and for what does not fit. */
static bool double_to_i64(double number, int64_t *out) {
    if (!(number >= -0x1p63 && number < 0x1p63)) return false;
    *out = (int64_t)number;
    return true;
}

/* The variant is the microseconds in one unit. */
ROW_KERNEL(interval_of_fraction, interval) {
    *out = (interval){0};
    return double_to_i64(round(ARG(double, 0) * row->variant), &out->micros) ? VOLLEY_OK
                                                                             : OVERFLOW_IN_ROW();
}

static double round_to_millionths(double number) {
    return rint(number * 1e6) / 1e6;
}

/* A fraction of a month becomes days, and a fraction of a day becomes time. Both are rounded on the
 * way, or a third of a month would fall just short of ten days. The variant is whether to divide.
 */
ROW_KERNEL(interval_scale, interval) {
    const double day_seconds = 86400;
    interval span = ARG(interval, 0);
    double factor = ARG(double, 1);
    if (row->variant && factor == 0) return REFUSE_ROW("division by zero");
    if (row->variant) factor = 1 / factor;
    double months = trunc(span.months * factor), days = trunc(span.days * factor);
    double month_days =
        round_to_millionths(fma(span.months, factor, -months) * DAYS_PER_INTERVAL_MONTH);
    double seconds = round_to_millionths(
        (fma(span.days, factor, -days) + month_days - trunc(month_days)) * day_seconds);
    double carried_days = trunc(seconds / day_seconds);
    seconds -= carried_days * day_seconds;
    days += trunc(month_days) + carried_days;
    if (!(months >= INT32_MIN && months <= INT32_MAX && days >= INT32_MIN && days <= INT32_MAX))
        return OVERFLOW_IN_ROW();
    *out = (interval){.months = (int32_t)months, .days = (int32_t)days};
    return double_to_i64(rint(fma((double)span.micros, factor, seconds * 1e6)), &out->micros)
               ? VOLLEY_OK
               : OVERFLOW_IN_ROW();
}

/* Time carries into days and days into months, so that only the months are negative. */
ROW_KERNEL(normalize_interval, interval) {
    interval span = ARG(interval, 0);
    int64_t days = span.days + calendar_floor(span.micros, MICROS_PER_DAY);
    out->micros = calendar_remainder(span.micros, MICROS_PER_DAY);
    out->days = (int32_t)calendar_remainder(days, DAYS_PER_INTERVAL_MONTH);
    return __builtin_add_overflow(span.months, calendar_floor(days, DAYS_PER_INTERVAL_MONTH),
                                  &out->months)
               ? OVERFLOW_IN_ROW()
               : VOLLEY_OK;
}

static volley_status bind_date_add(func_binding *call, volley_error *err) {
    return expr_bind_call(call->owner, "+", call->args, 2, &call->replacement, err);
}

static volley_status bind_swapped(func_binding *call, volley_error *err) {
    const expr *args[] = {call->args[1], call->args[0]};
    return expr_bind_call(call->owner, call->function->name, args, 2, &call->replacement, err);
}

/* From the first three arguments. */
static ALWAYS_INLINE bool days_of_fields(const func_row *row, int64_t *days) {
    civil_date date;
    if (__builtin_add_overflow(ARG(int64_t, 0), 0, &date.year) ||
        __builtin_add_overflow(ARG(int64_t, 1), 0, &date.month) ||
        __builtin_add_overflow(ARG(int64_t, 2), 0, &date.day) || !calendar_is_valid(date))
        return false;
    *days = calendar_join(date);
    return date_is_finite(*days);
}

/* From three arguments. A leap second runs on into the next minute. */
static ALWAYS_INLINE bool micros_of_fields(const func_row *row, size_t first, int64_t *micros) {
    int64_t hours = ARG(int64_t, first), minutes = ARG(int64_t, first + 1);
    double seconds = ARG(double, first + 2);
    if (hours < 0 || hours > 24 || minutes < 0 || minutes >= 60 || !(seconds >= 0 && seconds < 61))
        return false;
    *micros = hours * MICROS_PER_HOUR + minutes * MICROS_PER_MINUTE +
              (int64_t)seconds * MICROS_PER_SECOND + llround((seconds - trunc(seconds)) * 1e6);
    return *micros <= MICROS_PER_DAY;
}

ROW_KERNEL(make_date, int32_t) {
    int64_t days;
    if (!days_of_fields(row, &days)) return REFUSE_ROW("no such date");
    *out = (int32_t)days;
    return VOLLEY_OK;
}

ROW_KERNEL(date_of_days, int32_t) {
    *out = ARG(int32_t, 0);
    return date_is_finite(*out) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

ROW_KERNEL(make_time, int64_t) {
    return micros_of_fields(row, 0, out) ? VOLLEY_OK : REFUSE_ROW("no such time");
}

ROW_KERNEL(make_timestamp, int64_t) {
    moment when = {0};
    if (!days_of_fields(row, &when.days)) return REFUSE_ROW("no such date");
    if (!micros_of_fields(row, 3, &when.micros)) return REFUSE_ROW("no such time");
    const time_zone *zone = moment_zone_of(row->call->node->type.id);
    if (row->call->arg_count > 6) TRY(moment_zone_arg(row, 6, &zone, err));
    return moment_return(out, moment_placed_in(when, zone), row, err);
}

/* The variant is how many of the result's ticks make one of the argument's. */
ROW_KERNEL(timestamp_of_ticks, int64_t) {
    bool overflows = __builtin_mul_overflow(ARG(int64_t, 0), row->variant, out);
    return overflows || !timestamp_is_finite(*out) ? OVERFLOW_IN_ROW() : VOLLEY_OK;
}

ROW_KERNEL(timestamp_of_seconds, int64_t) {
    return double_to_i64(rint(ARG(double, 0) * 1e6), out) && timestamp_is_finite(*out)
               ? VOLLEY_OK
               : OVERFLOW_IN_ROW();
}

#define SWAPPED(operator_name, result_type, ...)                                                   \
    {                                                                                              \
        .name = (operator_name), .params = {__VA_ARGS__}, .result = (result_type),                 \
        .flags = FUNC_STRICT, .bind = bind_swapped                                                 \
    }
/* a + b, b + a and a - b. */
#define SHIFT(result_type, function, a, b)                                                         \
    {CHECKED("+", result_type, function, 1, a, b)}, SWAPPED("+", result_type, b, a), {             \
        CHECKED("-", result_type, function, -1, a, b)                                              \
    }
#define TO_UNITS(units, part, amount, text)                                                        \
    {                                                                                              \
        CHECKED("to_" units, TYPE_INTERVAL, interval_of_units, part, TYPE_BIGINT),                 \
            .doc = "An interval of so many " units ".", .example = {                               \
                "to_" units "(" amount ")",                                                        \
                text                                                                               \
            }                                                                                      \
    }

const func_def datetime_functions[] = {
    SHIFT(TYPE_DATE, date_plus_days, TYPE_DATE, TYPE_INTEGER),
    SHIFT(TYPE_TIMESTAMP, moment_plus_interval, TYPE_TIMESTAMP, TYPE_INTERVAL),
    SHIFT(TYPE_TIMESTAMP, moment_plus_interval, TYPE_DATE, TYPE_INTERVAL),
    SHIFT(TYPE_TIMESTAMP_NS, moment_plus_interval, TYPE_TIMESTAMP_NS, TYPE_INTERVAL),
    SHIFT(TYPE_TIMESTAMPTZ, instant_plus_interval, TYPE_TIMESTAMPTZ, TYPE_INTERVAL),
    SHIFT(TYPE_TIMESTAMPTZ_NS, instant_plus_interval, TYPE_TIMESTAMPTZ_NS, TYPE_INTERVAL),
    SHIFT(TYPE_TIME, time_plus_interval, TYPE_TIME, TYPE_INTERVAL),
    {CHECKED("+", TYPE_TIMESTAMP, date_plus_time, 0, TYPE_DATE, TYPE_TIME),
     .doc = "Moves a date by days, a time of day or an interval, and a time or timestamp by an "
            "interval. A day that the new month lacks becomes its last.",
     .example = {"DATE '2024-01-31' + INTERVAL 1 MONTH", "2024-02-29 00:00:00"}},
    SWAPPED("+", TYPE_TIMESTAMP, TYPE_TIME, TYPE_DATE),
    SHIFT(TYPE_TIME_NS, time_plus_interval, TYPE_TIME_NS, TYPE_INTERVAL),
    {CHECKED("+", TYPE_TIMESTAMP_NS, date_plus_time, 0, TYPE_DATE, TYPE_TIME_NS)},
    SWAPPED("+", TYPE_TIMESTAMP_NS, TYPE_TIME_NS, TYPE_DATE),
    SHIFT(TYPE_TIMETZ, time_plus_interval, TYPE_TIMETZ, TYPE_INTERVAL),
    {CHECKED("+", TYPE_TIMESTAMPTZ, date_plus_time, 0, TYPE_DATE, TYPE_TIMETZ)},
    SWAPPED("+", TYPE_TIMESTAMPTZ, TYPE_TIMETZ, TYPE_DATE),
    {CHECKED("+", TYPE_INTERVAL, interval_plus_interval, 1, TYPE_INTERVAL, TYPE_INTERVAL)},
    {.name = "-",
     .params = {TYPE_DATE, TYPE_DATE},
     .result = TYPE_BIGINT,
     .flags = ROW_TOTAL,
     .kernel = date_minus_date,
     .doc = "Moves backwards as `+` moves forwards. Two dates differ by a number of days, and two "
            "timestamps by an interval.",
     .example = {"DATE '2024-03-01' - DATE '2024-02-01'", "29"}},
    {CHECKED("-", TYPE_INTERVAL, timestamp_minus_timestamp, 0, TYPE_TIMESTAMP, TYPE_TIMESTAMP)},
    {CHECKED("-", TYPE_INTERVAL, timestamp_minus_timestamp, 0, TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ)},
    {CHECKED("-", TYPE_INTERVAL, interval_plus_interval, -1, TYPE_INTERVAL, TYPE_INTERVAL)},
    {CHECKED("-", TYPE_INTERVAL, interval_negate, 0, TYPE_INTERVAL)},
    {CHECKED("*", TYPE_INTERVAL, interval_times_integer, 0, TYPE_INTERVAL, TYPE_BIGINT),
     .doc = "Scales an interval. Fractions of months and days pass down, at 30 days to a month.",
     .example = {"INTERVAL 1 MONTH * 1.5", "1 month 15 days"}},
    {CHECKED("*", TYPE_INTERVAL, interval_scale, false, TYPE_INTERVAL, TYPE_DOUBLE)},
    SWAPPED("*", TYPE_INTERVAL, TYPE_BIGINT, TYPE_INTERVAL),
    SWAPPED("*", TYPE_INTERVAL, TYPE_DOUBLE, TYPE_INTERVAL),
    {CHECKED("/", TYPE_INTERVAL, interval_scale, true, TYPE_INTERVAL, TYPE_DOUBLE),
     .doc = "Divides an interval.", .example = {"INTERVAL 1 DAY / 4", "06:00:00"}},
    {.name = "date_add",
     .params = {PARAM_ANY, PARAM_ANY},
     .result = PARAM_ANY,
     .bind = bind_date_add,
     .doc = "The same as `+`.",
     .example = {"date_add(DATE '2024-02-28', INTERVAL 2 DAY)", "2024-03-01 00:00:00"}},
    {CHECKED("normalized_interval", TYPE_INTERVAL, normalize_interval, 0, TYPE_INTERVAL),
     .doc = "Carries 24 hours into a day, and 30 days into a month.",
     .example = {"normalized_interval(INTERVAL '45 days 50 hours')", "1 month 17 days 02:00:00"}},
    {CHECKED("make_date", TYPE_DATE, make_date, 0, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT),
     .doc = "A date from its year, month and day, or from days since 1970.",
     .example = {"make_date(2024, 2, 29)", "2024-02-29"}},
    {CHECKED("make_date", TYPE_DATE, date_of_days, 0, TYPE_INTEGER)},
    {CHECKED("make_time", TYPE_TIME, make_time, 0, TYPE_BIGINT, TYPE_BIGINT, TYPE_DOUBLE),
     .doc = "A time from its hour, minute and seconds.",
     .example = {"make_time(9, 30, 1.5)", "09:30:01.5"}},
    {CHECKED("make_timestamp", TYPE_TIMESTAMP, make_timestamp, 0, TYPE_BIGINT, TYPE_BIGINT,
             TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_DOUBLE),
     .doc = "A timestamp from its six fields, or from microseconds since 1970.",
     .example = {"make_timestamp(2024, 2, 29, 9, 30, 0)", "2024-02-29 09:30:00"}},
    {CHECKED("make_timestamp", TYPE_TIMESTAMP, timestamp_of_ticks, 1, TYPE_BIGINT)},
    {CHECKED("make_timestamp_ms", TYPE_TIMESTAMP, timestamp_of_ticks, 1000, TYPE_BIGINT),
     .doc = "A timestamp from milliseconds since 1970.",
     .example = {"make_timestamp_ms(1500)", "1970-01-01 00:00:01.5"}},
    {CHECKED("make_timestamp_ns", TYPE_TIMESTAMP_NS, timestamp_of_ticks, 1, TYPE_BIGINT),
     .doc = "A timestamp from nanoseconds since 1970.",
     .example = {"make_timestamp_ns(1)", "1970-01-01 00:00:00.000000001"}},
    {CHECKED("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp, 0, TYPE_BIGINT, TYPE_BIGINT,
             TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_DOUBLE),
     .doc = "An instant from its six fields and perhaps a zone, or from microseconds since 1970.",
     .example = {"make_timestamptz(2024, 2, 29, 9, 30, 0, 'Asia/Tokyo')",
                 "2024-02-29 00:30:00+00"}},
    {CHECKED("make_timestamptz", TYPE_TIMESTAMPTZ, make_timestamp, 0, TYPE_BIGINT, TYPE_BIGINT,
             TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_DOUBLE, TYPE_VARCHAR),
     .prepare = moment_prepare_zone},
    {CHECKED("make_timestamptz", TYPE_TIMESTAMPTZ, timestamp_of_ticks, 1, TYPE_BIGINT)},
    {CHECKED("epoch_ms", TYPE_TIMESTAMP, timestamp_of_ticks, 1000, TYPE_BIGINT),
     .doc = "A timestamp from milliseconds since 1970.",
     .example = {"epoch_ms(1500)", "1970-01-01 00:00:01.5"}},
    {CHECKED("to_timestamp", TYPE_TIMESTAMPTZ, timestamp_of_seconds, 0, TYPE_DOUBLE),
     .doc = "An instant from seconds since 1970.",
     .example = {"to_timestamp(86400)", "1970-01-02 00:00:00+00"}},
    TO_UNITS("millennia", PART_MILLENNIUM, "2", "2000 years"),
    TO_UNITS("centuries", PART_CENTURY, "2", "200 years"),
    TO_UNITS("decades", PART_DECADE, "2", "20 years"),
    TO_UNITS("years", PART_YEAR, "2", "2 years"),
    TO_UNITS("quarters", PART_QUARTER, "2", "6 months"),
    TO_UNITS("months", PART_MONTH, "14", "1 year 2 months"),
    TO_UNITS("weeks", PART_WEEK, "2", "14 days"),
    TO_UNITS("days", PART_DAY, "40", "40 days"),
    TO_UNITS("hours", PART_HOUR, "30", "30:00:00"),
    TO_UNITS("minutes", PART_MINUTE, "90", "01:30:00"),
    {CHECKED("to_seconds", TYPE_INTERVAL, interval_of_fraction, MICROS_PER_SECOND, TYPE_DOUBLE),
     .doc = "An interval of so many seconds.", .example = {"to_seconds(1.5)", "00:00:01.5"}},
    {CHECKED("to_milliseconds", TYPE_INTERVAL, interval_of_fraction, 1000, TYPE_DOUBLE),
     .doc = "An interval of so many milliseconds.",
     .example = {"to_milliseconds(250)", "00:00:00.25"}},
    TO_UNITS("microseconds", PART_MICROSECOND, "5", "00:00:00.000005"),
    {0},
};
