#include "exec/buckets.h"

enum { PARTITIONS_MAX = 256 };

typedef struct bucketing {
    buckets *target;
    arena *owner, *temporary;
    size_t task_count, partition_count;
    unsigned shift;         /* From a bucket to its partition. */
    bucket_choice *choices; /* By row. */
    uint32_t *cursors;      /* By task and partition: first a count, then where to write. */
    uint32_t *entry_buckets;
    uint32_t partition_starts[PARTITIONS_MAX + 1];
} bucketing;

static volley_status plan_counting(void *state, size_t *task_count, volley_error *err) {
    bucketing *self = state;
    const buckets *target = self->target;
    if (!target->bucket_count) return VOLLEY_OK;
    self->task_count = *task_count = DIVIDE_UP(target->row_count, TASK_ROWS);
    while ((target->bucket_count - 1) >> self->shift >=
           MIN(MAX(self->task_count, 1), PARTITIONS_MAX))
        self->shift++;
    self->partition_count = ((target->bucket_count - 1) >> self->shift) + 1;
    self->choices = ALLOC(self->temporary, bucket_choice, target->row_count);
    self->cursors = ALLOC(self->temporary, uint32_t, self->task_count * self->partition_count);
    return VOLLEY_OK;
}

static volley_status count_rows(void *state, exec_task task, volley_error *err) {
    bucketing *self = state;
    row_range rows = row_range_part(task.index, TASK_ROWS, self->target->row_count);
    uint32_t counts[PARTITIONS_MAX] = {0};
    for (size_t done = 0; done < rows.count; done += BATCH_ROWS_MAX) {
        row_range part = {rows.first + done, MIN(BATCH_ROWS_MAX, rows.count - done)};
        bucket_choice *choices = self->choices + part.first;
        arena_reset(task.scratch);
        TRY(self->target->choose(self->target->context, part, task.scratch, choices, err));
        for (size_t i = 0; i < part.count; i++)
            if (choices[i].bucket != BUCKET_NONE) counts[choices[i].bucket >> self->shift]++;
    }
    memcpy(self->cursors + task.index * self->partition_count, counts,
           self->partition_count * sizeof *counts);
    return VOLLEY_OK;
}

static volley_status plan_scattering(void *state, size_t *task_count, volley_error *err) {
    bucketing *self = state;
    buckets *target = self->target;
    if (!target->bucket_count) return VOLLEY_OK;
    uint32_t total = 0;
    for (size_t partition = 0; partition < self->partition_count; partition++) {
        for (size_t task = 0; task < self->task_count; task++) {
            uint32_t *cursor = &self->cursors[task * self->partition_count + partition];
            uint32_t count = *cursor;
            *cursor = total;
            total += count;
        }
        self->partition_starts[partition + 1] = total;
    }
    self->entry_buckets = ALLOC(self->temporary, uint32_t, total);
    target->entries = ALLOC(self->owner, bucket_entry, total);
    target->heads = ALLOC(self->owner, bucket_head, target->bucket_count + 1);
    target->heads[target->bucket_count] = (bucket_head){.first = total};
    *task_count = self->task_count;
    return VOLLEY_OK;
}

static volley_status scatter_rows(void *state, exec_task task, volley_error *err UNUSED) {
    const bucketing *self = state;
    row_range rows = row_range_part(task.index, TASK_ROWS, self->target->row_count);
    bucket_entry *entries = self->target->entries;
    uint32_t cursors[PARTITIONS_MAX];
    memcpy(cursors, self->cursors + task.index * self->partition_count,
           self->partition_count * sizeof *cursors);
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        bucket_choice choice = self->choices[row];
        if (choice.bucket == BUCKET_NONE) continue;
        uint32_t at = cursors[choice.bucket >> self->shift]++;
        entries[at] = (bucket_entry){(uint32_t)row, choice.tag};
        self->entry_buckets[at] = choice.bucket;
    }
    return VOLLEY_OK;
}

static volley_status plan_arranging(void *state, size_t *task_count, volley_error *err UNUSED) {
    *task_count = ((const bucketing *)state)->partition_count;
    return VOLLEY_OK;
}

/* A counting sort. Each head is moved to its bucket's end, and back again as the bucket fills. */
static volley_status arrange_partition(void *state, exec_task task, volley_error *err) {
    const bucketing *self = state;
    bucket_head *heads = self->target->heads;
    bucket_entry *entries = self->target->entries;
    row_range own =
        row_range_part(task.index, (size_t)1 << self->shift, self->target->bucket_count);
    uint32_t end = self->partition_starts[task.index];
    size_t count = self->partition_starts[task.index + 1] - end;
    const uint32_t *entry_buckets = self->entry_buckets + end;
    const bucket_entry *unordered =
        NEED(arena_copy(task.scratch, entries + end, count * sizeof *entries));

    memset(heads + own.first, 0, own.count * sizeof *heads);
    for (size_t i = 0; i < count; i++) heads[entry_buckets[i]].first++;
    for (size_t bucket = own.first; bucket < own.first + own.count; bucket++)
        heads[bucket].first = end += heads[bucket].first;
    for (size_t i = count; i-- > 0;) {
        bucket_head *head = &heads[entry_buckets[i]];
        head->tag_bits |= bucket_tag_bits(unordered[i].tag);
        entries[--head->first] = unordered[i];
    }
    return VOLLEY_OK;
}

static volley_status free_temporaries(void *state, size_t *task_count UNUSED,
                                      volley_error *err UNUSED) {
    arena_cleanup(((bucketing *)state)->temporary);
    return VOLLEY_OK;
}

volley_status buckets_add_steps(exec_builder *builder, exec_node *node, buckets *target,
                                volley_error *err) {
    static const exec_step steps[] = {{plan_counting, count_rows},
                                      {plan_scattering, scatter_rows},
                                      {plan_arranging, arrange_partition},
                                      {free_temporaries}};
    bucketing *self = NEW(&node->memory, bucketing);
    self->target = target;
    self->owner = &node->memory;
    self->temporary = NEED(arena_new_child(&node->memory, &node->budget));
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        TRY(exec_add_step(builder, node, &steps[i], self, err));
    return VOLLEY_OK;
}
