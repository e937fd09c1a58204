/* Recursion. The first input fills a table. Each round gives that table's rows and runs the second
 * input, which reads them, to fill the next table. The rounds end with an empty one. */
#include "exec/aggregate/group_table.h"
#include "exec/pipeline.h"
#include "exec/row_store.h"

#include <pthread.h>

/* Workers seldom meet at a part, and growing one holds a worker for a short time only. */
enum { SEEN_PART_BITS = 6, SEEN_PART_COUNT = 1 << SEEN_PART_BITS };

/* The rows that a UNION has met so far, of those whose hashes begin alike. */
typedef struct seen_part {
    _Alignas(64) pthread_mutex_t lock;
    group_table rows;
} seen_part;

typedef struct recursion {
    exec_node *node;
    exec_operator *consumer, *sink;
    row_store *working, *next;
    arena *working_memory, *next_memory;
    group_layout layout;
    seen_part *seen; /* NULL under UNION ALL. */
} recursion;

static size_t part_of(const char *key) {
    return group_row_hash(key) >> (64 - SEEN_PART_BITS);
}

/* Adds the keys, and flags rows[i] if key i is new. */
static volley_status add_to_part(seen_part *part, const char *keys, const uint32_t *rows,
                                 size_t count, bool *is_new, volley_error *err) {
    uint32_t groups[BATCH_ROWS_MAX];
    pthread_mutex_lock(&part->lock);
    size_t next_group = part->rows.group_count;
    volley_status status =
        group_table_find(&part->rows, keys, part->rows.layout->key_bytes, count, groups, err);
    pthread_mutex_unlock(&part->lock);
    for (size_t i = 0; status == VOLLEY_OK && i < count; i++) {
        is_new[rows[i]] = groups[i] == next_group;
        next_group += is_new[rows[i]];
    }
    return status;
}

static volley_status flag_new_rows(recursion *self, const batch *input, arena *scratch,
                                   bool *is_new, volley_error *err) {
    size_t count = input->row_count, stride = self->layout.key_bytes;
    const char *keys;
    TRY(group_layout_pack(&self->layout, input->columns, count, scratch, &keys, err));
    uint32_t ends[SEEN_PART_COUNT + 1] = {0}; /* Starts, until the keys are dealt. */
    for (size_t row = 0; row < count; row++) ends[part_of(keys + row * stride) + 1]++;
    for (size_t part = 0; part < SEEN_PART_COUNT; part++) ends[part + 1] += ends[part];
    char *dealt = ALLOC(scratch, char, count *stride);
    uint32_t *rows = ALLOC(scratch, uint32_t, count);
    for (uint32_t row = 0; row < count; row++) {
        uint32_t place = ends[part_of(keys + row * stride)]++;
        memcpy(dealt + place * stride, keys + row * stride, stride);
        rows[place] = row;
    }
    for (size_t part = 0, first = 0; part < SEEN_PART_COUNT; first = ends[part++])
        if (ends[part] > first)
            TRY(add_to_part(&self->seen[part], dealt + first * stride, rows + first,
                            ends[part] - first, is_new, err));
    return VOLLEY_OK;
}

static volley_status collect(exec_local *local, const batch *input, batch *output UNUSED,
                             volley_error *err) {
    recursion *self = local->op->state;
    if (!self->seen) return row_store_append(self->next, local->worker, input, err);
    bool *is_new = ALLOC(local->scratch, bool, input->row_count);
    TRY(flag_new_rows(self, input, local->scratch, is_new, err));
    uint32_t *rows = ALLOC(local->scratch, uint32_t, input->row_count), count = 0;
    for (uint32_t row = 0; row < input->row_count; row++) {
        rows[count] = row;
        count += is_new[row];
    }
    if (!count) return VOLLEY_OK;
    batch fresh;
    TRY(batch_gather(input, rows, count, local->scratch, &fresh, err));
    return row_store_append(self->next, local->worker, &fresh, err);
}

static volley_status working_start(exec_operator *op, size_t *morsel_count,
                                   volley_error *err UNUSED) {
    *morsel_count = ((const recursion *)op->state)->working->piece_count;
    return VOLLEY_OK;
}

static volley_status working_process(exec_local *local, const batch *input UNUSED, batch *output,
                                     volley_error *err UNUSED) {
    *output = ((const recursion *)local->op->state)->working->pieces[local->morsel]->rows;
    return VOLLEY_OK;
}

volley_status exec_build_working(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                 volley_error *err) {
    static const exec_operator_ops ops = {
        .local_size = sizeof(exec_local), .process = working_process, .start = working_start};
    node->state = builder->nodes[node->plan->recursion.id]->state;
    return exec_add_pipeline(builder, NEED(exec_new_operator(builder, node, &ops, consumer)), err);
}

/* A LIMIT that has its rows spares the round the work, and the errors, of computing more. */
static volley_status check_demand(void *state, size_t *task_count UNUSED,
                                  volley_error *err UNUSED) {
    recursion *self = state;
    self->sink->is_satisfied = pipeline_is_satisfied(self->consumer);
    return VOLLEY_OK;
}

static volley_status start_table(recursion *self, volley_error *err) {
    arena_reset(self->next_memory);
    return row_store_create(self->next_memory, self->node->plan->columns,
                            self->node->options->thread_count, &self->next, err);
}

static volley_status next_round(void *state, exec_builder *round, volley_error *err) {
    static const exec_step checking = {check_demand};
    recursion *self = state;
    const plan_node *plan = self->node->plan;
    TRY(row_store_order(self->next, err));
    if (!self->next->row_count) return VOLLEY_OK;
    arena *spare = self->working_memory;
    self->working = self->next;
    self->working_memory = self->next_memory;
    self->next_memory = spare;
    TRY(start_table(self, err));

    TRY(exec_register_node(round, plan->recursion.id, self->node, err));
    TRY(exec_build_working(round, NEED(exec_new_node(round, plan)), self->consumer, err));
    TRY(exec_add_step(round, self->node, &checking, self, err));
    return exec_build(round, plan->inputs.items[1], self->sink, err);
}

static volley_status start_seen(recursion *self, volley_error *err) {
    arena *memory = &self->node->memory;
    TRY(group_layout_init(&self->layout, memory, self->node->plan->columns, 0, err));
    self->seen = NEW_LINES(memory, seen_part, SEEN_PART_COUNT);
    for (seen_part *part = self->seen; part < self->seen + SEEN_PART_COUNT; part++) {
        part->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        TRY(group_table_init(&part->rows, &self->layout, memory,
                             NEED(arena_new_child(memory, memory->budget)), err));
    }
    return VOLLEY_OK;
}

volley_status exec_build_recursion(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                   volley_error *err) {
    static const exec_operator_ops ops = {.local_size = sizeof(exec_local), .process = collect};
    const plan_node *plan = node->plan;
    recursion *self = node->state = NEW(builder->owner, recursion);
    *self = (recursion){.node = node,
                        .consumer = consumer,
                        .sink = NEED(exec_new_operator(builder, node, &ops, NULL)),
                        .working_memory = NEED(arena_new_child(&node->memory, &node->budget)),
                        .next_memory = NEED(arena_new_child(&node->memory, &node->budget))};
    self->sink->profile = NULL;
    TRY(start_table(self, err));
    if (plan->recursion.is_distinct) TRY(start_seen(self, err));
    TRY(exec_build(builder, plan->inputs.items[0], self->sink, err));

    exec_node **holders = ALLOC(builder->owner, exec_node *, plan->recursion.kept.count);
    for (uint32_t i = 0; i < plan->recursion.kept.count; i++) {
        const plan_node *kept = plan->recursion.kept.items[i];
        TRY((kept->kind == PLAN_JOIN ? exec_hold_join : exec_hold_shared)(builder, kept,
                                                                          &holders[i], err));
    }
    for (uint32_t i = 0; i < plan->recursion.kept.count; i++)
        exec_keep_for_next_stage(builder, holders[i]);
    return exec_add_rounds(builder, node, consumer, next_round, self, err);
}
