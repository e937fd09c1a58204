/* The second half of an aggregate node: merges the runs a few partitions at a time, and gives the
 * finished groups. */
#include "exec/aggregate/aggregation.h"

enum { MORSEL_BATCHES = 8, CLUSTERS_PER_MORSEL = 32 };

typedef struct merge_local {
    exec_local base;
    group_table groups;
    arena *heap;
    const char *rows; /* The morsel's finished groups. */
    row_range left;   /* Those, or its clusters, that are yet to be given. */
} merge_local;

static volley_status merge_start(exec_operator *op, size_t *morsel_count,
                                 volley_error *err UNUSED) {
    aggregation *self = op->state;
    size_t row_count = 0;
    LIST_EACH (run, self->runs) row_count += (*run)->partition_starts[PARTITION_COUNT];
    size_t morsel_rows = (size_t)MORSEL_BATCHES * self->node->options->batch_rows;
    self->morsel_count = self->clusters.count
                             ? DIVIDE_UP(self->clusters.count, CLUSTERS_PER_MORSEL)
                             : MIN(DIVIDE_UP(row_count, morsel_rows), PARTITION_COUNT);
    *morsel_count = self->morsel_count;
    return VOLLEY_OK;
}

static volley_status merge_open(exec_local *base, volley_error *err) {
    merge_local *local = (merge_local *)base;
    const aggregation *self = base->op->state;
    local->heap = NEED(arena_new_child(base->memory, base->memory->budget));
    return group_table_init(&local->groups, &self->groups, base->memory, NULL, err);
}

static row_range morsel_rows(const aggregation *self, const group_run *run, size_t morsel) {
    size_t first = run->partition_starts[morsel * PARTITION_COUNT / self->morsel_count];
    return (row_range){
        first, run->partition_starts[(morsel + 1) * PARTITION_COUNT / self->morsel_count] - first};
}

static volley_status merge_rows(merge_local *local, const char *rows, size_t count,
                                volley_error *err) {
    const aggregation *self = local->base.op->state;
    size_t row_bytes = self->groups.row_bytes;
    arena_reset(local->base.scratch);
    uint32_t *groups = ALLOC(local->base.scratch, uint32_t, count);
    TRY(group_table_find(&local->groups, rows, row_bytes, count, groups, err));
    return states_merge(&self->states, aggregation_states(&local->groups, groups),
                        rows + self->groups.key_bytes, row_bytes, count,
                        (aggregate_memory){local->heap, local->base.scratch}, err);
}

static volley_status merge_morsel(merge_local *local, volley_error *err) {
    const aggregation *self = local->base.op->state;
    size_t morsel = local->base.morsel;
    if (self->runs.count == 1 && self->runs.items[0]->is_distinct) {
        local->rows = self->runs.items[0]->rows;
        local->left = morsel_rows(self, self->runs.items[0], morsel);
        return VOLLEY_OK;
    }
    arena_reset(local->heap);
    /* Partitions are alike, so the last one predicts this one. */
    TRY(group_table_clear(&local->groups, local->groups.group_count, err));
    LIST_EACH (run, self->runs) {
        row_range own = morsel_rows(self, *run, morsel);
        for (size_t done = 0; done < own.count; done += BATCH_ROWS_MAX)
            TRY(merge_rows(local, (*run)->rows + (own.first + done) * self->groups.row_bytes,
                           MIN(BATCH_ROWS_MAX, own.count - done), err));
    }
    local->rows = local->groups.rows->data;
    local->left = (row_range){0, local->groups.group_count};
    return VOLLEY_OK;
}

static volley_status give_groups(merge_local *local, vector *columns, uint32_t *row_count,
                                 volley_error *err) {
    const aggregation *self = local->base.op->state;
    size_t count = MIN(local->left.count, self->node->options->batch_rows);
    const char *rows = local->rows + local->left.first * self->groups.row_bytes;
    local->left = (row_range){local->left.first + count, local->left.count - count};
    *row_count = (uint32_t)count;
    TRY(group_layout_unpack(&self->groups, rows, count, local->base.scratch, columns, err));
    return states_finish(&self->states, rows + self->groups.key_bytes, self->groups.row_bytes,
                         count, local->base.scratch, columns + self->groups.keys.count, err);
}

static volley_status give_cluster(merge_local *local, vector *columns, uint32_t *row_count,
                                  volley_error *err) {
    const aggregation *self = local->base.op->state;
    const cluster *part = &self->clusters.items[local->left.first++];
    local->left.count--;
    *row_count = (uint32_t)part->count;
    if (!part->count) return VOLLEY_OK;
    columns[0] = part->keys;
    return states_finish(&self->states, part->states, self->states.bytes, part->count,
                         local->base.scratch, columns + 1, err);
}

static volley_status merge_process(exec_local *base, const batch *input UNUSED, batch *output,
                                   volley_error *err) {
    merge_local *local = (merge_local *)base;
    const aggregation *self = base->op->state;
    if (!base->is_resumed && self->clusters.count) {
        local->left = row_range_part(base->morsel, CLUSTERS_PER_MORSEL, self->clusters.count);
    } else if (!base->is_resumed) {
        TRY(merge_morsel(local, err));
    }
    if (!local->left.count) return VOLLEY_OK;
    output->column_count = self->node->plan->columns.count;
    vector *columns = ALLOC(base->scratch, vector, output->column_count);
    output->columns = columns;
    TRY((self->clusters.count ? give_cluster : give_groups)(local, columns, &output->row_count,
                                                            err));
    if (local->left.count) base->flow = FLOW_AGAIN;
    return VOLLEY_OK;
}

volley_status exec_build_aggregate(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                   volley_error *err) {
    static const exec_operator_ops ops = {sizeof(merge_local), merge_open, merge_process,
                                          merge_start};
    aggregation *self = node->state = NEW(builder->owner, aggregation);
    self->node = node;
    TRY(states_init(&self->states, node->plan, builder->owner, err));
    TRY(group_layout_init(&self->groups, builder->owner, node->plan->aggregate.keys,
                          self->states.bytes, err));
    TRY(aggregation_add_collection(builder, self, err));
    return exec_add_pipeline(builder, NEED(exec_new_operator(builder, node, &ops, consumer)), err);
}
