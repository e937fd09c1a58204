/* merge.h: makes one tree serve for another that gives the same rows, though it may have been
 * pruned to other columns. Both are free of volatile calls and have their joins ordered. */
#pragma once
#include "optimizer/context.h"

/* Whether two nodes of this kind can be compared. */
bool opt_can_merge(plan_kind kind);

/* Compares the trees, which uses up some of *budget, and gives up when none is left. If they are
 * the same, adds to `kept` the columns that only `other` has, and sets *is_merged. Each column that
 * `other` offers is then offered by `kept`: as its entry in `twins`, or else under its own id. The
 * nodes that merely pass columns on have to be pruned again. */
MUST_USE volley_status opt_merge(opt_context *ctx, plan_node *kept, const plan_node *other,
                                 int64_t *budget, column_map *twins, bool *is_merged,
                                 volley_error *err);
