/* windows.c: puts the sort that each window needs beneath it, and uses a bound on a rank:
 *
 *     Filter(row_number <= k, Window(x)) => Window(Sort(k per partition, Shortlist(k, x)))
 *     Filter(rank <= k, Window(x))       => Filter(rank <= k, Window(Sort(Shortlist(k, x))))
 *
 * Both need every call of the node to be one that the later rows of its partition cannot change. */
#include "optimizer/passes.h"
#include "optimizer/predicates.h"

/* A shortlist keeps this many keys for each partition at most. */
enum { SHORTLIST_ROWS_MAX = 1024 };

/* For `column op constant`: the greatest value that passes, or LIMIT_NONE. *is_exact says whether
 * every value from 1 up to it does. */
static uint64_t upper_bound(const expr *condition, const expr *column, bool *is_exact) {
    if (condition->kind != EXPR_COMPARE) return LIMIT_NONE;
    bool is_mirrored = condition->args[0]->kind == EXPR_CONSTANT;
    const expr *bound = condition->args[!is_mirrored];
    if (!expr_equal(condition->args[is_mirrored], column) || bound->kind != EXPR_CONSTANT ||
        bound->constant.is_null || bound->constant.as.i64 < 1)
        return LIMIT_NONE;
    compare_op op = is_mirrored ? compare_op_mirror(condition->op) : condition->op;
    if (op != COMPARE_LT && op != COMPARE_LE && op != COMPARE_EQ) return LIMIT_NONE;
    uint64_t greatest = (uint64_t)bound->constant.as.i64 - (op == COMPARE_LT);
    *is_exact = op != COMPARE_EQ || greatest == 1;
    return greatest;
}

static bool only_looks_back(const plan_node *window) {
    window_call_list calls = window->window.calls;
    LIST_EACH (call, calls)
        if (call->function > WINDOW_DENSE_RANK ||
            call->partition_key_count != calls.items[0].partition_key_count)
            return false;
    return true;
}

static volley_status add_ordering(opt_context *ctx, plan_kind kind, plan_node *above,
                                  sort_key_list keys, volley_error *err) {
    plan_node **slot = &above->inputs.items[0];
    *slot = NEED(plan_new_node(ctx->plan, kind, *slot, NULL));
    (*slot)->sort.limit = LIMIT_NONE;
    LIST_EACH (key, keys) LIST_PUSH(ctx->owner, &(*slot)->sort.keys, *key);
    return VOLLEY_OK;
}

static volley_status add_shortlist(opt_context *ctx, plan_node *sort, uint32_t partition_key_count,
                                   uint64_t limit, volley_error *err) {
    if (!limit || limit > SHORTLIST_ROWS_MAX) return VOLLEY_OK;
    sort_key_list keys = sort->sort.keys;
    keys.count = MIN(keys.count, partition_key_count + 1);
    TRY(add_ordering(ctx, PLAN_SHORTLIST, sort, keys, err));
    sort->inputs.items[0]->sort.partition_key_count = partition_key_count;
    sort->inputs.items[0]->sort.limit = limit;
    return VOLLEY_OK;
}

/* Removes from `conditions` those that the sort then ensures. */
static volley_status use_bounds(opt_context *ctx, const plan_node *window, plan_node *sort,
                                expr_list *conditions, volley_error *err) {
    uint32_t partition_key_count = window->window.calls.items[0].partition_key_count, kept = 0;
    uint64_t rank_limit = LIMIT_NONE;
    LIST_EACH (condition, *conditions) {
        bool is_ensured = false;
        for (uint32_t i = 0; i < window->window.calls.count; i++) {
            const window_call *call = &window->window.calls.items[i];
            bool is_exact;
            uint64_t bound = upper_bound(*condition, window->window.results.items[i], &is_exact);
            if (bound == LIMIT_NONE) continue;
            if (call->function == WINDOW_RANK && call->peer_key_count > partition_key_count)
                rank_limit = MIN(rank_limit, bound);
            if (call->function != WINDOW_ROW_NUMBER) continue;
            sort->sort.limit = MIN(sort->sort.limit, bound);
            sort->sort.partition_key_count = partition_key_count;
            is_ensured = is_exact;
        }
        if (!is_ensured) conditions->items[kept++] = *condition;
    }
    conditions->count = kept;
    /* Without partitions, a sort with a limit is a top-N already. */
    uint64_t limit = partition_key_count ? MIN(rank_limit, sort->sort.limit) : rank_limit;
    return add_shortlist(ctx, sort, partition_key_count, limit, err);
}

/* `conditions` are those of the filter above, if there is one. */
static volley_status plan_window(opt_context *ctx, plan_node *window, expr_list *conditions,
                                 volley_error *err) {
    plan_window_trim_keys(window);
    if (!window->window.keys.count) return VOLLEY_OK;
    TRY(add_ordering(ctx, PLAN_SORT, window, window->window.keys, err));
    if (ctx->is_enabled && only_looks_back(window))
        TRY(use_bounds(ctx, window, window->inputs.items[0], conditions, err));
    /* Pruning then leaves to the sort alone the keys that only give the order. */
    LIST_EACH (call, window->window.calls)
        if (!window_call_reads_peers(call)) call->peer_key_count = call->partition_key_count;
    return VOLLEY_OK;
}

volley_status opt_plan_windows(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot, *filter = NULL;
    if (node->kind == PLAN_FILTER && node->inputs.items[0]->kind == PLAN_WINDOW) {
        filter = node;
        node = node->inputs.items[0];
    }
    LIST_EACH (input, node->inputs) TRY(opt_plan_windows(ctx, input, err));
    if (node->kind != PLAN_WINDOW) return VOLLEY_OK;
    TRY(plan_window(ctx, node, filter ? &filter->filter.conditions : &(expr_list){0}, err));
    if (filter && !filter->filter.conditions.count) *slot = node;
    return VOLLEY_OK;
}
