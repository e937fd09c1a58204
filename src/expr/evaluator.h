/* evaluator.h: computes expressions over batches. Each worker has its own evaluator, which keeps
 * compiled patterns and the results for dictionary entries from one batch to the next. */
#pragma once
#include "expr/expr.h"
#include "vector/batch.h"

typedef struct evaluator evaluator;

/* `layout` lists the EXPR_COLUMN nodes that the columns of each batch stand for. A subexpression
 * that occurs twice is computed once. The evaluator lives in `owner` and is freed with it. */
MUST_USE volley_status evaluator_create(arena *owner, expr_list exprs, expr_list layout,
                                        evaluator **out, volley_error *err);
/* Writes one vector per expression, of any shape. They borrow from `input`, from `scratch` and,
 * until its next call, from the evaluator. Only the columns that the expressions name are read. */
MUST_USE volley_status evaluator_run(evaluator *self, const batch *input, arena *scratch,
                                     vector *out, volley_error *err);
/* Selects the rows for which every expression is TRUE. One that can fail sees only the rows that
 * passed those before it. `selection` has room for the rows and SELECTION_SLACK. */
MUST_USE volley_status evaluator_select(evaluator *self, const batch *input, arena *scratch,
                                        uint32_t *selection, size_t *count, volley_error *err);

/* Computes a tree that reads no column. A string result is in `owner`. */
MUST_USE volley_status expr_evaluate_constant(arena *owner, const expr *tree, value *out,
                                              volley_error *err);
