/* runtime_filters.c: connects joins and top-N sorts to the scans whose rows they are going to drop.
 */
#include "optimizer/passes.h"
#include "optimizer/physical/trace.h"

/* The nearest producers get these places. */
enum { SCAN_RUNTIME_FILTERS_MAX = 16 };

typedef struct filter_source {
    opt_context *ctx;
    const plan_node *producer;
    uint32_t key;
} filter_source;

static volley_status add_filter(void *context, plan_node *scan, const expr *column,
                                volley_error *err) {
    const filter_source *source = context;
    if (scan->scan.runtime_filters.count < SCAN_RUNTIME_FILTERS_MAX)
        LIST_PUSH(source->ctx->owner, &scan->scan.runtime_filters,
                  (runtime_filter){source->producer, source->key, column});
    return VOLLEY_OK;
}

static bool drops_unmatched_left_rows(join_kind kind) {
    return kind == JOIN_INNER || kind == JOIN_SEMI || kind == JOIN_RIGHT ||
           kind == JOIN_RIGHT_SEMI || kind == JOIN_RIGHT_ANTI;
}

volley_status opt_plan_runtime_filters(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(opt_plan_runtime_filters(ctx, input, err));
    filter_source source = {.ctx = ctx, .producer = node};
    column_trace trace = {
        .visit = add_filter, .context = &source, .is_streaming = node->kind == PLAN_SORT};
    if (node->kind == PLAN_SORT && node->sort.limit != LIMIT_NONE &&
        !node->sort.partition_key_count && node->sort.keys.count)
        return opt_trace(&trace, node->inputs.items[0], node->sort.keys.items[0].column, err);
    if (node->kind != PLAN_JOIN || !drops_unmatched_left_rows(node->join.kind)) return VOLLEY_OK;
    for (; source.key < node->join.keys.count; source.key++) {
        const expr *key = node->join.keys.items[source.key];
        if (key->op == COMPARE_EQ) TRY(opt_trace(&trace, node->inputs.items[0], key->args[0], err));
    }
    return VOLLEY_OK;
}
