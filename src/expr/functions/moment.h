/* moment.h: one form for the values of every date and time type, so that each function is written
 * once. A TIMESTAMPTZ is read in UTC, and a TIME lies on 1 January 1970. */
#pragma once
#include "expr/functions/row_kernel.h"
#include "vector/calendar.h"

typedef struct moment {
    int64_t days;
    int64_t micros; /* Since midnight. */
    int32_t nanos;  /* Below the microsecond. */
    int infinity;   /* 1 or -1 for the infinities, whose other members are arbitrary. */
} moment;

static ALWAYS_INLINE moment moment_arg(const func_row *row, size_t n) {
    type_id id = row->call->args[n].type.id;
    if (id == TYPE_DATE) {
        int32_t days = ARG(int32_t, n);
        return (moment){.days = days,
                        .infinity = (days == DATE_INFINITY) - (days == -DATE_INFINITY)};
    }
    int64_t ticks = ARG(int64_t, n);
    if (id == TYPE_TIME) return (moment){.micros = ticks};
    if (id == TYPE_TIME_NS)
        return (moment){.micros = ticks / NANOS_PER_MICRO,
                        .nanos = (int32_t)(ticks % NANOS_PER_MICRO)};
    int64_t micros = type_counts_nanos(id) ? calendar_floor(ticks, NANOS_PER_MICRO) : ticks;
    return (moment){calendar_floor(micros, MICROS_PER_DAY),
                    calendar_remainder(micros, MICROS_PER_DAY),
                    type_counts_nanos(id) ? (int32_t)calendar_remainder(ticks, NANOS_PER_MICRO) : 0,
                    (ticks == TIMESTAMP_INFINITY) - (ticks == -TIMESTAMP_INFINITY)};
}

static ALWAYS_INLINE int128 moment_micros(moment when) {
    return (int128)when.days * MICROS_PER_DAY + when.micros;
}

/* Stores the row's result, in whichever timestamp type the call has. */
static ALWAYS_INLINE volley_status moment_return(int64_t *out, moment when, const func_row *row,
                                                 volley_error *err) {
    int128 ticks = moment_micros(when);
    if (type_counts_nanos(row->call->node->type.id)) ticks = ticks * NANOS_PER_MICRO + when.nanos;
    *out = when.infinity ? when.infinity * TIMESTAMP_INFINITY : (int64_t)ticks;
    return when.infinity || timestamp_is_finite(ticks) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

/* A `prepare` hook for functions whose first argument names a calendar_part. */
volley_status moment_prepare_part(const expr *node, arena *owner, void **out, volley_error *err);
MUST_USE volley_status moment_find_part(const string_view *name, calendar_part *out,
                                        volley_error *err);

static ALWAYS_INLINE MUST_USE volley_status moment_part_arg(const func_row *row, calendar_part *out,
                                                            volley_error *err) {
    if (!row->call->prepared) return moment_find_part(TEXT_ARG(0), out, err);
    *out = *(const calendar_part *)row->call->prepared;
    return VOLLEY_OK;
}
