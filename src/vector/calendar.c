#include "vector/calendar.h"

#include "base/name.h"

const char *const calendar_weekday_names[7] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                               "Friday", "Saturday", "Sunday"};
const char *const calendar_month_names[12] = {"January",   "February", "March",    "April",
                                              "May",       "June",     "July",     "August",
                                              "September", "October",  "November", "December"};

int32_t calendar_month_length(int32_t year, int32_t month) {
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return lengths[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

bool calendar_is_valid(civil_date date) {
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= calendar_month_length(date.year, date.month);
}

int32_t calendar_day_of_year(int64_t days) {
    return (int32_t)(days - calendar_join((civil_date){calendar_split(days).year, 1, 1})) + 1;
}

int64_t calendar_add_months(int64_t days, int64_t months) {
    civil_date date = calendar_split(days);
    months += date.month - 1;
    date.year += (int32_t)calendar_floor(months, 12);
    date.month = (int32_t)calendar_remainder(months, 12) + 1;
    int32_t last_day = calendar_month_length(date.year, date.month);
    date.day = MIN(date.day, last_day);
    return calendar_join(date);
}

iso_week calendar_iso_week(int64_t days) {
    int64_t thursday = days - calendar_weekday(days) + 3;
    return (iso_week){calendar_split(thursday).year, (calendar_day_of_year(thursday) + 6) / 7};
}

enum { SPELLINGS_MAX = 7, SPELLING_BYTES_MAX = 16 };

static const struct {
    const char *spellings[SPELLINGS_MAX];
    interval length;
} parts[PART_COUNT] = {
    [PART_MILLENNIUM] = {{"millennium", "millennia", "millenniums", "millenium", "mil", "mils"},
                         {.months = 12000}},
    [PART_CENTURY] = {{"century", "centuries", "cent", "c"}, {.months = 1200}},
    [PART_DECADE] = {{"decade", "decades", "dec", "decs"}, {.months = 120}},
    [PART_YEAR] = {{"year", "years", "yr", "yrs", "y"}, {.months = 12}},
    [PART_QUARTER] = {{"quarter", "quarters"}, {.months = 3}},
    [PART_MONTH] = {{"month", "months", "mon", "mons"}, {.months = 1}},
    [PART_WEEK] = {{"week", "weeks", "w", "weekofyear"}, {.days = 7}},
    [PART_DAY] = {{"day", "days", "d", "dayofmonth"}, {.days = 1}},
    [PART_HOUR] = {{"hour", "hours", "hr", "hrs", "h"}, {.micros = MICROS_PER_HOUR}},
    [PART_MINUTE] = {{"minute", "minutes", "min", "mins", "m"}, {.micros = MICROS_PER_MINUTE}},
    [PART_SECOND] = {{"second", "seconds", "sec", "secs", "s"}, {.micros = MICROS_PER_SECOND}},
    [PART_MILLISECOND] = {{"millisecond", "milliseconds", "ms", "msec", "msecs", "msecond",
                           "mseconds"},
                          {.micros = 1000}},
    [PART_MICROSECOND] = {{"microsecond", "microseconds", "us", "usec", "usecs", "usecond",
                           "useconds"},
                          {.micros = 1}},
    [PART_DAY_OF_WEEK] = {{"dayofweek", "dow", "weekday"}},
    [PART_ISO_DAY_OF_WEEK] = {{"isodow"}},
    [PART_DAY_OF_YEAR] = {{"dayofyear", "doy"}},
    [PART_ISO_YEAR] = {{"isoyear"}},
    [PART_YEAR_WEEK] = {{"yearweek"}},
    [PART_ERA] = {{"era"}},
    [PART_EPOCH] = {{"epoch"}},
    [PART_JULIAN] = {{"julian", "jd"}},
    [PART_TIMEZONE] = {{"timezone"}},
    [PART_TIMEZONE_HOUR] = {{"timezone_hour"}},
    [PART_TIMEZONE_MINUTE] = {{"timezone_minute"}},
};

calendar_part calendar_part_find(const char *name, size_t length) {
    char wanted[SPELLING_BYTES_MAX] = {0};
    if (length >= sizeof wanted || memchr(name, 0, length)) return PART_COUNT;
    memcpy(wanted, name, length);
    for (calendar_part part = 0; part < PART_COUNT; part++) {
        for (size_t i = 0; i < SPELLINGS_MAX && parts[part].spellings[i]; i++)
            if (name_equal(wanted, parts[part].spellings[i])) return part;
    }
    return PART_COUNT;
}

const char *calendar_part_name(calendar_part part) {
    return parts[part].spellings[0];
}

interval calendar_part_length(calendar_part part) {
    return parts[part].length;
}

interval calendar_part_unit(calendar_part part) {
    switch (part) {
    case PART_DAY_OF_WEEK:
    case PART_ISO_DAY_OF_WEEK:
    case PART_JULIAN:
    case PART_DAY_OF_YEAR: return calendar_part_length(PART_DAY);
    case PART_YEAR_WEEK: return calendar_part_length(PART_WEEK);
    case PART_ISO_YEAR: return calendar_part_length(PART_YEAR);
    case PART_EPOCH: return calendar_part_length(PART_SECOND);
    default: return calendar_part_length(part);
    }
}
