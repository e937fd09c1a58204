/* inline_shared.c: Shared(x) => x, if x has one reader or is cheap to repeat. Each reader can then
 * push its own filters into it. Only small plans are copied, and a plan is measured after its own
 * readers were replaced, so the whole grows by a constant factor at most. */
#include "optimizer/cost/estimate.h"
#include "optimizer/passes.h"
#include "optimizer/properties.h"

enum { JOINED_NODES_MAX = 12, MULTIPLICATION_MIN = 4 };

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

static bool only_joins_tables(const plan_node *node, int *budget) {
    bool is_inner_join =
        node->kind == PLAN_JOIN && node->join.kind == JOIN_INNER && !node->join.is_dependent;
    bool fits = is_inner_join || node->kind == PLAN_SCAN || node->kind == PLAN_FILTER ||
                node->kind == PLAN_PROJECT;
    if (!fits || --*budget < 0 || opt_node_is_volatile(node)) return false;
    LIST_EACH (input, node->inputs)
        if (!only_joins_tables(*input, budget)) return false;
    return true;
}

static volley_status estimate_tree(opt_context *ctx, plan_node *node, double *scanned_rows,
                                   volley_error *err) {
    LIST_EACH (input, node->inputs) TRY(estimate_tree(ctx, *input, scanned_rows, err));
    TRY(opt_estimate(ctx, node, err));
    if (node->kind == PLAN_SCAN) *scanned_rows += node->estimated_rows;
    return VOLLEY_OK;
}

/* A join that multiplies its rows makes them faster than a spool could keep them. */
static volley_status is_worth_repeating(opt_context *ctx, plan_node *body, bool *out,
                                        volley_error *err) {
    *out = opt_is_cheap_to_repeat(body);
    if (*out || !only_joins_tables(body, &(int){JOINED_NODES_MAX})) return VOLLEY_OK;
    double scanned_rows = 0;
    TRY(estimate_tree(ctx, body, &scanned_rows, err));
    *out = body->estimated_rows > MULTIPLICATION_MIN * scanned_rows;
    return VOLLEY_OK;
}

static volley_status inline_readers(inliner *self, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(inline_readers(self, input, err));
    if (node->kind != PLAN_SHARED || node->shared.plan->must_materialize) return VOLLEY_OK;
    opt_context *ctx = self->ctx;
    plan_node *body = node->shared.plan->root;
    if (id_map_number(&self->reader_counts, node->shared.plan->id) > 1) {
        bool is_worth_it;
        TRY(is_worth_repeating(ctx, body, &is_worth_it, err));
        if (!is_worth_it) return VOLLEY_OK;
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
