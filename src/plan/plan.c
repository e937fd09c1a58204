#include "plan/plan.h"

const expr *plan_new_column(plan_context *context, const char *name, sql_type type) {
    return expr_column(context->owner, context->column_count++, name, type);
}

plan_node *plan_new_node(plan_context *context, plan_kind kind, plan_node *left, plan_node *right) {
    plan_node *node = arena_alloc_zeroed(context->owner, sizeof *node);
    plan_node **inputs =
        arena_copy(context->owner, (plan_node *[]){left, right}, sizeof(plan_node *[2]));
    if (!node || !inputs) return NULL;
    assert(left || !right);
    node->kind = kind;
    node->id = context->node_count++;
    node->inputs = (plan_node_list){.items = inputs, .count = !!left + !!right, .capacity = 2};
    return node;
}

void plan_window_trim_keys(plan_node *window) {
    uint32_t count = 0;
    LIST_EACH (call, window->window.calls) count = MAX(count, call->peer_key_count);
    window->window.keys.count = count;
}

bool plan_window_partitions_by(const plan_node *window, const expr *column) {
    uint32_t count = window->window.keys.count;
    LIST_EACH (call, window->window.calls) count = MIN(count, call->partition_key_count);
    for (uint32_t i = 0; i < count; i++)
        if (expr_equal(window->window.keys.items[i].column, column)) return true;
    return false;
}

volley_status plan_list_unnested(arena *owner, const plan_node *node, expr_list *out,
                                 volley_error *err) {
    LIST_EACH (column, node->unnest.elements) LIST_PUSH(owner, out, *column);
    if (node->unnest.ordinality) LIST_PUSH(owner, out, node->unnest.ordinality);
    return VOLLEY_OK;
}
