/* properties.h: what the shape of a plan proves about its rows. Statistics can lie, so they play no
 * part. False means "not proven". */
#pragma once
#include "optimizer/context.h"

/* Whether an expression over the node's output is never NULL. */
bool opt_is_never_null(const plan_node *node, const expr *tree);
/* Whether no two rows agree in all of `columns`. For the empty set: at most one row. */
bool opt_is_unique(const plan_node *node, const column_map *columns);
/* The aggregate without keys that lies under any projections and gives their one row, or NULL. */
plan_node *opt_scalar_aggregate(plan_node *node);

/* Whether the tree is small, only streams rows from tables, and gives the same ones each time. */
bool opt_is_cheap_to_repeat(const plan_node *node);

/* Of the node's own expressions. */
bool opt_node_is_volatile(const plan_node *node);
bool opt_node_can_fail(const plan_node *node);

static inline bool opt_sort_drops_rows(const plan_node *sort) {
    return sort->sort.limit != LIMIT_NONE || sort->sort.offset;
}
/* The input expression behind an output column of a projection or a key of an aggregate, or NULL.
 */
const expr *opt_definition(const plan_node *node, const expr *column);
