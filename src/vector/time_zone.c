#include "vector/time_zone.h"

#include <time.h>

const time_zone time_zone_utc = {.name = "UTC", .arrow_name = "UTC"};

_Thread_local const time_zone *time_zone_in_use = &time_zone_utc;

int64_t time_zone_distant_offset(const time_zone *zone, int64_t instant) {
    return zone_rules_offset(zone->rules, calendar_floor(instant, MICROS_PER_SECOND)) *
           MICROS_PER_SECOND;
}

int64_t time_zone_offset_now(const time_zone *zone) {
    return time_zone_offset(zone, time(NULL) * MICROS_PER_SECOND);
}

bool time_zone_is_steady(const time_zone *zone, int128 micros) {
    int64_t middle = time_zone_clamp(micros), offset = time_zone_offset(zone, middle);
    return offset == time_zone_offset(zone, middle - TIME_ZONE_REACH) &&
           offset == time_zone_offset(zone, middle + TIME_ZONE_REACH);
}

char *time_zone_put_offset(char *out, int64_t offset) {
    int64_t seconds = (offset < 0 ? -offset : offset) / MICROS_PER_SECOND, unit = 3600;
    char lead = offset < 0 ? '-' : '+';
    do {
        *out++ = lead;
        *out++ = (char)('0' + seconds / unit / 10);
        *out++ = (char)('0' + seconds / unit % 10);
        seconds %= unit;
        unit /= 60;
        lead = ':';
    } while (seconds);
    return out;
}
