/* Casts between dates, times and timestamps. Each step returns false for what does not fit. */
#include "expr/cast/convert.h"

#include "expr/kernels/integers.h"
#include "vector/time_zone.h"
#include "vector/zoned_time.h"

#define NANOS_PER_DAY (MICROS_PER_DAY * NANOS_PER_MICRO)

/* In the ticks of the type that `ticks` has. */
static ALWAYS_INLINE int64_t offset_at(const time_zone *zone, int64_t ticks, bool is_nanos,
                                       bool is_reading) {
    int64_t micros = is_nanos ? calendar_floor(ticks, NANOS_PER_MICRO) : ticks;
    int64_t offset =
        is_reading ? time_zone_offset_of_reading(zone, micros) : time_zone_offset(zone, micros);
    return is_nanos ? offset * NANOS_PER_MICRO : offset;
}

static ALWAYS_INLINE int64_t date_of(int64_t ticks, int64_t offset, int64_t per_day) {
    return calendar_floor(ticks, per_day) +
           calendar_floor(calendar_remainder(ticks, per_day) + offset, per_day);
}

static ALWAYS_INLINE bool change_unit(bool is_nanos, type_id to, int64_t ticks, int64_t *out) {
    int128 result = ticks;
    if (type_counts_nanos(to)) {
        if (!is_nanos) result *= NANOS_PER_MICRO;
    } else if (is_nanos) {
        int64_t tick_nanos = type_tick_micros(to) * NANOS_PER_MICRO;
        result = (int128)(ticks / tick_nanos + ticks % tick_nanos * 2 / tick_nanos) *
                 type_tick_micros(to);
    } else if (type_tick_micros(to) > 1) {
        result = calendar_round(ticks, type_tick_micros(to));
    }
    *out = (int64_t)result;
    return timestamp_is_finite(result);
}

/* From a finite timestamp, which counts nanoseconds if `from` does. */
static ALWAYS_INLINE bool convert_ticks(type_id from, type_id to, const time_zone *zone,
                                        int64_t ticks, int64_t *out) {
    bool is_nanos = type_counts_nanos(from);
    int64_t shift = 0;
    if (type_is_zoned(from) && !type_is_zoned(to)) shift = offset_at(zone, ticks, is_nanos, false);
    if (type_is_zoned(to) && !type_is_zoned(from)) shift = -offset_at(zone, ticks, is_nanos, true);
    if (to == TYPE_DATE) {
        *out =
            is_nanos ? date_of(ticks, shift, NANOS_PER_DAY) : date_of(ticks, shift, MICROS_PER_DAY);
        return true;
    }
    if (__builtin_add_overflow(ticks, shift, &ticks)) return false;
    if (!type_is_time_of_day(to)) return change_unit(is_nanos, to, ticks, out);
    if (to == TYPE_TIME_NS) {
        *out = is_nanos ? calendar_remainder(ticks, NANOS_PER_DAY)
                        : calendar_remainder(ticks, MICROS_PER_DAY) * NANOS_PER_MICRO;
        return true;
    }
    bool fits = change_unit(is_nanos, to, ticks, &ticks);
    *out = calendar_remainder(ticks, MICROS_PER_DAY);
    return fits;
}

static ALWAYS_INLINE bool convert(type_id from, type_id to, const time_zone *zone, int64_t in,
                                  int64_t *out) {
    if (type_is_time_of_day(from)) /* 24:00:00 stays the end of the day. */
        return change_unit(from == TYPE_TIME_NS, to, in, out);
    if (from == TYPE_DATE ? !date_is_finite(in) : !timestamp_is_finite(in)) {
        *out = (in < 0 ? -1 : 1) * (to == TYPE_DATE ? DATE_INFINITY : TIMESTAMP_INFINITY);
        return !type_is_time_of_day(to);
    }
    if (from == TYPE_DATE && __builtin_mul_overflow(in, MICROS_PER_DAY, &in)) return false;
    return convert_ticks(from, to, zone, in, out);
}

/* A TIMETZ goes through the TIME that its clock shows. */
static bool convert_zoned_time(type_id from, type_id to, int64_t in, int64_t *out) {
    const time_zone *zone = time_zone_in_use;
    if (from == TYPE_TIMETZ) return convert(TYPE_TIME, to, zone, zoned_time_unpack(in).micros, out);
    zoned_time time = {0};
    if (type_is_zoned(from))
        time.offset = time_zone_offset(
            zone, type_counts_nanos(from) ? calendar_floor(in, NANOS_PER_MICRO) : in);
    if (type_is_time_of_day(from)) time.offset = time_zone_offset_now(zone);
    return convert(from, TYPE_TIME, zone, in, &time.micros) && zoned_time_pack(time, out);
}

static ALWAYS_INLINE volley_status convert_rows(void *out, func_call *call, type_id from,
                                                type_id to, volley_error *err) {
    const time_zone *zone = time_zone_in_use;
    const void *values = call->args->values;
    for (size_t i = 0, count = call->count; i < count; i++) {
        int64_t in =
            from == TYPE_DATE ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
        int64_t stored;
        bool fits = from == TYPE_TIMETZ || to == TYPE_TIMETZ
                        ? convert_zoned_time(from, to, in, &stored)
                        : convert(from, to, zone, in, &stored);
        if (UNLIKELY(!fits)) {
            stored = 0;
            TRY(cast_reject(call, i, err));
        }
        integer_store(out, to == TYPE_DATE ? STORAGE_I32 : STORAGE_I64, i, stored);
    }
    return VOLLEY_OK;
}

volley_status cast_instant(void *out, func_call *call, volley_error *err) {
    type_id from = call->args->type.id, to = call->node->type.id;
    /* The usual casts get loops of their own, without the tests of type. */
#define SPECIALISE(source, target)                                                                 \
    if (from == (source) && to == (target)) return convert_rows(out, call, source, target, err)
    SPECIALISE(TYPE_DATE, TYPE_TIMESTAMP);
    SPECIALISE(TYPE_TIMESTAMP, TYPE_DATE);
    SPECIALISE(TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ);
    SPECIALISE(TYPE_TIMESTAMPTZ, TYPE_DATE);
    SPECIALISE(TYPE_TIMESTAMPTZ, TYPE_TIMESTAMP);
#undef SPECIALISE
    return convert_rows(out, call, from, to, err);
}
