/* collate.h: binding AST_COLLATE. What is made lives in the binder's arena. */
#pragma once
#include "sql/binder/binder.h"

/* If *node compares operands of which one has a collation, replaces it by one that compares keys.
 */
MUST_USE volley_status collate_spread(binder *b, const ast_expr **node, volley_error *err);
MUST_USE volley_status collate_bind(binder *b, scope *s, const ast_expr *node, const expr **out,
                                    volley_error *err);
/* Replaces a bound operand by its key. */
MUST_USE volley_status collate_make_key(binder *b, const ast_expr *collate, const expr **operand,
                                        volley_error *err);
