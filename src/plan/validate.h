/* validate.h: the check that stands between the optimizer and execution. */
#pragma once
#include "plan/plan.h"

/* Fails unless the plan is one that execution accepts: each column that a node uses or passes on is
 * provided by an input, with the same type, and nothing is left for the optimizer to rewrite. */
MUST_USE volley_status plan_validate(arena *scratch, const plan_node *root, volley_error *err);
