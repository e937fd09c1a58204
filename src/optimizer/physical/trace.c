#include "optimizer/physical/trace.h"

#include "optimizer/predicates.h"
#include "optimizer/properties.h"

static volley_status follow(const column_trace *trace, plan_node *node, const expr *column,
                            int depth, volley_error *err);

/* Whether removing rows from an input only removes the output rows that they are part of. */
static bool can_drop_from(join_kind kind, uint32_t side) {
    switch (kind) {
    case JOIN_INNER:
    case JOIN_SEMI:
    case JOIN_RIGHT_SEMI: return true;
    case JOIN_FULL: return false;
    case JOIN_RIGHT:
    case JOIN_RIGHT_ANTI: return side == 1;
    default: return side == 0;
    }
}

static volley_status follow_join(const column_trace *trace, plan_node *join, const expr *column,
                                 int depth, volley_error *err) {
    /* A side that lacks the column leads nowhere, unless a key gives it an equal. */
    const expr *columns[2] = {column, column};
    bool has_equals = can_drop_from(join->join.kind, 0) && can_drop_from(join->join.kind, 1);
    LIST_EACH (key, join->join.keys)
        for (uint32_t side = 0; has_equals && side < 2; side++)
            if (opt_is_column_equality(*key) && expr_equal((*key)->args[side], column))
                columns[!side] = (*key)->args[!side];
    /* A right side that is kept serves later rounds too, which want other rows. */
    for (uint32_t side = 0; side < (trace->is_streaming || join->join.kept_id ? 1 : 2); side++)
        if (can_drop_from(join->join.kind, side))
            TRY(follow(trace, join->inputs.items[side], columns[side], depth, err));
    return VOLLEY_OK;
}

static volley_status follow(const column_trace *trace, plan_node *node, const expr *column,
                            int depth, volley_error *err) {
    if (!column || column->kind != EXPR_COLUMN || depth++ == TRACE_DEPTH_MAX) return VOLLEY_OK;
    switch (node->kind) {
    case PLAN_SCAN:
        if (opt_position(node->scan.reads, column) == node->scan.reads.count) return VOLLEY_OK;
        return trace->visit(trace->context, node, column, err);
    case PLAN_JOIN: return follow_join(trace, node, column, depth, err);
    case PLAN_UNION_ALL: {
        uint32_t position = opt_position(node->columns, column);
        if (position == node->columns.count) return VOLLEY_OK;
        LIST_EACH (input, node->inputs)
            TRY(follow(trace, *input, (*input)->columns.items[position], depth, err));
        return VOLLEY_OK;
    }
    case PLAN_AGGREGATE:
        if (trace->is_streaming) return VOLLEY_OK;
        __attribute__((fallthrough));
    case PLAN_PROJECT:
        return follow(trace, node->inputs.items[0], opt_definition(node, column), depth, err);
    case PLAN_WINDOW:
        if (trace->is_streaming || !plan_window_partitions_by(node, column)) return VOLLEY_OK;
        return follow(trace, node->inputs.items[0], column, depth, err);
    case PLAN_SHORTLIST:
    case PLAN_SORT: {
        /* Whole partitions can go, even if the sort limits them. */
        bool can_drop = !opt_sort_drops_rows(node);
        for (uint32_t i = 0; i < node->sort.partition_key_count; i++)
            can_drop |= expr_equal(node->sort.keys.items[i].column, column);
        if (trace->is_streaming || !can_drop) return VOLLEY_OK;
        __attribute__((fallthrough));
    }
    case PLAN_FILTER:
    case PLAN_UNNEST:
    case PLAN_REPEAT: return follow(trace, node->inputs.items[0], column, depth, err);
    default: return VOLLEY_OK;
    }
}

volley_status opt_trace(const column_trace *trace, plan_node *node, const expr *column,
                        volley_error *err) {
    return follow(trace, node, column, 0, err);
}

static volley_status note_scan(void *is_reached, UNUSED plan_node *scan, UNUSED const expr *column,
                               UNUSED volley_error *err) {
    *(bool *)is_reached = true;
    return VOLLEY_OK;
}

bool opt_reaches_scan(const plan_node *node, const expr *column) {
    bool is_reached = false;
    column_trace trace = {.visit = note_scan, .context = &is_reached};
    return opt_trace(&trace, (plan_node *)node, column, NULL) == VOLLEY_OK && is_reached;
}
