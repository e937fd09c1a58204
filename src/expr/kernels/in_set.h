/* in_set.h: the constants of an IN list, ready to be searched. A set lives in an arena, borrows its
 * strings from the list, and does not change once it is built. */
#pragma once
#include "expr/expr.h"
#include "vector/vector.h"

typedef struct in_set in_set;

/* `node` is an EXPR_IN. */
MUST_USE volley_status in_set_create(arena *owner, const expr *node, const in_set **out,
                                     volley_error *err);
/* The value of the IN for each row of a flat vector. */
MUST_USE volley_status in_set_test(const in_set *set, const vector *column, size_t count,
                                   arena *scratch, vector *out, volley_error *err);
