/* A sample sort. The rows are collected and dealt into ranges of keys, bounded by rows from a
 * sample. Each range is then a morsel, which one worker sorts and gives. Rows that tie keep their
 * order. */
#include "exec/sort/sort.h"

#include "vector/hash.h"

enum {
    RANGE_BATCHES = 16,
    RANGE_COUNT_MAX = 4096,
    SAMPLES_PER_RANGE = 8,
    TOP_N_ROWS_MAX = 1 << 20
};

volley_status sort_keys_of(const sort *self, const row_store *store, arena *owner, sort_input *out,
                           volley_error *err) {
    sort_key_list keys = self->order;
    vector *columns = ALLOC(owner, vector, keys.count);
    for (uint32_t i = 0; i < keys.count; i++) columns[i] = store->columns[self->key_positions[i]];
    *out = (sort_input){keys.items, columns, keys.count};
    return VOLLEY_OK;
}

static volley_status collect(exec_local *local, const batch *input, batch *output UNUSED,
                             volley_error *err) {
    return row_store_append(((sort *)local->op->state)->store, local->worker, input, err);
}

static volley_status choose_splitters(void *state, size_t *task_count UNUSED, volley_error *err) {
    sort *self = state;
    arena *memory = &self->node->memory;
    uint32_t partition_key_count = self->node->plan->sort.partition_key_count;
    TRY(sort_keys_of(self, self->store, memory, &self->keys, err));
    self->range_keys = self->keys;
    if (partition_key_count) self->range_keys.key_count = partition_key_count;
    size_t row_count = self->ranges.row_count = self->store->row_count;
    size_t range_count =
        MIN(DIVIDE_UP(row_count, (size_t)RANGE_BATCHES * self->node->options->batch_rows),
            RANGE_COUNT_MAX);
    self->ranges.bucket_count = range_count =
        self->keys.key_count ? range_count : MIN(range_count, 1);
    if (range_count < 2) return VOLLEY_OK;

    size_t sample_count = range_count * SAMPLES_PER_RANGE, stride = row_count / sample_count;
    uint32_t *sample = ALLOC(memory, uint32_t, sample_count);
    for (size_t i = 0; i < sample_count; i++)
        sample[i] = (uint32_t)(i * stride + hash_integer(i) % stride);
    TRY(sort_rows(&self->range_keys, sample, sample_count, memory, err));
    self->splitters = ALLOC(memory, uint32_t, range_count - 1);
    for (size_t i = 1; i < range_count; i++) self->splitters[i - 1] = sample[i * SAMPLES_PER_RANGE];
    vector first_keys;
    TRY(vector_gather(self->keys.columns, self->splitters, range_count - 1, memory, &first_keys,
                      err));
    self->splitter_prefixes = ALLOC(memory, uint64_t, range_count - 1);
    sort_prefixes(self->splitter_prefixes, self->keys.keys, &first_keys, range_count - 1);
    return VOLLEY_OK;
}

/* Ties go by row number, so that they spread over ranges too. A partition must stay whole. */
static bool is_at_or_after(const sort *self, uint32_t row, uint32_t splitter) {
    int order = sort_compare_rows(&self->range_keys, row, splitter);
    return order ? order > 0 : row >= splitter || self->node->plan->sort.partition_key_count;
}

static volley_status choose_ranges(void *context, row_range rows, arena *scratch,
                                   bucket_choice *out, volley_error *err) {
    const sort *self = context;
    memset(out, 0, rows.count * sizeof *out);
    if (!self->splitters) return VOLLEY_OK;
    uint64_t *prefixes = ALLOC(scratch, uint64_t, rows.count);
    vector first_keys = row_store_slice(self->keys.columns, rows);
    sort_prefixes(prefixes, self->keys.keys, &first_keys, rows.count);
    /* One level of a binary search for all rows at a time, so that their loads overlap. */
    for (size_t span = self->ranges.bucket_count; span > 1; span -= span / 2) {
        for (size_t i = 0; i < rows.count; i++) {
            size_t splitter = out[i].bucket + span / 2 - 1;
            bool is_after = prefixes[i] > self->splitter_prefixes[splitter];
            if (UNLIKELY(prefixes[i] == self->splitter_prefixes[splitter]))
                is_after =
                    is_at_or_after(self, (uint32_t)(rows.first + i), self->splitters[splitter]);
            out[i].bucket += (uint32_t)(span / 2 * is_after);
        }
    }
    return VOLLEY_OK;
}

typedef struct sorted_local {
    exec_local base;
    arena *per_range;
    uint32_t *rows; /* Those of the range that are yet to be given. */
    size_t count;
} sorted_local;

static volley_status sorted_start(exec_operator *op, size_t *morsel_count,
                                  volley_error *err UNUSED) {
    *morsel_count = ((const sort *)op->state)->ranges.bucket_count;
    return VOLLEY_OK;
}

static volley_status sorted_open(exec_local *base, volley_error *err) {
    ((sorted_local *)base)->per_range = NEED(arena_new_child(base->memory, base->memory->budget));
    return VOLLEY_OK;
}

static size_t limit_partitions(const sort *self, uint32_t *rows, size_t count) {
    const plan_node *plan = self->node->plan;
    size_t kept = 0;
    uint64_t place = 0;
    for (uint32_t i = 0, previous = 0; i < count; i++, place++) {
        if (i > 0 && sort_compare_rows(&self->range_keys, previous, rows[i]) != 0) place = 0;
        previous = rows[i];
        if (place >= plan->sort.offset && place - plan->sort.offset < plan->sort.limit)
            rows[kept++] = rows[i];
    }
    return kept;
}

static volley_status sort_range(sorted_local *local, volley_error *err) {
    const sort *self = local->base.op->state;
    const plan_node *plan = self->node->plan;
    const bucket_head *head = &self->ranges.heads[local->base.morsel];
    size_t count = head[1].first - head->first;
    local->count = 0;
    if (!plan->sort.partition_key_count && head->first >= plan->sort.limit) return VOLLEY_OK;
    arena_reset(local->per_range);
    local->rows = ALLOC(local->per_range, uint32_t, count);
    for (size_t i = 0; i < count; i++) local->rows[i] = self->ranges.entries[head->first + i].row;
    TRY(sort_rows(&self->keys, local->rows, count, local->per_range, err));
    local->count = plan->sort.partition_key_count ? limit_partitions(self, local->rows, count)
                                                  : MIN(count, plan->sort.limit - head->first);
    return VOLLEY_OK;
}

static volley_status sorted_process(exec_local *base, const batch *input UNUSED, batch *output,
                                    volley_error *err) {
    sorted_local *local = (sorted_local *)base;
    const sort *self = base->op->state;
    if (!base->is_resumed) TRY(sort_range(local, err));
    size_t count = MIN(local->count, self->node->options->batch_rows);
    TRY(exec_emit(base, &(batch){.columns = self->store->columns}, self->output_positions,
                  local->rows, count, output, err));
    local->count -= count;
    if (!local->count) return VOLLEY_OK;
    local->rows += count;
    base->flow = FLOW_AGAIN;
    return VOLLEY_OK;
}

volley_status exec_build_sort(exec_builder *builder, exec_node *node, exec_operator *consumer,
                              volley_error *err) {
    static const exec_operator_ops collect_ops = {.local_size = sizeof(exec_local),
                                                  .process = collect};
    static const exec_operator_ops sorted_ops = {sizeof(sorted_local), sorted_open, sorted_process,
                                                 sorted_start};
    static const exec_step sampling = {choose_splitters};
    const plan_node *plan = node->plan, *input = plan->inputs.items[0];
    sort *self = node->state = NEW(builder->owner, sort);
    self->node = node;
    LIST_EACH (column, input->columns) LIST_PUSH(builder->owner, &self->layout, *column);
    LIST_EACH (key, plan->sort.keys) LIST_PUSH(builder->owner, &self->order, *key);
    bool is_top_n =
        self->order.count && !plan->sort.partition_key_count && plan->sort.limit <= TOP_N_ROWS_MAX;
    if (is_top_n) TRY(sort_prepare_top_n(builder, self, err));

    expr_list key_columns = {0};
    LIST_EACH (key, self->order) LIST_PUSH(builder->owner, &key_columns, key->column);
    self->key_positions = NEED(exec_positions(builder, self->layout, key_columns));
    self->output_positions = NEED(exec_positions(builder, self->layout, plan->columns));
    self->ranges = (buckets){.context = self, .choose = choose_ranges};
    TRY(row_store_create(&node->memory, self->layout, builder->options->thread_count, &self->store,
                         err));

    if (is_top_n) {
        TRY(sort_add_top_n(builder, self, err));
    } else {
        TRY(exec_build(builder, input, NEED(exec_new_operator(builder, node, &collect_ops, NULL)),
                       err));
    }
    TRY(row_store_add_concatenation(builder, node, self->store, err));
    TRY(exec_add_step(builder, node, &sampling, self, err));
    TRY(buckets_add_steps(builder, node, &self->ranges, err));
    return exec_add_pipeline(builder, NEED(exec_new_operator(builder, node, &sorted_ops, consumer)),
                             err);
}
