#include "expr/functions/moment_shift.h"

int64_t moment_whole_days(const time_zone *zone, moment start, moment end) {
    int128 limit = moment_instant(end);
    int sign = limit < moment_instant(start) ? -1 : 1;
    int64_t days = MAX(sign * (end.days - start.days), 0) + 1; /* A day may have come twice. */
    while (days && sign * (moment_instant(moment_add_days(zone, start, sign * days)) - limit) > 0)
        days--;
    return sign * days;
}

int64_t moment_whole_months(const time_zone *zone, moment start, moment end) {
    int128 limit = moment_instant(end);
    int sign = limit < moment_instant(start) ? -1 : 1;
    int64_t months = MAX(sign * (moment_month_number(end) - moment_month_number(start)), 0);
    while (months &&
           sign * (moment_instant(moment_add_months(zone, start, sign * months)) - limit) > 0)
        months--;
    return sign * months;
}
