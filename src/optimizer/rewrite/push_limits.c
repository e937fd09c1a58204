/* push_limits.c: lets operators know how few rows are wanted of them. */
#include "optimizer/passes.h"
#include "optimizer/properties.h"

static volley_status push_limit(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *limit = *slot, *input = limit->inputs.items[0];
    /* Limit(Project(x)) => Project(Limit(x)). */
    while (input->kind == PLAN_PROJECT) {
        *slot = input;
        slot = &input->inputs.items[0];
        input = limit->inputs.items[0] = *slot;
        *slot = limit;
    }
    uint64_t keep;
    if (__builtin_add_overflow(limit->limit.count, limit->limit.offset, &keep) ||
        keep == LIMIT_NONE || !keep)
        return VOLLEY_OK;
    /* Limit(count, offset, Sort(x)) => Limit(count, offset, TopN(count + offset, x)). */
    if (input->kind == PLAN_SORT && !opt_sort_drops_rows(input)) {
        input->sort.limit = keep;
        if (!limit->limit.offset) *slot = input;
    }
    /* Limit(Union(x, y)) => Limit(Union(Limit(x), Limit(y))), where that makes a top-N. */
    for (uint32_t i = 0; input->kind == PLAN_UNION_ALL && i < input->inputs.count; i++) {
        plan_node **branch = &input->inputs.items[i];
        while ((*branch)->kind == PLAN_PROJECT) branch = &(*branch)->inputs.items[0];
        if ((*branch)->kind == PLAN_SORT) TRY(opt_add_limit(ctx, branch, keep, err));
    }
    return VOLLEY_OK;
}

/* Whether the join only asks if its right side has a row. */
static bool tests_existence(const plan_node *node) {
    return node->kind == PLAN_JOIN && !plan_join_gives(node->join.kind, 1) &&
           !node->join.conditions.count && !node->join.mark_test;
}

volley_status opt_push_limits(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    if (node->kind == PLAN_LIMIT) TRY(push_limit(ctx, slot, err));
    if (tests_existence(node)) TRY(opt_add_limit(ctx, &node->inputs.items[1], 1, err));
    LIST_EACH (input, node->inputs) TRY(opt_push_limits(ctx, input, err));
    return VOLLEY_OK;
}
