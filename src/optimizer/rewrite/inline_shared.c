/* inline_shared.c: Shared(x) => x, if x has one reader or is cheap to repeat. Each reader can then
 * push its own filters into it. Only small plans are copied, and a plan is measured after its own
 * readers were replaced, so the whole grows by a constant factor at most. */
#include "optimizer/passes.h"
#include "optimizer/properties.h"

typedef struct inliner {
    opt_context *ctx;
    id_map reader_counts;
} inliner;

static volley_status count_readers(inliner *self, const plan_node *node, volley_error *err) {
    LIST_EACH (input, node->inputs) TRY(count_readers(self, *input, err));
    if (node->kind != PLAN_SHARED) return VOLLEY_OK;
    uint32_t id = node->shared.plan->id, count = id_map_number(&self->reader_counts, id);
    return id_map_put_number(self->ctx->scratch, &self->reader_counts, id, count + 1, err);
}

static volley_status inline_readers(inliner *self, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(inline_readers(self, input, err));
    if (node->kind != PLAN_SHARED || node->shared.plan->must_materialize) return VOLLEY_OK;
    opt_context *ctx = self->ctx;
    plan_node *body = node->shared.plan->root;
    if (id_map_number(&self->reader_counts, node->shared.plan->id) > 1) {
        if (!opt_is_cheap_to_repeat(body)) return VOLLEY_OK;
        TRY(plan_copy(ctx->plan, body, &body, err));
    }
    *slot = NEED(plan_new_node(ctx->plan, PLAN_PROJECT, body, NULL));
    for (uint32_t i = 0; i < node->columns.count; i++) {
        const expr *source = body->columns.items[node->shared.positions.items[i]];
        TRY(opt_project_column(ctx, *slot, node->columns.items[i], source, err));
    }
    return VOLLEY_OK;
}

volley_status opt_inline_shared(opt_context *ctx, plan_node **slot, volley_error *err) {
    inliner self = {.ctx = ctx};
    shared_plan_list plans;
    TRY(plan_list_shared(ctx->scratch, *slot, &plans, err));
    TRY(count_readers(&self, *slot, err));
    LIST_EACH (plan, plans) TRY(count_readers(&self, (*plan)->root, err));
    LIST_EACH (plan, plans) TRY(inline_readers(&self, &(*plan)->root, err));
    return inline_readers(&self, slot, err);
}
