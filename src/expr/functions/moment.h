/* moment.h: one form for the values of every date and time type, so that each function is written
 * once. A TIMESTAMPTZ is read in time_zone_in_use, and a TIME lies on 1 January 1970. */
#pragma once
#include "expr/functions/row_kernel.h"
#include "vector/time_zone.h"
#include "vector/zoned_time.h"

/* A reading of a clock. */
typedef struct moment {
    int64_t days;
    int64_t micros; /* Since midnight. */
    int32_t nanos;  /* Below the microsecond. */
    int infinity;   /* 1 or -1 for the infinities, whose other members are arbitrary. */
    int64_t offset; /* Of the clock from UTC, in microseconds. Zero for a type without a zone. */
} moment;

static ALWAYS_INLINE moment moment_of_micros(int64_t micros) {
    return (moment){calendar_floor(micros, MICROS_PER_DAY),
                    calendar_remainder(micros, MICROS_PER_DAY)};
}

static ALWAYS_INLINE int128 moment_reading(moment when) {
    return (int128)when.days * MICROS_PER_DAY + when.micros;
}

static ALWAYS_INLINE int128 moment_instant(moment when) {
    return moment_reading(when) - when.offset;
}

/* From January of the year 0. */
static ALWAYS_INLINE int64_t moment_month_number(moment when) {
    civil_date date = calendar_split(when.days);
    return (int64_t)date.year * 12 + date.month - 1;
}

/* The same instant on a clock with this offset. `when.micros` may lie outside its day. */
static ALWAYS_INLINE moment moment_with_offset(moment when, int64_t offset) {
    when.micros += offset - when.offset;
    when.offset = offset;
    when.days += calendar_floor(when.micros, MICROS_PER_DAY);
    when.micros = calendar_remainder(when.micros, MICROS_PER_DAY);
    return when;
}

/* What the zone's clocks show at the same instant. */
static ALWAYS_INLINE moment moment_seen_in(moment when, const time_zone *zone) {
    return moment_with_offset(when, time_zone_offset(zone, time_zone_clamp(moment_instant(when))));
}

/* The instant at which the zone's clocks show the same. */
static ALWAYS_INLINE moment moment_placed_in(moment when, const time_zone *zone) {
    when.offset = time_zone_offset_of_reading(zone, moment_reading(when));
    return when;
}

/* The zone in which the values of a type are read. */
static ALWAYS_INLINE const time_zone *moment_zone_of(type_id id) {
    return type_is_zoned(id) ? time_zone_in_use : &time_zone_utc;
}

/* A TIMESTAMPTZ as it is in UTC. */
static ALWAYS_INLINE moment moment_utc_arg(const func_row *row, size_t n) {
    type_id id = row->call->args[n].type.id;
    if (id == TYPE_DATE) {
        int32_t days = ARG(int32_t, n);
        return (moment){.days = days,
                        .infinity = (days == DATE_INFINITY) - (days == -DATE_INFINITY)};
    }
    int64_t ticks = ARG(int64_t, n);
    if (id == TYPE_TIME) return (moment){.micros = ticks};
    if (id == TYPE_TIMETZ)
        return (moment){.micros = zoned_time_unpack(ticks).micros,
                        .offset = zoned_time_unpack(ticks).offset};
    if (id == TYPE_TIME_NS)
        return (moment){.micros = ticks / NANOS_PER_MICRO,
                        .nanos = (int32_t)(ticks % NANOS_PER_MICRO)};
    int64_t micros = type_counts_nanos(id) ? calendar_floor(ticks, NANOS_PER_MICRO) : ticks;
    return (moment){calendar_floor(micros, MICROS_PER_DAY),
                    calendar_remainder(micros, MICROS_PER_DAY),
                    type_counts_nanos(id) ? (int32_t)calendar_remainder(ticks, NANOS_PER_MICRO) : 0,
                    (ticks == TIMESTAMP_INFINITY) - (ticks == -TIMESTAMP_INFINITY)};
}

static ALWAYS_INLINE moment moment_arg(const func_row *row, size_t n) {
    moment when = moment_utc_arg(row, n);
    return type_is_zoned(row->call->args[n].type.id) ? moment_seen_in(when, time_zone_in_use)
                                                     : when;
}

/* Returns false if the timestamp type cannot hold it. */
static ALWAYS_INLINE bool moment_store(int64_t *out, moment when, type_id id) {
    int128 ticks = moment_instant(when);
    if (type_counts_nanos(id)) ticks = ticks * NANOS_PER_MICRO + when.nanos;
    *out = when.infinity ? when.infinity * TIMESTAMP_INFINITY : (int64_t)ticks;
    return when.infinity || timestamp_is_finite(ticks);
}

/* Stores the row's result, in whichever timestamp type the call has. */
static ALWAYS_INLINE volley_status moment_return(int64_t *out, moment when, const func_row *row,
                                                 volley_error *err) {
    return moment_store(out, when, row->call->node->type.id) ? VOLLEY_OK : OVERFLOW_IN_ROW();
}

static ALWAYS_INLINE volley_status moment_return_zoned_time(int64_t *out, moment when,
                                                            const func_row *row,
                                                            volley_error *err) {
    return zoned_time_pack((zoned_time){when.micros, when.offset}, out) ? VOLLEY_OK
                                                                        : OVERFLOW_IN_ROW();
}

/* The values of a flat vector of timestamps in microseconds, if all are so near to 1970 that adding
 * an offset or a length up to MOMENT_TAME_MICROS cannot overflow. Otherwise NULL. Hot kernels have
 * a plain loop for those. */
#define MOMENT_TAME_MICROS (INT64_C(1) << 61)
const int64_t *moment_tame_values(const vector *column, size_t count);
/* Rounds such values down to `mark` plus a multiple of `length`. */
void moment_round_down(int64_t *out, const int64_t *micros, size_t count, int64_t mark,
                       int64_t length);
/* Runs a kernel on the first row alone. */
MUST_USE volley_status moment_run_first_row(func_kernel *kernel, int64_t *out, func_call *call,
                                            volley_error *err);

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

/* The length of that part if it is a constant from a microsecond to a week, and otherwise 0. */
static inline int64_t moment_part_micros(const func_call *call) {
    const calendar_part *part = call->prepared;
    interval unit = part ? calendar_part_length(*part) : (interval){0};
    return unit.days * MICROS_PER_DAY + unit.micros;
}

/* A `prepare` hook for functions with an argument that names a zone. */
volley_status moment_prepare_zone(const expr *node, arena *owner, void **out, volley_error *err);

typedef struct moment_zone_cache {
    const time_zone *zone; /* Of the last row, or NULL. */
    uint32_t length;
    char name[ZONE_NAME_BYTES_MAX];
} moment_zone_cache;

MUST_USE volley_status moment_find_zone(moment_zone_cache *cache, const string_view *name,
                                        volley_error *err);

/* The kernel calls this for every row. */
static ALWAYS_INLINE MUST_USE volley_status moment_zone_arg(const func_row *row, size_t n,
                                                            const time_zone **out,
                                                            volley_error *err) {
    moment_zone_cache *cache = row->call->prepared;
    if (row->masks[n] || !row->at) TRY(moment_find_zone(cache, TEXT_ARG(n), err));
    *out = cache->zone;
    return VOLLEY_OK;
}

/* The fields of a row whose kernel can fail. */
#define CHECKED(function_name, result_type, function, function_variant, ...)                       \
    .name = (function_name), .params = {__VA_ARGS__}, .result = (result_type),                     \
    .flags = ROW_PARTIAL, .kernel = (function), .variant = (function_variant)
