/* Builds the ranges. An expression on an axis may fail for rows that the join's other conditions
 * keep from it. The ranges then stay inactive, and the conditions raise the error if it is due. */
#include "exec/join/ranges.h"

#include "base/cancel.h"

enum { SMALL_BUCKET_ROWS = 32 };

typedef struct ranging {
    join_ranges *target;
    exec_node *node;
    size_t axis_count;
    expr_list computed; /* The axes that are no plain columns. */
    row_store *values;  /* Of those. */
    atomic_bool has_failed;
    vector columns[JOIN_AXIS_COUNT];
} ranging;

static size_t entry_count(const buckets *rows) {
    return rows->heads[rows->bucket_count].first;
}

static bool has_large_bucket(const join_ranges *target) {
    const join_index *index = target->index;
    if (index->kind == INDEX_NONE) return index->store->row_count > target->small_count;
    for (size_t i = 0; i < index->rows.bucket_count; i++)
        if (index->rows.heads[i + 1].first - index->rows.heads[i].first > target->small_count)
            return true;
    return false;
}

static volley_status plan_computing(void *state, size_t *task_count, volley_error *err) {
    ranging *self = state;
    join_ranges *target = self->target;
    const exec_options *options = self->node->options;
    target->small_count = target->must_sort || target->axes[0].keeps_nulls
                              ? 1
                              : MIN(SMALL_BUCKET_ROWS, options->batch_rows);
    target->is_active = has_large_bucket(target);
    if (!target->is_active || !self->computed.count) return VOLLEY_OK;
    *task_count = DIVIDE_UP(target->index->store->row_count, TASK_ROWS);
    return row_store_create(&self->node->memory, self->computed, options->thread_count,
                            &self->values, err);
}

static volley_status compute_values(void *state, exec_task task, volley_error *err) {
    ranging *self = state;
    const row_store *store = self->target->index->store;
    row_range rows = row_range_part(task.index, TASK_ROWS, store->row_count);
    evaluator *program;
    TRY(evaluator_create(task.scratch, self->computed, store->layout, &program, err));
    vector *columns = ALLOC(task.scratch, vector, store->layout.count), values[JOIN_AXIS_COUNT];
    for (size_t done = 0; done < rows.count && !self->has_failed; done += BATCH_ROWS_MAX) {
        row_range part = {rows.first + done, MIN(BATCH_ROWS_MAX, rows.count - done)};
        for (uint32_t i = 0; i < store->layout.count; i++)
            columns[i] = row_store_slice(&store->columns[i], part);
        batch input = {(uint32_t)part.count, store->layout.count, columns};
        volley_status status = evaluator_run(program, &input, task.scratch, values, err);
        if (status == VOLLEY_BAD_VALUE && !self->target->must_sort) {
            self->has_failed = true;
            return VOLLEY_OK;
        }
        TRY(status);
        batch output = {input.row_count, self->computed.count, values, .sequence = part.first};
        TRY(row_store_append(self->values, task.worker, &output, err));
    }
    return VOLLEY_OK;
}

static volley_status plan_scaling(void *state, size_t *task_count, volley_error *err) {
    ranging *self = state;
    const row_store *store = self->target->index->store;
    self->target->is_active &= !self->has_failed;
    if (!self->target->is_active) return VOLLEY_OK;
    if (self->values) TRY(row_store_concatenate(self->values, err));
    for (size_t axis = 0, computed = 0; axis < self->axis_count; axis++) {
        const expr *key = self->target->axes[axis].key.column;
        assert(self->values || key->kind == EXPR_COLUMN);
        if (key->kind != EXPR_COLUMN) self->columns[axis] = self->values->columns[computed++];
        for (uint32_t i = 0; i < store->layout.count && key->kind == EXPR_COLUMN; i++)
            if (expr_equal(store->layout.items[i], key)) self->columns[axis] = store->columns[i];
    }
    *task_count = self->axis_count;
    return VOLLEY_OK;
}

static volley_status make_scale(void *state, exec_task task, volley_error *err) {
    ranging *self = state;
    join_ranges *target = self->target;
    SCOPED(arena) scratch = arena_init(&self->node->budget);
    return join_scale_init(&target->scales[task.index], target->axes[task.index].key,
                           &self->columns[task.index], target->index->store->row_count,
                           &self->node->worker_memory[task.worker], &scratch, err);
}

static volley_status make_one_bucket(buckets *rows, arena *owner, volley_error *err) {
    rows->bucket_count = 1;
    rows->heads = NEW_ARRAY(owner, bucket_head, 2);
    rows->heads[1].first = (uint32_t)rows->row_count;
    rows->entries = ALLOC(owner, bucket_entry, rows->row_count);
    for (uint32_t row = 0; row < rows->row_count; row++)
        rows->entries[row] = (bucket_entry){row, 0};
    return VOLLEY_OK;
}

static volley_status plan_sorting(void *state, size_t *task_count, volley_error *err) {
    const ranging *self = state;
    join_index *index = self->target->index;
    if (!self->target->is_active) return VOLLEY_OK;
    if (index->kind == INDEX_NONE) TRY(make_one_bucket(&index->rows, &self->node->memory, err));
    *task_count = DIVIDE_UP(entry_count(&index->rows), TASK_ROWS);
    return VOLLEY_OK;
}

static volley_status sort_bucket(const join_scale *scale, bucket_entry *entries, size_t count,
                                 arena *scratch, volley_error *err) {
    uint32_t *order = ALLOC(scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++) order[i] = entries[i].row;
    TRY(cancel_poll(err));
    vector keys;
    TRY(vector_gather(&scale->column, order, count, scratch, &keys, err));
    for (uint32_t i = 0; i < count; i++) order[i] = i;
    TRY(sort_rows(&(sort_input){&scale->key, &keys, 1}, order, count, scratch, err));
    const bucket_entry *unsorted = NEED(arena_copy(scratch, entries, count * sizeof *entries));
    for (size_t i = 0; i < count; i++) {
        TRY(cancel_poll_at(i, err));
        entries[i] = unsorted[order[i]];
    }
    return VOLLEY_OK;
}

/* A task takes the buckets that start among its entries. */
static volley_status sort_buckets(void *state, exec_task task, volley_error *err) {
    const ranging *self = state;
    const join_ranges *target = self->target;
    const buckets *rows = &target->index->rows;
    row_range own = row_range_part(task.index, TASK_ROWS, entry_count(rows));
    const bucket_head *head = rows->heads;
    for (size_t span = rows->bucket_count + 1; span > 1; span -= span / 2)
        if (head[span / 2 - 1].first < own.first) head += span / 2;
    SCOPED(arena) scratch = arena_init(&self->node->budget);
    for (; head->first < own.first + own.count; head++) {
        size_t count = head[1].first - head->first;
        if (count <= target->small_count) continue;
        arena_reset(&scratch);
        TRY(sort_bucket(target->scales, rows->entries + head->first, count, &scratch, err));
    }
    return VOLLEY_OK;
}

static volley_status plan_marking(void *state, size_t *task_count, volley_error *err) {
    const ranging *self = state;
    join_ranges *target = self->target;
    if (!target->is_active) return VOLLEY_OK;
    size_t count = entry_count(&target->index->rows);
    target->marks = ALLOC(&self->node->memory, uint64_t, count);
    *task_count = DIVIDE_UP(count, TASK_ROWS);
    if (self->axis_count == 1 && !target->gives_once) return VOLLEY_OK;
    return maxima_init(&target->second, count, target->gives_once, &self->node->memory, err);
}

static volley_status mark_entries(void *state, exec_task task, volley_error *err) {
    const ranging *self = state;
    const join_ranges *target = self->target;
    const buckets *all = &target->index->rows;
    row_range own = row_range_part(task.index, TASK_ROWS, entry_count(all));
    uint32_t *rows = ALLOC(task.scratch, uint32_t, own.count);
    for (size_t i = 0; i < own.count; i++) rows[i] = all->entries[own.first + i].row;
    TRY(join_scale_mark_rows(&target->scales[0], rows, own.count, UINT64_MAX, task.scratch,
                             target->marks + own.first, err));
    if (!target->second.level_count) return VOLLEY_OK;
    uint64_t *second = target->second.levels[0] + own.first;
    if (self->axis_count > 1)
        return join_scale_mark_rows(&target->scales[1], rows, own.count, 0, task.scratch, second,
                                    err);
    for (size_t i = 0; i < own.count; i++) second[i] = SCALE_MARK_MIN;
    return VOLLEY_OK;
}

static volley_status summarize(void *state, size_t *task_count UNUSED, volley_error *err) {
    const ranging *self = state;
    join_ranges *target = self->target;
    maxima_summarize(&target->second);
    if (!target->is_active || self->axis_count == 1) return VOLLEY_OK;
    const buckets *rows = &target->index->rows;
    target->reach = ALLOC(&self->node->memory, uint64_t, entry_count(rows));
    for (const bucket_head *head = rows->heads; head < rows->heads + rows->bucket_count; head++) {
        uint64_t greatest = 0;
        for (size_t i = head->first; i < head[1].first; i++) {
            TRY(cancel_poll_at(i, err));
            target->reach[i] = greatest = MAX(greatest, target->second.levels[0][i]);
        }
    }
    return VOLLEY_OK;
}

volley_status join_ranges_add_steps(exec_builder *builder, exec_node *node, join_ranges *target,
                                    volley_error *err) {
    static const exec_step steps[] = {{plan_computing, compute_values},
                                      {plan_scaling, make_scale},
                                      {plan_sorting, sort_buckets},
                                      {plan_marking, mark_entries},
                                      {summarize}};
    if (!target->axes[0].key.column) return VOLLEY_OK;
    ranging *self = NEW(&node->memory, ranging);
    self->target = target;
    self->node = node;
    for (; self->axis_count < JOIN_AXIS_COUNT; self->axis_count++) {
        const expr *key = target->axes[self->axis_count].key.column;
        if (!key) break;
        if (key->kind != EXPR_COLUMN) LIST_PUSH(&node->memory, &self->computed, key);
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        TRY(exec_add_step(builder, node, &steps[i], self, err));
    return VOLLEY_OK;
}
