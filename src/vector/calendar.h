/* calendar.h: the Gregorian calendar, extended in both directions. Years are astronomical, so year
 * 0 is 1 BC. Days and microseconds count from 1970. Every function is pure. */
#pragma once
#include "vector/type.h"

/* The greatest stored value is 'infinity', and its negation is '-infinity'. */
#define DATE_INFINITY INT32_MAX
#define TIMESTAMP_INFINITY INT64_MAX

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_MINUTE (60 * MICROS_PER_SECOND)
#define MICROS_PER_HOUR (60 * MICROS_PER_MINUTE)
enum { NANOS_PER_MICRO = 1000, DAYS_PER_INTERVAL_MONTH = 30 };

static ALWAYS_INLINE bool date_is_finite(int64_t days) {
    return days > -DATE_INFINITY && days < DATE_INFINITY;
}
static ALWAYS_INLINE bool timestamp_is_finite(int128 ticks) {
    return ticks > -TIMESTAMP_INFINITY && ticks < TIMESTAMP_INFINITY;
}

/* Division that rounds down, and its remainder. `unit` is positive. */
static ALWAYS_INLINE int64_t calendar_floor(int64_t number, int64_t unit) {
    return number / unit - (number % unit < 0);
}
static ALWAYS_INLINE int64_t calendar_remainder(int64_t number, int64_t unit) {
    return number % unit + (number % unit < 0 ? unit : 0);
}

/* The nearest multiple of `unit`, with halves away from 1970. */
static ALWAYS_INLINE int128 calendar_round(int64_t ticks, int64_t unit) {
    return (int128)(ticks / unit + ticks % unit * 2 / unit) * unit;
}

typedef struct civil_date {
    int32_t year, month, day; /* Months and days count from 1. */
} civil_date;

/* The two conversions count from a 1 March, which puts the leap day last, and that 1 March lies
 * enough eras of 400 years back for every division to be unsigned. */
enum {
    CALENDAR_ERA_DAYS = 146097,
    CALENDAR_ERAS_BACK = 1 << 23,
    CALENDAR_MARCH_OF_YEAR_0 = -719468,
};

/* For days within 2^39 of 1970. */
static ALWAYS_INLINE civil_date calendar_split(int64_t days) {
    uint64_t quarter_days = 4 * (uint64_t)(days - CALENDAR_MARCH_OF_YEAR_0 +
                                           (int64_t)CALENDAR_ERAS_BACK * CALENDAR_ERA_DAYS) +
                            3;
    uint64_t century = quarter_days / CALENDAR_ERA_DAYS;
    uint32_t in_century = (uint32_t)(quarter_days % CALENDAR_ERA_DAYS) | 3;
    uint32_t fifth_days = in_century % 1461 / 4 * 5 + 2; /* Five months have 153 days. */
    int32_t from_march = (int32_t)(fifth_days / 153);
    bool is_next_year = from_march >= 10;
    int64_t year = (int64_t)(century * 100 + in_century / 1461) - (int64_t)CALENDAR_ERAS_BACK * 400;
    return (civil_date){(int32_t)year + is_next_year, from_march + (is_next_year ? -9 : 3),
                        (int32_t)(fifth_days % 153 / 5) + 1};
}

/* For any year. The month is valid; a day past its end runs on. */
static ALWAYS_INLINE int64_t calendar_join(civil_date date) {
    bool is_early = date.month < 3;
    uint64_t year = (uint64_t)((int64_t)date.year - is_early + (int64_t)CALENDAR_ERAS_BACK * 400);
    int32_t from_march = date.month + (is_early ? 9 : -3);
    return (int64_t)(year * 365 + year / 4 - year / 100 + year / 400) + (153 * from_march + 2) / 5 +
           date.day - 1 + CALENDAR_MARCH_OF_YEAR_0 -
           (int64_t)CALENDAR_ERAS_BACK * CALENDAR_ERA_DAYS;
}

/* From 0 for Monday to 6 for Sunday. */
static ALWAYS_INLINE int32_t calendar_weekday(int64_t days) {
    return (int32_t)calendar_remainder(days + 3, 7);
}

int32_t calendar_month_length(int32_t year, int32_t month);
bool calendar_is_valid(civil_date date);
/* From 1. */
int32_t calendar_day_of_year(int64_t days);
/* A day that the resulting month lacks becomes that month's last. */
int64_t calendar_add_months(int64_t days, int64_t months);

/* An ISO week starts on Monday and belongs to the year of its Thursday. */
typedef struct iso_week {
    int32_t year, week;
} iso_week;
iso_week calendar_iso_week(int64_t days);

typedef enum calendar_part {
    /* These are lengths of time too. */
    PART_MILLENNIUM,
    PART_CENTURY,
    PART_DECADE,
    PART_YEAR,
    PART_QUARTER,
    PART_MONTH,
    PART_WEEK,
    PART_DAY,
    PART_HOUR,
    PART_MINUTE,
    PART_SECOND,
    PART_MILLISECOND,
    PART_MICROSECOND,
    /* These are not. */
    PART_DAY_OF_WEEK,
    PART_ISO_DAY_OF_WEEK,
    PART_DAY_OF_YEAR,
    PART_ISO_YEAR,
    PART_YEAR_WEEK,
    PART_EPOCH,
    PART_JULIAN,
    /* Nor can anything be truncated to these. */
    PART_ERA,
    PART_TIMEZONE,
    PART_TIMEZONE_HOUR,
    PART_TIMEZONE_MINUTE,
    PART_COUNT,
} calendar_part;

/* In English. Their first three letters are their abbreviations. Weeks start on Monday. */
extern const char *const calendar_weekday_names[7], *const calendar_month_names[12];

/* Knows plurals and abbreviations, in any case. Returns PART_COUNT for an unknown name. */
calendar_part calendar_part_find(const char *name, size_t length);
const char *calendar_part_name(calendar_part part);
/* One such unit, of which one field is not zero. All are zero if the part is no length of time. */
interval calendar_part_length(calendar_part part);
/* The length of time that a part before PART_ERA counts. */
interval calendar_part_unit(calendar_part part);
