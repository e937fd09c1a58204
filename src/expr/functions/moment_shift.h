/* moment_shift.h: moving moments by days, months and intervals, and counting such steps. Where a
 * zone is given, the moments are as its clocks show them. Every function is pure. */
#pragma once
#include "expr/functions/moment.h"

/* Without a zone. `sign` is 1 or -1. */
static ALWAYS_INLINE moment moment_shift(moment when, interval span, int64_t sign) {
    if (span.months) when.days = calendar_add_months(when.days, sign * span.months);
    when.days += sign * (span.days + span.micros / MICROS_PER_DAY);
    when.micros += sign * (span.micros % MICROS_PER_DAY);
    return when;
}

static ALWAYS_INLINE moment moment_add_time(const time_zone *zone, moment when, int64_t micros,
                                            int64_t sign) {
    return micros ? moment_seen_in(moment_shift(when, (interval){.micros = micros}, sign), zone)
                  : when;
}

/* Keeps the time of day, unless the clocks skip it. Of two such times, it takes the nearer. A day
 * that a zone skipped whole, when it crossed the date line, does not count. */
static ALWAYS_INLINE moment moment_add_days(const time_zone *zone, moment when, int64_t days) {
    when.days += days;
    moment plain = moment_seen_in(when, zone);
    if (LIKELY(plain.offset == when.offset)) return plain;
    int64_t drift = (when.offset - plain.offset) % MICROS_PER_DAY;
    moment corrected = moment_add_time(zone, plain, drift, 1);
    return corrected.micros == when.micros || drift > 0 ? corrected : plain;
}

static ALWAYS_INLINE moment moment_add_months(const time_zone *zone, moment when, int64_t months) {
    if (!months) return when;
    when.days = calendar_add_months(when.days, months);
    return moment_seen_in(moment_placed_in(when, zone), zone);
}

static ALWAYS_INLINE moment moment_shift_in(const time_zone *zone, moment when, interval span,
                                            int64_t sign) {
    /* In DuckDB, an instant that goes back by any field moves its clock before its month. */
    bool goes_back =
        sign * span.months < 0 || sign * span.days < 0 || sign * COMPARE(span.micros, 0) < 0;
    if (goes_back) when = moment_add_time(zone, when, span.micros, sign);
    when = moment_add_months(zone, when, sign * span.months);
    if (span.days) when = moment_add_days(zone, when, sign * span.days);
    return goes_back ? when : moment_add_time(zone, when, span.micros, sign);
}

/* The most that can be added to `start` without passing `end`. Negative if that is earlier. */
int64_t moment_whole_days(const time_zone *zone, moment start, moment end);
int64_t moment_whole_months(const time_zone *zone, moment start, moment end);
