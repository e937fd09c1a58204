/* prepare.c: gives each node its own lists, and pins whatever is read by position. */
#include "optimizer/passes.h"

static volley_status prepare_node(opt_context *ctx, plan_node *node, volley_error *err) {
    if (!plan_is_positional(node)) node->columns = (expr_list){0};
    TRY(plan_detach(ctx->owner, node, err));
    ctx->should_sample |= ctx->is_enabled && node->kind == PLAN_JOIN;
    LIST_EACH (input, node->inputs)
        TRY(plan_unites_inputs(node) ? opt_prepare(ctx, input, err)
                                     : prepare_node(ctx, *input, err));
    return VOLLEY_OK;
}

volley_status opt_prepare(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    TRY(opt_add_pin(ctx, slot, node->columns, err));
    return prepare_node(ctx, node, err);
}
