/* The operators that work on one batch at a time and keep nothing: filter, project, expand, repeat.
 */
#include "exec/builder.h"
#include "expr/evaluator.h"
#include "vector/selection.h"

static const plan_node *plan_of(const exec_local *local) {
    return local->op->node->plan;
}

static expr_list input_columns(const plan_node *plan) {
    return plan->inputs.items[0]->columns;
}

static volley_status build_transform(exec_builder *builder, exec_node *node,
                                     const exec_operator_ops *ops, exec_operator *consumer,
                                     volley_error *err) {
    exec_operator *op = NEED(exec_new_operator(builder, node, ops, consumer));
    return exec_build(builder, node->plan->inputs.items[0], op, err);
}

/* For a node that gives some of its input's columns. Its state is their positions. */
static volley_status build_picking(exec_builder *builder, exec_node *node,
                                   const exec_operator_ops *ops, exec_operator *consumer,
                                   volley_error *err) {
    node->state =
        (void *)NEED(exec_positions(builder, input_columns(node->plan), node->plan->columns));
    return build_transform(builder, node, ops, consumer, err);
}

typedef struct filter_local {
    exec_local base;
    evaluator *conditions;
} filter_local;

static volley_status filter_open(exec_local *base, volley_error *err) {
    const plan_node *plan = plan_of(base);
    return evaluator_create(base->memory, plan->filter.conditions, input_columns(plan),
                            &((filter_local *)base)->conditions, err);
}

static volley_status filter_process(exec_local *base, const batch *input, batch *output,
                                    volley_error *err) {
    uint32_t *rows = ALLOC(base->scratch, uint32_t, input->row_count + SELECTION_SLACK);
    size_t count;
    TRY(evaluator_select(((filter_local *)base)->conditions, input, base->scratch, rows, &count,
                         err));
    return exec_emit(base, input, base->op->state, count < input->row_count ? rows : NULL, count,
                     output, err);
}

volley_status exec_build_filter(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                volley_error *err) {
    static const exec_operator_ops ops = {sizeof(filter_local), filter_open, filter_process};
    return build_picking(builder, node, &ops, consumer, err);
}

/* A projection is an expansion with one projection. */
typedef struct expand_local {
    exec_local base;
    evaluator **projections;
    uint32_t projection_count, next;
} expand_local;

static volley_status expand_open(exec_local *base, volley_error *err) {
    expand_local *local = (expand_local *)base;
    const plan_node *plan = plan_of(base);
    bool is_projection = plan->kind == PLAN_PROJECT;
    expr_list exprs = is_projection ? plan->project.exprs : plan->expand.exprs;
    local->projection_count = is_projection ? 1 : plan->expand.projection_count;
    local->projections = ALLOC(base->memory, evaluator *, local->projection_count);
    for (size_t i = 0; i < local->projection_count; i++) {
        expr_list projection = {.count = plan->columns.count};
        if (projection.count) projection.items = exprs.items + i * projection.count;
        TRY(evaluator_create(base->memory, projection, input_columns(plan), &local->projections[i],
                             err));
    }
    return VOLLEY_OK;
}

static volley_status expand_process(exec_local *base, const batch *input, batch *output,
                                    volley_error *err) {
    expand_local *local = (expand_local *)base;
    if (!base->is_resumed) local->next = 0;
    vector *columns = ALLOC(base->scratch, vector, plan_of(base)->columns.count);
    TRY(evaluator_run(local->projections[local->next++], input, base->scratch, columns, err));
    if (local->next < local->projection_count) base->flow = FLOW_AGAIN;
    *output = *input;
    output->columns = columns;
    output->column_count = plan_of(base)->columns.count;
    return VOLLEY_OK;
}

static const exec_operator_ops expand_ops = {sizeof(expand_local), expand_open, expand_process};

volley_status exec_build_project(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                 volley_error *err) {
    return build_transform(builder, node, &expand_ops, consumer, err);
}

volley_status exec_build_expand(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                volley_error *err) {
    return build_transform(builder, node, &expand_ops, consumer, err);
}

typedef struct repeat_local {
    exec_local base;
    evaluator *times;
    int64_t *remaining; /* For each row of the input. */
    uint32_t next_row;
} repeat_local;

static volley_status repeat_open(exec_local *base, volley_error *err) {
    repeat_local *local = (repeat_local *)base;
    expr_list times = {0};
    LIST_PUSH(base->memory, &times, plan_of(base)->repeat.times);
    local->remaining = ALLOC(base->memory, int64_t, BATCH_ROWS_MAX);
    return evaluator_create(base->memory, times, input_columns(plan_of(base)), &local->times, err);
}

static volley_status repeat_process(exec_local *base, const batch *input, batch *output,
                                    volley_error *err) {
    repeat_local *local = (repeat_local *)base;
    if (!base->is_resumed) {
        vector times;
        TRY(evaluator_run(local->times, input, base->scratch, &times, err));
        TRY(vector_flatten(&times, input->row_count, base->scratch, &times, err));
        memcpy(local->remaining, times.values, input->row_count * sizeof(int64_t));
        local->next_row = 0;
    }
    size_t capacity = base->op->node->options->batch_rows, count = 0;
    uint32_t *rows = ALLOC(base->scratch, uint32_t, capacity);
    while (local->next_row < input->row_count && count < capacity) {
        if (local->remaining[local->next_row] > 0) {
            local->remaining[local->next_row]--;
            rows[count++] = local->next_row;
        } else {
            local->next_row++;
        }
    }
    if (local->next_row < input->row_count) base->flow = FLOW_AGAIN;
    return exec_emit(base, input, base->op->state, rows, count, output, err);
}

volley_status exec_build_repeat(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                volley_error *err) {
    static const exec_operator_ops ops = {sizeof(repeat_local), repeat_open, repeat_process};
    return build_picking(builder, node, &ops, consumer, err);
}
