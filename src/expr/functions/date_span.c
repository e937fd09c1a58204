/* The time between two moments, in whole units or in calendar fields. */
#include "expr/functions/moment_shift.h"

/* Puts the earlier first, and returns -1 if that took a swap. */
static ALWAYS_INLINE int put_in_order(moment *start, moment *end) {
    if (moment_instant(*start) <= moment_instant(*end)) return 1;
    moment earlier = *end;
    *end = *start;
    *start = earlier;
    return -1;
}

ROW_KERNEL(whole_units, int64_t) {
    calendar_part part;
    TRY(moment_part_arg(row, &part, err));
    type_id id = row->call->args[1].type.id;
    interval unit = calendar_part_unit(part);
    if (part >= PART_ERA || (id == TYPE_TIME && !unit.micros)) return REFUSE_ROW("unsuitable part");
    moment start = moment_arg(row, 1), end = moment_arg(row, 2);
    if (start.infinity || end.infinity) RETURN_NULL();
    /* DuckDB counts back from a later instant, but forward to a later timestamp. */
    int sign = type_is_zoned(id) ? 1 : put_in_order(&start, &end);
    if (unit.months) {
        *out = moment_whole_months(moment_zone_of(id), start, end) / unit.months;
    } else if (unit.days && moment_zone_of(id)->rules) {
        *out = moment_whole_days(moment_zone_of(id), start, end) / unit.days;
    } else {
        int128 micros = moment_instant(end) - moment_instant(start);
        int64_t length = unit.days * MICROS_PER_DAY + unit.micros;
        int128 count =
            LIKELY(micros == (int64_t)micros) ? (int64_t)micros / length : micros / length;
        if (count > INT64_MAX || count < -INT64_MAX) return OVERFLOW_IN_ROW();
        *out = (int64_t)count;
    }
    *out *= sign;
    return VOLLEY_OK;
}

/* Units of one length, between plain timestamps, are a subtraction and a division. */
static volley_status count_whole_units(void *out, func_call *call, volley_error *err) {
    int64_t length = moment_part_micros(call);
    if (!length || (length >= MICROS_PER_DAY && moment_zone_of(call->args[1].type.id)->rules))
        return whole_units(out, call, err);
    const int64_t *starts = moment_tame_values(&call->args[1], call->count),
                  *ends = moment_tame_values(&call->args[2], call->count);
    if (!starts || !ends) return whole_units(out, call, err);
    for (size_t i = 0; i < call->count; i++) ((int64_t *)out)[i] = (ends[i] - starts[i]) / length;
    return VOLLEY_OK;
}

/* Subtracts field by field. A month that is borrowed has the length of the earlier moment's. */
ROW_KERNEL(age, interval) {
    moment end = moment_arg(row, 0), start = moment_arg(row, 1);
    if (start.infinity || end.infinity) RETURN_NULL();
    start.offset = end.offset = 0;
    int sign = put_in_order(&start, &end);
    civil_date from = calendar_split(start.days), to = calendar_split(end.days);
    interval span = {(int32_t)(moment_month_number(end) - moment_month_number(start)),
                     to.day - from.day, end.micros - start.micros};
    if (span.micros < 0) {
        span.micros += MICROS_PER_DAY;
        span.days--;
    }
    if (span.days < 0) {
        span.days += calendar_month_length(from.year, from.month);
        span.months--;
    }
    *out = (interval){sign * span.months, sign * span.days, sign * span.micros};
    return VOLLEY_OK;
}

#define WHOLE_UNITS(type)                                                                          \
    .name = "date_sub", .aliases = {"datesub"}, .params = {TYPE_VARCHAR, type, type},              \
    .result = TYPE_BIGINT, .flags = FUNC_STRICT | FUNC_CAN_FAIL, .prepare = moment_prepare_part,   \
    .kernel = count_whole_units
#define AGE(type)                                                                                  \
    .name = "age", .params = {type, type}, .result = TYPE_INTERVAL, .flags = ROW_TOTAL,            \
    .kernel = age

const func_def date_span_functions[] = {
    {WHOLE_UNITS(TYPE_TIMESTAMP), .doc = "How many whole parts fit between a start and an end.",
     .example = {"date_sub('month', DATE '2024-01-31', DATE '2024-03-30')", "1"}},
    {WHOLE_UNITS(TYPE_DATE)},
    {WHOLE_UNITS(TYPE_TIMESTAMPTZ)},
    {WHOLE_UNITS(TYPE_TIME)},
    {AGE(TYPE_TIMESTAMP),
     .doc = "The first timestamp minus the second, in years, months, days and time. `age(x)` is "
            "`age(current_date, x)`.",
     .example = {"age(TIMESTAMP '2024-03-01', TIMESTAMP '2022-12-25')", "1 year 2 months 7 days"}},
    {AGE(TYPE_TIMESTAMPTZ)},
    {0},
};
