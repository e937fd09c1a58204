/* optimizer.h: turns a bound plan into one that execution accepts, and into a fast one. */
#pragma once
#include "plan/plan.h"

/* Rewrites the plan in place. The root keeps the number, order and types of its columns. The result
 * has no dependent join and no distinct aggregate. With `is_enabled` false it does only that, and
 * finds join keys; tests compare the two. */
MUST_USE volley_status opt_optimize(plan_context *context, bool is_enabled, plan_node **root,
                                    volley_error *err);
