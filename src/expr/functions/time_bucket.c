/* time_bucket: the start of the bucket, of any width, in which a moment lies. */
#include "expr/functions/moment_shift.h"

enum { FIRST_OF_2000 = 10957, FIRST_MONDAY_OF_2000 = 10959 };

static ALWAYS_INLINE moment default_origin(interval width) {
    return (moment){.days = width.months ? FIRST_OF_2000 : FIRST_MONDAY_OF_2000};
}

static ALWAYS_INLINE volley_status width_arg(const func_row *row, interval *out,
                                             volley_error *err) {
    *out = ARG(interval, 0);
    if (out->months && (out->days || out->micros))
        return REFUSE_ROW("a width that mixes months with days or time");
    int128 length = interval_length_micros(*out);
    if (length <= 0) return REFUSE_ROW("a width that is not positive");
    return out->months || length <= INT64_MAX ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

/* Buckets of months start on the first of a month, whatever the origin's day. */
static ALWAYS_INLINE int64_t first_day_of_bucket(moment when, int64_t origin_month,
                                                 int32_t months) {
    int64_t month = moment_month_number(when);
    month -= calendar_remainder(month - origin_month, months);
    return calendar_join((civil_date){(int32_t)calendar_floor(month, 12),
                                      (int32_t)calendar_remainder(month, 12) + 1, 1});
}

static ALWAYS_INLINE moment bucket_start(moment when, interval width, moment origin) {
    if (width.months)
        return (moment){.days =
                            first_day_of_bucket(when, moment_month_number(origin), width.months),
                        .infinity = when.infinity};
    int64_t length = (int64_t)interval_length_micros(width);
    int128 since = moment_instant(when) - moment_instant(origin);
    int64_t rest =
        LIKELY(since == (int64_t)since) ? (int64_t)since % length : (int64_t)(since % length);
    return moment_shift(when, (interval){.micros = rest < 0 ? rest + length : rest}, -1);
}

/* Stores a DATE in 32 bits, and any other type in 64. */
static ALWAYS_INLINE volley_status return_start(void *out, moment start, const func_row *row,
                                                volley_error *err) {
    type_id id = row->call->node->type.id;
    if (id == TYPE_TIME)
        start = (moment){.micros = calendar_remainder(start.micros, MICROS_PER_DAY)};
    if (id != TYPE_DATE) return moment_return(out, start, row, err);
    int64_t days = moment_with_offset(start, 0).days;
    *(int32_t *)out = start.infinity ? start.infinity * DATE_INFINITY : (int32_t)days;
    return start.infinity || date_is_finite(days) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

static ALWAYS_INLINE moment shift_by_offset(moment when, const func_row *row, int sign) {
    when = moment_with_offset(when, 0);
    if (type_is_zoned(row->call->node->type.id))
        return moment_shift_in(&time_zone_utc, when, ARG(interval, 2), sign);
    return moment_with_offset(moment_shift(when, ARG(interval, 2), sign), 0);
}

/* A third argument is an offset if it is an interval, and otherwise an origin. */
static ALWAYS_INLINE volley_status bucket_row(void *out, const func_row *row, volley_error *err) {
    interval width;
    TRY(width_arg(row, &width, err));
    moment when = moment_utc_arg(row, 1), origin = default_origin(width);
    bool has_third = row->call->arg_count == 3;
    if (has_third && row->call->args[2].type.id == TYPE_INTERVAL) {
        when = bucket_start(shift_by_offset(when, row, -1), width, origin);
        return return_start(out, shift_by_offset(when, row, 1), row, err);
    }
    if (has_third) origin = moment_utc_arg(row, 2);
    if (origin.infinity) {
        func_return_null(row->call, row->at);
        return return_start(out, (moment){0}, row, err);
    }
    return return_start(out, bucket_start(when, width, origin), row, err);
}

ROW_KERNEL(bucket_of_date, int32_t) {
    return bucket_row(out, row, err);
}

ROW_KERNEL(bucket_of_timestamp, int64_t) {
    return bucket_row(out, row, err);
}

/* Where only the timestamp varies, the first row's bucket tells where all the others start. */
static volley_status bucket_timestamps(void *out, func_call *call, volley_error *err) {
    const int64_t *micros = moment_tame_values(&call->args[1], call->count);
    const vector *third = call->arg_count == 3 ? &call->args[2] : NULL;
    interval width = *(const interval *)call->args[0].values;
    bool is_regular = call->args[0].shape == VECTOR_CONSTANT &&
                      interval_length_micros(width) < MOMENT_TAME_MICROS &&
                      (!third || third->shape == VECTOR_CONSTANT);
    if (is_regular && third && third->type.id == TYPE_INTERVAL)
        is_regular = !width.months && !((const interval *)third->values)->months;
    if (!micros || !is_regular) return bucket_of_timestamp(out, call, err);
    int64_t *starts = out;
    TRY(moment_run_first_row(bucket_of_timestamp, starts, call, err));
    if (call->has_nulls) return bucket_of_timestamp(out, call, err);
    if (!width.months) {
        moment_round_down(starts, micros, call->count, starts[0],
                          (int64_t)interval_length_micros(width));
        return VOLLEY_OK;
    }
    int64_t mark = moment_month_number(moment_of_micros(starts[0]));
    for (size_t i = 1; i < call->count; i++)
        starts[i] =
            first_day_of_bucket(moment_of_micros(micros[i]), mark, width.months) * MICROS_PER_DAY;
    return VOLLEY_OK;
}

/* Days and months are the zone's. Shorter buckets all have the same length. */
ROW_KERNEL(bucket_in_zone, int64_t) {
    const time_zone *zone;
    TRY(moment_zone_arg(row, 2, &zone, err));
    interval width;
    TRY(width_arg(row, &width, err));
    if (width.days && width.micros) return REFUSE_ROW("a width that mixes days with time");
    moment when = moment_utc_arg(row, 1), origin = default_origin(width);
    if (width.micros)
        return moment_return(out, bucket_start(when, width, moment_placed_in(origin, zone)), row,
                             err);
    moment reading = moment_seen_in(when, zone);
    reading.offset = 0;
    return moment_return(out, moment_placed_in(bucket_start(reading, width, origin), zone), row,
                         err);
}

#define BUCKET(function, type, ...)                                                                \
    .name = "time_bucket", .params = {TYPE_INTERVAL, type, __VA_ARGS__}, .result = (type),         \
    .flags = ROW_PARTIAL | FUNC_READS_NANOS, .kernel = function
#define WITH_THIRD(function, type)                                                                 \
    {BUCKET(function, type, TYPE_INTERVAL)}, {                                                     \
        BUCKET(function, type, type)                                                               \
    }

const func_def time_bucket_functions[] = {
    {BUCKET(bucket_timestamps, TYPE_TIMESTAMP, 0),
     .doc = "The start of the bucket of the given width. Buckets count from Monday 3 January 2000, "
            "or for months from 1 January. A third argument is an offset, an origin or a zone; "
            "without a zone, the buckets of a `TIMESTAMPTZ` are those of UTC.",
     .example = {"time_bucket(INTERVAL 15 MINUTE, TIMESTAMP '2024-02-29 13:59:00')",
                 "2024-02-29 13:45:00"}},
    {BUCKET(bucket_of_date, TYPE_DATE, 0)},
    {BUCKET(bucket_timestamps, TYPE_TIMESTAMPTZ, 0)},
    {BUCKET(bucket_of_timestamp, TYPE_TIME, 0)},
    {BUCKET(bucket_in_zone, TYPE_TIMESTAMPTZ, TYPE_VARCHAR), .prepare = moment_prepare_zone},
    WITH_THIRD(bucket_timestamps, TYPE_TIMESTAMP),
    WITH_THIRD(bucket_of_date, TYPE_DATE),
    WITH_THIRD(bucket_timestamps, TYPE_TIMESTAMPTZ),
    WITH_THIRD(bucket_of_timestamp, TYPE_TIME),
    {0},
};
