/* finish.c: merges nodes that execution runs as one, and adds hints for it. */
#include "expr/bind.h"
#include "optimizer/cost/estimate.h"
#include "optimizer/passes.h"

/* Filter(p, Scan) => Scan(p). */
static volley_status merge_into_scan(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *filter = *slot, *scan = filter->inputs.items[0];
    if (scan->kind != PLAN_SCAN) return VOLLEY_OK;
    scan->columns = filter->columns;
    scan->estimated_rows = filter->estimated_rows;
    *slot = scan;
    return opt_append(ctx, &scan->scan.filters, filter->filter.conditions, err);
}

static volley_status add_key_ranges(opt_context *ctx, plan_node *node, volley_error *err) {
    LIST_EACH (key, node->aggregate.keys) {
        key_range range = (*key)->kind == EXPR_COLUMN && type_storage((*key)->type) != STORAGE_I128
                              ? opt_facts(ctx, *key).range
                              : (key_range){0};
        LIST_PUSH(ctx->owner, &node->aggregate.key_ranges, range);
    }
    return VOLLEY_OK;
}

/* CAST(a AS wider) = b => a = TRY_CAST(b AS the type of a), for integers, so that a runtime filter
 * can test the column itself. A value of b that does not fit matches nothing either way. */
static volley_status uncast_probe_keys(opt_context *ctx, plan_node *join, volley_error *err) {
    LIST_EACH (key, join->join.keys) {
        const expr *probe = (*key)->args[0], *build = (*key)->args[1];
        if ((*key)->op != COMPARE_EQ || probe->kind != EXPR_CAST || probe->can_fail ||
            probe->is_try)
            continue;
        const expr *operand = probe->args[0];
        if (!type_is_integer(probe->type) || !type_is_integer(operand->type)) continue;
        TRY(expr_bind_cast(ctx->owner, build, operand->type, true, &build, err));
        *key = NEED(expr_compare(ctx->owner, COMPARE_EQ, operand, build));
    }
    return VOLLEY_OK;
}

/* Whether what reads the projection could read its input's columns instead. */
static bool is_transparent(const plan_node *project, bool is_pin) {
    const plan_node *input = project->inputs.items[0];
    if (plan_is_positional(input) && input->columns.count != project->columns.count) return false;
    for (uint32_t i = 0; i < project->columns.count; i++) {
        const expr *column = project->columns.items[i], *source = project->project.exprs.items[i];
        if (is_pin ? strcmp(column->column.name, source->column.name) != 0
                   : !expr_equal(column, source))
            return false;
        if (plan_is_positional(input) && !expr_equal(source, input->columns.items[i])) return false;
    }
    return true;
}

/* Removes a projection that only picks columns, each once, or merges it with one beneath. */
static volley_status merge_project(opt_context *ctx, plan_node **slot, bool is_pin,
                                   volley_error *err) {
    plan_node *project = *slot, *input = project->inputs.items[0];
    column_map picked = {0}, definitions = {0};
    LIST_EACH (tree, project->project.exprs) {
        if ((*tree)->kind != EXPR_COLUMN || opt_lookup(&picked, *tree)) return VOLLEY_OK;
        TRY(opt_map(ctx, &picked, *tree, *tree, err));
    }
    if (input->kind == PLAN_PROJECT) {
        TRY(opt_map_all(ctx, &definitions, input->columns, input->project.exprs, err));
        project->inputs = input->inputs;
        return opt_substitute_in(ctx, project, &definitions, err);
    }
    if (is_transparent(project, is_pin)) {
        input->columns = project->project.exprs;
        *slot = input;
    }
    return VOLLEY_OK;
}

static volley_status finish_node(opt_context *ctx, plan_node **slot, bool is_pin,
                                 volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(finish_node(ctx, input, plan_unites_inputs(node), err));
    if (node->kind == PLAN_PROJECT) return merge_project(ctx, slot, is_pin, err);
    if (ctx->is_enabled && node->kind == PLAN_JOIN) return uncast_probe_keys(ctx, node, err);
    if (ctx->is_enabled && node->kind == PLAN_FILTER) return merge_into_scan(ctx, slot, err);
    if (ctx->is_enabled && node->kind == PLAN_AGGREGATE) return add_key_ranges(ctx, node, err);
    return VOLLEY_OK;
}

volley_status opt_finish(opt_context *ctx, plan_node **slot, volley_error *err) {
    return finish_node(ctx, slot, true, err);
}
