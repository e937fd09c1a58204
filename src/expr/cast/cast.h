/* cast.h: which casts exist, what can be known of them from the types, and the conversions
 * themselves. Nothing here keeps state, but a TIMESTAMPTZ is in time_zone_in_use. */
#pragma once
#include "expr/function.h"

/* Integers and decimals: a stored integer, scaled by a power of ten. */
static inline bool cast_is_exact_number(sql_type type) {
    return type_is_integer(type) || type.id == TYPE_DECIMAL;
}
static inline bool cast_is_instant(sql_type type) {
    return type.id == TYPE_DATE || (type.id >= TYPE_TIMESTAMP_S && type.id <= TYPE_TIMESTAMPTZ_NS);
}
/* How many digits an exact number can have before the point. */
int cast_whole_digits(sql_type type);
/* The decimal type that holds an exact number, as far as 38 digits can. */
sql_type cast_decimal_for(sql_type type);

bool cast_exists(sql_type from, sql_type to);
/* Whether a value may change to `to` without being asked to. */
bool cast_is_implicit(sql_type from, type_id to);
bool cast_can_fail(sql_type from, sql_type to);
/* Whether the cast goes between instants and the readings of a clock that is not UTC's. */
bool cast_crosses_zone(sql_type from, sql_type to);
/* False if it does, and the zone's offset changes near `item`, which has either type. */
bool cast_is_steady_at(sql_type from, sql_type to, const value *item);
/* a <= b implies cast(a) <= cast(b), where both succeed and the cast is steady at either. */
bool cast_keeps_order(sql_type from, sql_type to);
/* a < b implies cast(a) < cast(b), on the same terms. */
bool cast_keeps_distinct(sql_type from, sql_type to);
/* Whether the cast of this vector is the same bytes under another type. */
bool cast_is_free(const vector *column, sql_type to);

/* Computes an EXPR_CAST node, as a function with these flags would. */
#define CAST_KERNEL_FLAGS (FUNC_STRICT | FUNC_TAKES_NARROW | FUNC_CHECKS_NULLS)
func_kernel cast_kernel;
/* Casts at most BATCH_ROWS_MAX rows of any shape, in place. */
MUST_USE volley_status cast_vector(vector *column, size_t count, sql_type to, bool is_try,
                                   arena *scratch, volley_error *err);
/* Applies an EXPR_CAST node to one value in place of its argument. A string is in `owner`. */
MUST_USE volley_status cast_apply(const expr *cast, const value *item, arena *owner, value *out,
                                  volley_error *err);
/* The same for a plain CAST to `type`. */
MUST_USE volley_status cast_value(const value *item, sql_type type, arena *owner, value *out,
                                  volley_error *err);
