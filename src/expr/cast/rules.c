#include "expr/cast/cast.h"

#include "expr/cast/nested.h"
#include "vector/time_zone.h"
#include <float.h>

int cast_whole_digits(sql_type type) {
    static const uint8_t digits[TYPE_COUNT] = {
        [TYPE_BOOLEAN] = 1,   [TYPE_TINYINT] = 3,  [TYPE_SMALLINT] = 5, [TYPE_INTEGER] = 10,
        [TYPE_BIGINT] = 19,   [TYPE_HUGEINT] = 39, [TYPE_UTINYINT] = 3, [TYPE_USMALLINT] = 5,
        [TYPE_UINTEGER] = 10, [TYPE_UBIGINT] = 20};
    return type.id == TYPE_DECIMAL ? type.precision - type.scale : digits[type.id];
}

sql_type cast_decimal_for(sql_type type) {
    if (type.id == TYPE_DECIMAL) return type;
    int digits = cast_whole_digits(type);
    return type_decimal(MIN(MAX(digits, 1), DECIMAL_DIGITS_MAX), 0);
}

static bool is_number_or_boolean(sql_type type) {
    return type_is_numeric(type) || type.id == TYPE_BOOLEAN;
}

static bool is_time(sql_type type) {
    return type_is_time_of_day(type.id) || type.id == TYPE_TIMETZ;
}

bool cast_exists(sql_type from, sql_type to) {
    if (from.id == TYPE_NULL || to.id == TYPE_VARCHAR || type_equal(from, to)) return true;
    if (to.id == TYPE_NULL) return false;
    if (from.id == TYPE_VARCHAR) return true;
    if (type_is_nested(from)) return cast_nested_exists(from, to);
    if (is_number_or_boolean(from)) return is_number_or_boolean(to);
    if (cast_is_instant(from)) return cast_is_instant(to) || (is_time(to) && from.id != TYPE_DATE);
    if (is_time(from)) return is_time(to);
    return (from.id == TYPE_UUID && to.id == TYPE_BLOB) ||
           (from.id == TYPE_BLOB && to.id == TYPE_UUID);
}

/* Whether every value of one exact number type is in the range of another, once rounded. */
static bool range_fits(sql_type from, sql_type to) {
    int128 from_min = 0, from_max = 1, to_min, to_max;
    if (from.id != TYPE_BOOLEAN) type_range(from, &from_min, &from_max);
    type_range(to, &to_min, &to_max);
    if (to.scale >= from.scale) {
        int128 factor = decimal_power_of_ten(to.scale - from.scale);
        return from_min >= to_min / factor && from_max <= to_max / factor;
    }
    int128 rounded_up = decimal_power_of_ten(cast_whole_digits(from) + to.scale);
    return -rounded_up >= to_min && rounded_up <= to_max;
}

bool cast_is_implicit(sql_type from, type_id to) {
    if (from.id == to || from.id == TYPE_NULL) return true;
    if (type_is_integer(from) && type_is_integer(type_of(to))) return range_fits(from, type_of(to));
    if (type_is_numeric(from)) return to > from.id && to >= TYPE_DECIMAL && to <= TYPE_DOUBLE;
    if (cast_is_instant(from) && from.id <= TYPE_TIMESTAMP)
        return to > from.id && cast_is_instant(type_of(to));
    if (type_is_zoned(from.id)) return type_is_zoned(to);
    return from.id == TYPE_TIMESTAMP_NS && to == TYPE_TIMESTAMP;
}

bool cast_crosses_zone(sql_type from, sql_type to) {
    return type_is_zoned(from.id) != type_is_zoned(to.id) && cast_is_instant(from) &&
           cast_is_instant(to) && !time_zone_is_utc(time_zone_in_use);
}

bool cast_is_steady_at(sql_type from, sql_type to, const value *item) {
    if (!cast_crosses_zone(from, to)) return true;
    int128 micros = value_to_integer(item);
    if (item->type.id == TYPE_DATE) micros *= MICROS_PER_DAY;
    if (type_counts_nanos(item->type.id)) micros /= NANOS_PER_MICRO;
    return time_zone_is_steady(time_zone_in_use, micros);
}

bool cast_can_fail(sql_type from, sql_type to) {
    if (from.id == TYPE_NULL || type_is_plain_text(to) || type_equal(from, to)) return false;
    if (to.is_json || from.is_json) return true;
    if (from.id == TYPE_VARCHAR || from.id == TYPE_BLOB) return true;
    if (type_is_nested(from)) return cast_nested_can_fail(from, to);
    if (cast_is_exact_number(to)) return type_is_float(from) || !range_fits(from, to);
    if (to.id == TYPE_FLOAT) return from.id == TYPE_DOUBLE;
    if (to.id != TYPE_DATE && cast_crosses_zone(from, to)) return true;
    return from.id == TYPE_DATE || is_time(to) || type_counts_nanos(to.id) ||
           type_tick_micros(to.id) > type_tick_micros(from.id);
}

/* Whether a float type has enough digits to tell all values of an exact one apart. */
static bool float_resolves(sql_type exact, sql_type real) {
    return cast_whole_digits(exact) + exact.scale <= (real.id == TYPE_FLOAT ? FLT_DIG : DBL_DIG);
}

bool cast_keeps_order(sql_type from, sql_type to) {
    if (cast_is_instant(from)) return cast_is_instant(to);
    return type_is_numeric(from) && type_is_numeric(to);
}

/* Whether each value of one type of date or timestamp is a whole number of another's ticks. */
static bool ticks_divide(type_id from, type_id to) {
    if (from == TYPE_DATE || type_counts_nanos(to)) return true;
    return to != TYPE_DATE && !type_counts_nanos(from) &&
           type_tick_micros(to) <= type_tick_micros(from);
}

bool cast_keeps_distinct(sql_type from, sql_type to) {
    if (cast_is_instant(from)) return cast_is_instant(to) && ticks_divide(from.id, to.id);
    if (!cast_is_exact_number(from)) return from.id == TYPE_FLOAT && to.id == TYPE_DOUBLE;
    if (type_is_float(to)) return float_resolves(from, to);
    return cast_is_exact_number(to) && to.scale >= from.scale;
}

static bool is_microsecond_instant(sql_type type) {
    return cast_is_instant(type) && type.id != TYPE_DATE && !type_counts_nanos(type.id);
}

bool cast_is_free(const vector *column, sql_type to) {
    sql_type from = column->type;
    if (type_equal(from, to) || (from.is_json && to.id == TYPE_VARCHAR)) return true;
    if (is_microsecond_instant(from))
        return is_microsecond_instant(to) && ticks_divide(from.id, to.id) &&
               !cast_crosses_zone(from, to);
    if (!cast_is_exact_number(from) || !cast_is_exact_number(to)) return false;
    storage_kind storage = type_storage(to);
    bool is_held =
        column->storage == storage || (column->storage == STORAGE_I64 && storage == STORAGE_I128);
    return is_held && from.scale == to.scale && range_fits(from, to);
}
