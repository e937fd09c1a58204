/* correlation.h: the state of removing one dependent join, which unnest.c and decorrelate.c share.
 * It lives in the optimizer's scratch arena. */
#pragma once
#include "optimizer/context.h"

typedef struct correlation {
    opt_context *ctx;
    plan_node *join;
    column_map left;   /* All that the left side offers. */
    expr_list outer;   /* Those of them that the right side reads. */
    id_map correlated; /* The nodes that read one, themselves or in an input. */
    bool needs_domain; /* The right side could fail on values that the left side does not have. */
    shared_plan *shared_left; /* Made when the domain is first needed. */
} correlation;

static inline bool opt_is_correlated(const correlation *self, const plan_node *node) {
    return id_map_get(&self->correlated, node->id) != NULL;
}

/* Makes the right side independent, and adds the conditions that match it to the left side. */
MUST_USE volley_status opt_decorrelate(correlation *self, volley_error *err);
/* The same for a right side that is an aggregate without keys, and a join in *slot that has no
 * conditions. This form needs no domain for the rows without a group. */
MUST_USE volley_status opt_decorrelate_scalar(correlation *self, plan_node **slot,
                                              volley_error *err);
