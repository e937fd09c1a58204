/* time_zone.h: what the clocks of a place show at an instant, and the reverse. An instant counts
 * microseconds from 1970 UTC, a clock reading from 1970 on that clock, and an offset is the reading
 * minus the instant. Thread-safe. A zone never changes, and lasts as long as the process. */
#pragma once
#include "base/bridge/zone_rules.h"
#include "vector/calendar.h"

/* No two offsets differ by this much, and no two changes in one zone are as close. */
#define TIME_ZONE_REACH (2 * MICROS_PER_DAY)

/* The years from 1898 to 2184 are cut into slots of 25 days, each of which knows the span in which
 * it starts. A lookup costs the same whether or not a column is sorted. */
enum { ZONE_SLOT_BITS = 41, ZONE_SLOT_COUNT = 4096, ZONE_SLOTS_BEFORE_1970 = 1024 };
enum { ZONE_NAME_BYTES_MAX = 48 };

/* The instants before `end` that no earlier span has. */
typedef struct zone_span {
    int64_t end, offset;
} zone_span;

typedef struct time_zone {
    const char *name;
    const char *arrow_name;  /* Arrow writes an offset that is no IANA name as "+05:30". */
    const zone_rules *rules; /* NULL if the offset is always `fixed_offset`. */
    int64_t fixed_offset;
    const zone_span *spans;
    const uint16_t *span_of_slot;
} time_zone;

extern const time_zone time_zone_utc;

/* The `time_zone` setting of the statement that this thread works on. A thread sets it when it
 * takes up the work, as it does its cpu_level. */
extern _Thread_local const time_zone *time_zone_in_use;

int64_t time_zone_distant_offset(const time_zone *zone, int64_t instant);

static ALWAYS_INLINE int64_t time_zone_offset(const time_zone *zone, int64_t instant) {
    if (!zone->rules) return zone->fixed_offset;
    uint64_t slot = (uint64_t)((instant >> ZONE_SLOT_BITS) + ZONE_SLOTS_BEFORE_1970);
    if (UNLIKELY(slot >= ZONE_SLOT_COUNT)) return time_zone_distant_offset(zone, instant);
    const zone_span *span = &zone->spans[zone->span_of_slot[slot]];
    while (instant >= span->end) span++;
    return span->offset;
}

/* The nearest timestamp from which TIME_ZONE_REACH does not overflow. */
static ALWAYS_INLINE int64_t time_zone_clamp(int128 micros) {
    const int64_t bound = TIMESTAMP_INFINITY - TIME_ZONE_REACH;
    return micros > bound ? bound : micros < -bound ? -bound : (int64_t)micros;
}

/* The offset to take from a reading to get its instant. A reading that comes twice means the later
 * instant. One that the clocks skip is taken as if they had not yet been put forward. */
static ALWAYS_INLINE int64_t time_zone_offset_of_reading(const time_zone *zone, int128 reading) {
    if (!zone->rules) return zone->fixed_offset;
    int64_t near = time_zone_clamp(reading);
    int64_t later = time_zone_offset(zone, near + TIME_ZONE_REACH / 2);
    return time_zone_offset(zone, near - later);
}

/* For a time of day, which has no date to go by. */
int64_t time_zone_offset_now(const time_zone *zone);

static inline bool time_zone_is_utc(const time_zone *zone) {
    return !zone->rules && !zone->fixed_offset;
}

/* Whether the offset stays the same within TIME_ZONE_REACH of an instant or a reading. Converting
 * either way then keeps every other timestamp on its side of this one. */
bool time_zone_is_steady(const time_zone *zone, int128 micros);

/* Writes "+02", "+05:30" or "-04:56:02", and returns the end. */
char *time_zone_put_offset(char *out, int64_t offset);

/* Finds an IANA name, in any case, or an offset such as "UTC+05:30". *out is NULL if there is no
 * such zone. Only the first use of a zone other than UTC reads files. */
MUST_USE volley_status time_zone_find(const char *name, size_t length, const time_zone **out,
                                      volley_error *err);
/* The same, but an unknown name is VOLLEY_BAD_VALUE. */
MUST_USE volley_status time_zone_require(const char *name, size_t length, const time_zone **out,
                                         volley_error *err);
/* Walks over the IANA zones. *out is NULL past the last. */
MUST_USE volley_status time_zone_at(size_t index, const time_zone **out, volley_error *err);
