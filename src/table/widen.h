/* widen.h: the common type of one column in several files. Unlike SQL's implicit casts, widening
 * never rounds: BIGINT and DOUBLE have no common type. */
#pragma once
#include "vector/type.h"

/* Finds the narrowest type that holds every value of these distinct types, whatever their order.
 * There is one if there is one for each pair. */
bool widen_types(const sql_type *types, size_t count, sql_type *out);
