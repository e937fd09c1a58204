/* literal.h: constants written in a query, which may take the type of what they meet. */
#pragma once
#include "expr/expr.h"
#include "expr/kernels/integers.h"

static inline bool literal_is_text(const expr *node) {
    return node->kind == EXPR_CONSTANT && node->is_literal && node->type.id == TYPE_VARCHAR;
}

/* Whether this is an integer literal, and `type` an integer type that holds it. */
static inline bool literal_fits(const expr *node, sql_type type) {
    return node->kind == EXPR_CONSTANT && node->is_literal && type_is_integer(node->type) &&
           type_is_integer(type) &&
           integer_range_holds(integer_range_of(type), value_to_integer(&node->constant));
}
