/* The state of an aggregate over a run of rows. A short run is read. A long one takes most of its
 * rows from a tree of states, whose leaves stand for blocks of rows. The tree has a bounded size,
 * so it stays in memory when the rows do not. */
#include "exec/window/aggregate.h"

#include "exec/spill/share.h"

enum {
    FANOUT = 16,
    LEVELS_MAX = 8,
    LEAF_BYTES_MAX = 64 << 20, /* Of all the leaves of a node's trees. */
    SHARE_DIVISOR = 16,
    LEAF_COUNT_MIN = 1024, /* That each tree may have all the same. */
    LEAVES_PER_BATCH = 16,
};

/* A state whose rows span partitions is never used, and stays empty. */
typedef struct state_tree {
    window *owner;
    window_job *job;
    size_t leaf_rows, leaf_count, task_leaves, level_count;
    char *levels[LEVELS_MAX];
} state_tree;

typedef struct segment_filler {
    const window_job *job;
    window_reader *reader;
    const window_segments *segments;
    arena *heap;
    size_t first, end; /* Rows that are yet to be read, so that many segments take one update. */
    size_t segment;    /* Not after the one that holds `first`. */
} segment_filler;

static volley_status update_segments(segment_filler *self, const window_slice *slice,
                                     volley_error *err) {
    const aggregate_call *call = &self->job->call->call;
    const size_t *edges = self->segments->edges;
    arena *scratch = self->reader->scratch;
    while (edges[self->segment + 1] <= self->first) self->segment++;
    aggregate_states states = {.stride = window_state_bytes(&self->job->call->call),
                               .group_count = 1};
    states.base = self->segments->states + self->segment * states.stride;
    if (edges[self->segment + 1] < slice->end) {
        uint32_t *groups = ALLOC(scratch, uint32_t, slice->end - self->first), group = 0;
        for (size_t row = self->first; row < slice->end; row++) {
            group += row == edges[self->segment + group + 1];
            groups[row - self->first] = group;
        }
        for (size_t i = 0; slice->rows && i < slice->count; i++) groups[i] = groups[slice->rows[i]];
        states.groups = groups;
        states.group_count += group;
    }
    if (!slice->count) return VOLLEY_OK;
    return call->steps->update(call, states, slice->args, slice->count,
                               (aggregate_memory){self->heap, scratch}, err);
}

static volley_status read_pending(segment_filler *self, volley_error *err) {
    for (window_slice slice; self->first < self->end; self->first = slice.end) {
        TRY(window_read_slice(self->job, self->reader, self->first, self->end, &slice, err));
        TRY(update_segments(self, &slice, err));
    }
    return VOLLEY_OK;
}

static volley_status add_rows(segment_filler *self, size_t first, size_t end, volley_error *err) {
    if (first != self->end) {
        TRY(read_pending(self, err));
        self->first = first;
    }
    self->end = end;
    return VOLLEY_OK;
}

static volley_status merge_nodes(const state_tree *tree, size_t level, size_t first, size_t end,
                                 char *into, aggregate_memory memory, volley_error *err) {
    const aggregate_call *call = &tree->job->call->call;
    size_t stride = window_state_bytes(&tree->job->call->call);
    return call->steps->merge(call, (aggregate_states){into, stride, NULL, 1},
                              tree->levels[level] + first * stride, stride, end - first, memory,
                              err);
}

/* The same, but with their parents in place of the nodes in the middle. */
static volley_status merge_span(const state_tree *tree, size_t level, size_t first, size_t end,
                                char *into, aggregate_memory memory, volley_error *err) {
    size_t above_first = DIVIDE_UP(first, FANOUT), above_end = end / FANOUT;
    if (above_first >= above_end) return merge_nodes(tree, level, first, end, into, memory, err);
    TRY(merge_nodes(tree, level, first, above_first * FANOUT, into, memory, err));
    TRY(merge_span(tree, level + 1, above_first, above_end, into, memory, err));
    return merge_nodes(tree, level, above_end * FANOUT, end, into, memory, err);
}

static volley_status add_long_segment(segment_filler *self, size_t segment, volley_error *err) {
    const state_tree *tree = self->job->tree;
    const size_t *edges = self->segments->edges + segment;
    size_t first_leaf = DIVIDE_UP(edges[0], tree->leaf_rows), end_leaf = edges[1] / tree->leaf_rows;
    TRY(add_rows(self, edges[0], first_leaf * tree->leaf_rows, err));
    TRY(read_pending(self, err));
    TRY(merge_span(tree, 0, first_leaf, end_leaf,
                   self->segments->states + segment * window_state_bytes(&self->job->call->call),
                   (aggregate_memory){self->heap, self->reader->scratch}, err));
    return add_rows(self, end_leaf * tree->leaf_rows, edges[1], err);
}

volley_status window_fill_segments(const window_job *job, window_reader *reader,
                                   const window_segments *segments, arena *heap,
                                   volley_error *err) {
    segment_filler self = {job, reader, segments, heap};
    for (size_t i = 0; i < segments->count; i++) {
        if (!segments->is_wanted[i]) continue;
        size_t first = segments->edges[i], end = segments->edges[i + 1];
        bool is_long = job->tree && end - first >= 2 * job->tree->leaf_rows;
        TRY(is_long ? add_long_segment(&self, i, err) : add_rows(&self, first, end, err));
    }
    return read_pending(&self, err);
}

static bool is_within_partition(const window_job *job, size_t first, size_t end) {
    return row_marks_before(job->partitions, first + 1) == row_marks_before(job->partitions, end);
}

static volley_status plan_leaves(void *state, size_t *task_count, volley_error *err) {
    state_tree *self = state;
    exec_node *node = self->owner->node;
    size_t row_count = self->owner->spool->store->row_count,
           stride = window_state_bytes(&self->job->call->call);
    size_t bytes = MIN(spill_share(node) / SHARE_DIVISOR, LEAF_BYTES_MAX) / self->owner->job_count;
    size_t leaf_bytes = stride + self->job->call->call.steps->bounded_log_bytes;
    size_t most = MAX(bytes / leaf_bytes, LEAF_COUNT_MIN);
    self->leaf_rows = MAX(node->options->batch_rows / LEAVES_PER_BATCH, 2);
    while (row_count / self->leaf_rows > most) self->leaf_rows *= 2;
    self->leaf_count = row_count / self->leaf_rows;
    self->task_leaves = DIVIDE_UP(TASK_ROWS, self->leaf_rows);
    for (size_t count = self->leaf_count; count; count /= FANOUT)
        self->levels[self->level_count++] = NEW_ARRAY(&node->memory, char, count *stride);
    *task_count = DIVIDE_UP(self->leaf_count, self->task_leaves);
    return VOLLEY_OK;
}

static volley_status fill_leaves(void *state, exec_task task, volley_error *err) {
    const state_tree *self = state;
    row_range leaves = row_range_part(task.index, self->task_leaves, self->leaf_count);
    size_t *edges = ALLOC(task.scratch, size_t, leaves.count + 1);
    bool *is_wanted = ALLOC(task.scratch, bool, leaves.count);
    for (size_t i = 0; i <= leaves.count; i++) edges[i] = (leaves.first + i) * self->leaf_rows;
    for (size_t i = 0; i < leaves.count; i++)
        is_wanted[i] = is_within_partition(self->job, edges[i], edges[i + 1]);
    window_segments segments = {leaves.count, edges, is_wanted,
                                self->levels[0] +
                                    leaves.first * window_state_bytes(&self->job->call->call)};
    return window_fill_segments(self->job, &self->owner->readers[task.worker], &segments,
                                &self->owner->node->worker_memory[task.worker], err);
}

static volley_status fill_branches(void *state, UNUSED size_t *task_count, volley_error *err) {
    state_tree *self = state;
    arena *heap = &self->owner->node->memory;
    SCOPED(arena) scratch = arena_init(heap->budget);
    size_t count = self->leaf_count, rows = self->leaf_rows;
    for (size_t level = 1; level < self->level_count; level++) {
        count /= FANOUT;
        rows *= FANOUT;
        for (size_t i = 0; i < count; i++) {
            if (!is_within_partition(self->job, i * rows, (i + 1) * rows)) continue;
            TRY(cancel_poll(err));
            arena_reset(&scratch);
            TRY(merge_nodes(self, level - 1, i * FANOUT, (i + 1) * FANOUT,
                            self->levels[level] + i * window_state_bytes(&self->job->call->call),
                            (aggregate_memory){heap, &scratch}, err));
        }
    }
    self->job->tree = self;
    return VOLLEY_OK;
}

/* Whether the frames of a batch cover little more than the batch. */
static bool stays_near(const window_call *call, size_t batch_rows) {
    for (size_t side = 0; side < 2; side++) {
        const expr *offset = call->offsets[side];
        bool is_short = offset && offset->kind == EXPR_CONSTANT &&
                        offset->constant.as.i64 <= (int64_t)batch_rows;
        if (!is_short && call->frame.edges[side] != FRAME_CURRENT_ROW) return false;
    }
    return call->frame.unit == FRAME_ROWS;
}

volley_status window_add_tree(exec_builder *builder, window *owner, window_job *job,
                              volley_error *err) {
    static const exec_step leaves = {plan_leaves, fill_leaves}, branches = {fill_branches};
    const window_call *call = job->call;
    if (call->function != WINDOW_AGGREGATE || !window_state_is_bounded(&call->call) ||
        stays_near(call, builder->options->batch_rows))
        return VOLLEY_OK;
    state_tree *self = NEW(builder->owner, state_tree);
    *self = (state_tree){owner, job};
    TRY(exec_add_step(builder, owner->node, &leaves, self, err));
    return exec_add_step(builder, owner->node, &branches, self, err);
}
