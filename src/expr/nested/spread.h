/* spread.h: puts numbered values in their places, for PIVOT. The result lives in `owner`. */
#pragma once
#include "expr/expr.h"

/* `pairs` is a list of structs of a BIGINT and a value. The result is a list of `length` elements
 * that has each value at its number, counted from 0, and NULL elsewhere. A pair whose number is
 * NULL or too large is left out. */
MUST_USE volley_status expr_spread(arena *owner, const expr *pairs, uint32_t length,
                                   const expr **out, volley_error *err);
