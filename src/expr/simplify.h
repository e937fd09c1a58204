/* simplify.h: rewriting an expression into a cheaper one with the same type and values. */
#pragma once
#include "expr/expr.h"

/* Folds constants, applies boolean identities, pushes NOT into comparisons, moves casts from
 * columns to constants and turns ORs of equalities into IN. A constant that raises an error stays
 * as it is, to fail only if a row reaches it. *out is `tree` itself if nothing changes. */
MUST_USE volley_status expr_simplify(arena *owner, const expr *tree, const expr **out,
                                     volley_error *err);
