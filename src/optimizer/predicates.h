/* predicates.h: reasoning about conditions. Results are in the context's arenas. */
#pragma once
#include "optimizer/context.h"

/* Which columns an expression reads, relative to a set. */
typedef enum opt_reads {
    READS_NOTHING = 0,
    READS_OUTSIDE = 1,
    READS_INSIDE = 2,
    READS_BOTH = 3,
} opt_reads;
opt_reads opt_reads_of(const expr *tree, const column_map *set);
bool opt_reads_column(const expr *tree, const expr *column);

/* The terms of an AND or OR of that kind, or else the tree alone. Borrows from *tree. */
expr_list opt_terms(const expr *const *tree, expr_kind kind);
/* Appends the conjuncts of a predicate, with those common to all branches of an OR taken out. */
MUST_USE volley_status opt_split_conjuncts(opt_context *ctx, const expr *predicate, expr_list *out,
                                           volley_error *err);
/* A predicate on the columns of `set` alone that an OR implies, or NULL if there is none. */
MUST_USE volley_status opt_implied_by_or(opt_context *ctx, const expr *predicate,
                                         const column_map *set, const expr **out,
                                         volley_error *err);

static inline bool opt_is_comparison(const expr *tree, compare_op op) {
    return tree->kind == EXPR_COMPARE && tree->op == op;
}
bool opt_is_column_equality(const expr *predicate);
/* Whether this is = or IS NOT DISTINCT FROM between an expression that reads only `set` and one
 * that reads none of it. If so, *inside is the index of the first. */
bool opt_is_equality_across(const expr *predicate, const column_map *set, uint32_t *inside);

/* Whether the predicate is never TRUE when all columns of the set, or the one column, are NULL. */
bool opt_rejects_null_row(const expr *predicate, const column_map *set);
bool opt_rejects_null(const expr *predicate, const expr *column);
