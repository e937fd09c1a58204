#include "base/bridge/zone_rules.h"

#include <cctz/time_zone.h>

struct zone_rules {
    cctz::time_zone zone;
};

static cctz::time_point<cctz::seconds> point_of(int64_t instant) {
    return cctz::time_point<cctz::seconds>(cctz::seconds(instant));
}

const zone_rules *zone_rules_load(const char *path) {
    try {
        cctz::time_zone zone;
        return cctz::load_time_zone(path, &zone) ? new zone_rules{zone} : nullptr;
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

int32_t zone_rules_offset(const zone_rules *rules, int64_t instant) {
    return rules->zone.lookup(point_of(instant)).offset;
}

int zone_rules_is_daylight(const zone_rules *rules, int64_t instant) {
    return rules->zone.lookup(point_of(instant)).is_dst;
}

const char *zone_rules_abbreviation(const zone_rules *rules, int64_t instant) {
    return rules->zone.lookup(point_of(instant)).abbr;
}

int64_t zone_rules_next_change(const zone_rules *rules, int64_t instant) {
    cctz::time_zone::civil_transition change;
    if (!rules->zone.next_transition(point_of(instant), &change)) return INT64_MAX;
    return rules->zone.lookup(change.to).trans.time_since_epoch().count();
}
