/* zone_rules.h: cctz's reading of the system's time zone files. Instants are seconds since 1970
 * UTC. Thread-safe. Rules never change, and last as long as the process. */
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct zone_rules zone_rules;

/* NULL if the file cannot be read, or memory runs out. */
const zone_rules *zone_rules_load(const char *path);
/* In seconds east of UTC. */
int32_t zone_rules_offset(const zone_rules *rules, int64_t instant);
int zone_rules_is_daylight(const zone_rules *rules, int64_t instant);
const char *zone_rules_abbreviation(const zone_rules *rules, int64_t instant);
/* The first change after the instant, or INT64_MAX. It knows of those in the next 400 years. */
int64_t zone_rules_next_change(const zone_rules *rules, int64_t instant);

#ifdef __cplusplus
}
#endif
