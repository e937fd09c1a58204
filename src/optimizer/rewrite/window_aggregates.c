/* window_aggregates.c: takes from windows the work that other operators do better.
 *
 * An aggregate over whole partitions needs no sort:
 *
 *     Window(f OVER (PARTITION BY p), x) => Join(p IS NOT DISTINCT FROM p', x, Aggregate(p', f, x))
 *
 * A frame that starts with its partition has a value once it has that value's first row. So a
 * second sort, which can spill, replaces the table of the values that have been seen:
 *
 *     f(DISTINCT a) OVER (PARTITION BY p ORDER BY o)
 *         => f(a) FILTER (row_number() OVER (PARTITION BY p, a ORDER BY o) = 1) OVER (the same) */
#include "optimizer/passes.h"
#include "optimizer/properties.h"

/* Each rewrite deepens the plan, so a tree gets no more than this many. */
enum { REWRITES_MAX = 64 };

static bool starts_with_partition(const window_call *call) {
    return call->function == WINDOW_AGGREGATE && call->frame.exclusion == FRAME_EXCLUDE_NONE &&
           call->frame.edges[0] == FRAME_UNBOUNDED_PRECEDING;
}

/* Grouping takes the rows in any order. Even without ORDER BY, a list is expected in the input's.
 */
static bool can_group(const window_call *call) {
    bool is_unordered = call->peer_key_count == call->partition_key_count;
    return window_call_spans_partition(call) && call->function == WINDOW_AGGREGATE &&
           (call->call.ignores_order || (is_unordered && !call->call.steps->holds_log));
}

/* A second source of the rows in *slot. `twins` maps the columns of the first to its own. */
static volley_status read_again(opt_context *ctx, plan_node **slot, plan_node **out,
                                column_map *twins, volley_error *err) {
    expr_list columns = {0}, copies = {0};
    if (!opt_is_cheap_to_repeat(*slot) && (*slot)->kind != PLAN_SHARED)
        TRY(opt_share(ctx, slot, "window rows", err));
    TRY(plan_copy(ctx->plan, *slot, out, err));
    TRY(opt_outputs(ctx, *slot, &columns, err));
    TRY(opt_outputs(ctx, *out, &copies, err));
    return opt_map_all(ctx, twins, columns, copies, err);
}

static volley_status join_groups(opt_context *ctx, plan_node **slot, plan_node *window,
                                 uint32_t key_count, volley_error *err) {
    plan_node *rows;
    column_map twins = {0};
    TRY(read_again(ctx, &window->inputs.items[0], &rows, &twins, err));
    plan_node *groups = NEED(plan_new_node(ctx->plan, PLAN_AGGREGATE, rows, NULL));
    /* This kind is never flipped: the groups are the fewer, and the rows keep their order. */
    plan_node *join = *slot = NEED(opt_new_join(ctx, JOIN_SINGLE, *slot, groups));
    for (uint32_t i = 0; i < key_count; i++) {
        const expr *key = window->window.keys.items[i].column;
        const expr *column = NEED(opt_fresh_column(ctx, key));
        LIST_PUSH(ctx->owner, &groups->aggregate.keys, key);
        LIST_PUSH(ctx->owner, &groups->columns, column);
        LIST_PUSH(ctx->owner, &join->join.conditions,
                  NEED(expr_compare(ctx->owner, COMPARE_NOT_DISTINCT, key, column)));
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < window->window.calls.count; i++) {
        window_call call = window->window.calls.items[i];
        const expr *result = window->window.results.items[i];
        if (can_group(&call) && call.partition_key_count == key_count) {
            LIST_PUSH(ctx->owner, &groups->aggregate.calls, call.call);
            LIST_PUSH(ctx->owner, &groups->columns, result);
            continue;
        }
        window->window.calls.items[kept] = call;
        window->window.results.items[kept++] = result;
    }
    window->window.calls.count = window->window.results.count = kept;
    return opt_substitute_in(ctx, groups, &twins, err);
}

/* If the node sorts anyway, only a call with a large state is worth grouping. */
static const window_call *choose_grouped(const plan_node *window) {
    bool can_group_all = true;
    LIST_EACH (call, window->window.calls) {
        if (can_group(call) && (call->call.is_distinct || call->call.steps->holds_log)) return call;
        can_group_all &= can_group(call);
    }
    return can_group_all && window->window.calls.count ? window->window.calls.items : NULL;
}

/* Both sorts are stable, so rows of one value reach the window in the order of their numbers. */
static volley_status flag_first_rows(opt_context *ctx, plan_node *window, window_call *call,
                                     volley_error *err) {
    plan_node **slot = &window->inputs.items[0];
    plan_node *numbering = *slot = NEED(plan_new_node(ctx->plan, PLAN_WINDOW, *slot, NULL));
    sort_key_list *keys = &numbering->window.keys;
    const expr *filter = call->call.filter;
    for (uint32_t i = 0; i < call->partition_key_count; i++)
        LIST_PUSH(ctx->owner, keys, window->window.keys.items[i]);
    LIST_EACH (arg, call->call.args)
        if ((*arg)->kind == EXPR_COLUMN) LIST_PUSH(ctx->owner, keys, (sort_key){*arg});
    if (filter && filter->kind == EXPR_COLUMN) LIST_PUSH(ctx->owner, keys, (sort_key){filter});
    window_call row_number = window_row_number(keys->count);
    for (uint32_t i = call->partition_key_count; i < window->window.keys.count; i++)
        LIST_PUSH(ctx->owner, keys, window->window.keys.items[i]);
    row_number.peer_key_count = keys->count;
    const expr *number = NEED(plan_new_column(ctx->plan, "row_number", row_number.call.type));
    LIST_PUSH(ctx->owner, &numbering->window.calls, row_number);
    LIST_PUSH(ctx->owner, &numbering->window.results, number);

    const expr *one = NEED(opt_integer(ctx, number->type, 1));
    const expr *tests[] = {NEED(expr_compare(ctx->owner, COMPARE_EQ, number, one)), filter};
    call->call.is_distinct = false;
    call->call.filter = NEED(plan_new_column(ctx->plan, "is_first", tests[0]->type));
    TRY(opt_add_project(ctx, slot, numbering, err));
    return opt_project_column(ctx, *slot, call->call.filter,
                              NEED(expr_make(ctx->owner, EXPR_AND, tests, filter ? 2 : 1)), err);
}

static volley_status rewrite(opt_context *ctx, plan_node **slot, int *budget, volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(rewrite(ctx, input, budget, err));
    if (node->kind != PLAN_WINDOW) return VOLLEY_OK;
    for (const window_call *call; *budget > 0 && (call = choose_grouped(node)); --*budget)
        TRY(join_groups(ctx, slot, node, call->partition_key_count, err));
    LIST_EACH (call, node->window.calls) {
        /* Without ORDER BY, the window follows the order of its input, which must then stay. */
        bool is_ordered = call->peer_key_count > call->partition_key_count;
        if (call->call.is_distinct && starts_with_partition(call) && is_ordered && --*budget >= 0)
            TRY(flag_first_rows(ctx, node, call, err));
    }
    return VOLLEY_OK;
}

volley_status opt_rewrite_window_aggregates(opt_context *ctx, plan_node **slot, volley_error *err) {
    return rewrite(ctx, slot, &(int){REWRITES_MAX}, err);
}
