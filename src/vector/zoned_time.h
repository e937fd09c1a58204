/* zoned_time.h: how a TIMETZ is stored. The number sorts by the time in UTC, which may lie outside
 * the day, and then from east to west. Every function is pure. */
#pragma once
#include "vector/calendar.h"

enum { ZONED_TIME_OFFSET_SECONDS_MAX = 16 * 3600 - 1, ZONED_TIME_OFFSET_BITS = 17 };

typedef struct zoned_time {
    int64_t micros; /* Since midnight on its own clock. */
    int64_t offset; /* Of that clock from UTC, in microseconds that make whole seconds. */
} zoned_time;

/* Returns false if the offset is 16 hours or more. */
static ALWAYS_INLINE bool zoned_time_pack(zoned_time time, int64_t *out) {
    int64_t westward = ZONED_TIME_OFFSET_SECONDS_MAX - time.offset / MICROS_PER_SECOND;
    if (westward < 0 || westward > 2 * (int64_t)ZONED_TIME_OFFSET_SECONDS_MAX) return false;
    *out = (time.micros - time.offset) * (1 << ZONED_TIME_OFFSET_BITS) + westward;
    return true;
}

static ALWAYS_INLINE zoned_time zoned_time_unpack(int64_t stored) {
    int64_t westward = stored & ((1 << ZONED_TIME_OFFSET_BITS) - 1);
    int64_t offset = (ZONED_TIME_OFFSET_SECONDS_MAX - westward) * MICROS_PER_SECOND;
    return (zoned_time){(stored >> ZONED_TIME_OFFSET_BITS) + offset, offset};
}
