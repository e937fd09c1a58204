/* ranks.h: finds the values that would stand at given places if an array were sorted. Values of up
 * to 8 bytes are not sorted for it, so the time is linear. Nothing here keeps state. */
#pragma once
#include "vector/value.h"

/* Writes the value of rank ranks[i], counted from 0, to out[i]. Each rank is below `count`.
 * `values` stays as it is, and needs no alignment if its items have up to 8 bytes. */
MUST_USE volley_status ranks_find(value *out, sql_type type, const void *values, size_t count,
                                  const uint32_t *ranks, size_t rank_count, arena *scratch,
                                  volley_error *err);
