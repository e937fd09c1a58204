/* AT TIME ZONE: between instants and what the clocks of a named zone show. */
#include "expr/functions/moment.h"

ROW_KERNEL(reading_of_instant, int64_t) {
    const time_zone *zone;
    TRY(moment_zone_arg(row, 0, &zone, err));
    moment when = moment_seen_in(moment_utc_arg(row, 1), zone);
    when.offset = 0;
    return moment_return(out, when, row, err);
}

ROW_KERNEL(instant_of_reading, int64_t) {
    const time_zone *zone;
    TRY(moment_zone_arg(row, 0, &zone, err));
    return moment_return(out, moment_placed_in(moment_utc_arg(row, 1), zone), row, err);
}

ROW_KERNEL(time_in_zone, int64_t) {
    const time_zone *zone;
    TRY(moment_zone_arg(row, 0, &zone, err));
    return moment_return_zoned_time(
        out, moment_with_offset(moment_arg(row, 1), time_zone_offset_now(zone)), row, err);
}

ROW_KERNEL(time_at_offset, int64_t) {
    int128 offset = interval_length_micros(ARG(interval, 0));
    if (offset <= -MICROS_PER_DAY || offset >= MICROS_PER_DAY || offset % MICROS_PER_SECOND)
        return REFUSE_ROW("no such offset");
    return moment_return_zoned_time(out, moment_with_offset(moment_arg(row, 1), (int64_t)offset),
                                    row, err);
}

#define CONVERT(function, from, to)                                                                \
    CHECKED("timezone", to, function, 0, TYPE_VARCHAR, from), .prepare = moment_prepare_zone

const func_def time_zone_functions[] = {
    {CONVERT(reading_of_instant, TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP),
     .doc = "What a zone's clocks show at an instant, or the instant at which they show a "
            "timestamp. Also written `x AT TIME ZONE zone`.",
     .example = {"timezone('Asia/Tokyo', TIMESTAMPTZ '2024-01-01 00:00:00+00')",
                 "2024-01-01 09:00:00"}},
    {CONVERT(reading_of_instant, TYPE_TIMESTAMPTZ_NS, TYPE_TIMESTAMP_NS)},
    {CONVERT(instant_of_reading, TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ)},
    {CONVERT(instant_of_reading, TYPE_TIMESTAMP_NS, TYPE_TIMESTAMPTZ_NS)},
    {CONVERT(time_in_zone, TYPE_TIMETZ, TYPE_TIMETZ)},
    {CHECKED("timezone", TYPE_TIMETZ, time_at_offset, 0, TYPE_INTERVAL, TYPE_TIMETZ)},
    {0},
};
