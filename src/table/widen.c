#include "table/widen.h"

/* What some numeric types demand of a common one. */
typedef struct numeric_demand {
    int128 min, max; /* Of the integers. */
    int whole_digits, scale;
    bool has_decimal, has_float, has_double;
} numeric_demand;

static void add_demand(numeric_demand *demand, sql_type type) {
    demand->has_decimal |= type.id == TYPE_DECIMAL;
    demand->has_float |= type.id == TYPE_FLOAT;
    demand->has_double |= type.id == TYPE_DOUBLE;
    demand->scale = MAX(demand->scale, type.scale);
    demand->whole_digits = MAX(demand->whole_digits, type.precision - type.scale);
    if (!type_is_integer(type)) return;
    int128 min, max;
    type_range(type, &min, &max);
    demand->min = MIN(demand->min, min);
    demand->max = MAX(demand->max, max);
    int digits = 0;
    for (; max; max /= 10) digits++;
    demand->whole_digits = MAX(demand->whole_digits, digits);
}

static bool meet_demand(const numeric_demand *demand, sql_type *out) {
    if (demand->has_float || demand->has_double) {
        *out = type_of(demand->has_double || demand->max > 1 << 24 ? TYPE_DOUBLE : TYPE_FLOAT);
        return !demand->has_decimal && demand->max <= INT64_C(1) << 53;
    }
    if (demand->has_decimal) {
        *out = type_decimal(demand->whole_digits + demand->scale, demand->scale);
        return out->precision <= DECIMAL_DIGITS_MAX;
    }
    static const type_id by_width[] = {TYPE_TINYINT,   TYPE_UTINYINT, TYPE_SMALLINT,
                                       TYPE_USMALLINT, TYPE_INTEGER,  TYPE_UINTEGER,
                                       TYPE_BIGINT,    TYPE_UBIGINT,  TYPE_HUGEINT};
    for (size_t i = 0;; i++) {
        int128 min, max;
        *out = type_of(by_width[i]);
        type_range(*out, &min, &max);
        if (min <= demand->min && demand->max <= max) return true;
    }
}

/* The ids of each family of times are in the order of their precision. A value beyond the finer
 * type's years fails its cast. */
static bool is_local_instant(sql_type type) {
    return type.id == TYPE_DATE || type.id == TYPE_TIMESTAMP || type.id == TYPE_TIMESTAMP_NS;
}

bool widen_types(const sql_type *types, size_t count, sql_type *out) {
    numeric_demand demand = {0};
    size_t typed = 0, numeric = 0, instants = 0, zoned = 0, times = 0, texts = 0;
    *out = type_of(TYPE_NULL);
    for (size_t i = 0; i < count; i++) {
        typed += types[i].id != TYPE_NULL;
        numeric += type_is_numeric(types[i]);
        instants += is_local_instant(types[i]);
        zoned += type_is_zoned(types[i].id);
        times += type_is_time_of_day(types[i].id);
        texts += types[i].id == TYPE_VARCHAR;
        add_demand(&demand, types[i]);
        if (types[i].id > out->id || (out->is_json && type_is_plain_text(types[i])))
            *out = types[i];
    }
    if (typed <= 1 || instants == typed || zoned == typed || times == typed || texts == typed)
        return true;
    return numeric == typed && meet_demand(&demand, out);
}
