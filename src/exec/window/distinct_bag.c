/* A bag of distinct values: a tree of states, with a leaf for each value. A leaf is empty while its
 * value is absent, and a change merges anew only the states above it. */
#include "exec/window/bag.h"

enum { FANOUT_BITS = 2, FANOUT = 1 << FANOUT_BITS, LEVELS_MAX = 32 / FANOUT_BITS + 1 };

typedef struct distinct_bag {
    window_bag base;
    size_t level_count;
    char *levels[LEVELS_MAX]; /* The leaves come first, and the last level has one state. */
} distinct_bag;

static size_t level_size(const distinct_bag *self, size_t level) {
    return (size_t)1 << FANOUT_BITS * (self->level_count - 1 - level);
}

/* The old tree becomes the first child of a new root, which the next change computes. */
static volley_status add_level(distinct_bag *self, volley_error *err) {
    size_t stride = window_state_bytes(self->base.call);
    self->level_count++;
    for (size_t level = 0; level < self->level_count; level++) {
        size_t bytes = level_size(self, level) * stride;
        char *states = NEW_ARRAY(self->base.heap, char, bytes);
        if (self->levels[level]) memcpy(states, self->levels[level], bytes / FANOUT);
        self->levels[level] = states;
    }
    return VOLLEY_OK;
}

static volley_status merge_ancestors(const distinct_bag *self, size_t index,
                                     aggregate_memory memory, volley_error *err) {
    const aggregate_call *call = self->base.call;
    size_t stride = window_state_bytes(call);
    for (size_t level = 1; level < self->level_count; level++) {
        index /= FANOUT;
        char *parent = memset(self->levels[level] + index * stride, 0, stride);
        TRY(call->steps->merge(call, (aggregate_states){parent, stride, NULL, 1},
                               self->levels[level - 1] + index * FANOUT * stride, stride, FANOUT,
                               memory, err));
    }
    return VOLLEY_OK;
}

static volley_status change(window_bag *base, const window_slice *rows, const uint32_t *numbers,
                            bool is_entering, arena *scratch, volley_error *err) {
    distinct_bag *self = (distinct_bag *)base;
    aggregate_memory memory = {base->heap, scratch};
    size_t stride = window_state_bytes(base->call);
    for (size_t i = 0; i < rows->count; i++) {
        while (!self->level_count || numbers[i] >= level_size(self, 0)) TRY(add_level(self, err));
        memset(self->levels[0] + numbers[i] * stride, 0, stride);
    }
    aggregate_states leaves = {self->levels[0], stride, numbers, level_size(self, 0)};
    if (is_entering)
        TRY(base->call->steps->update(base->call, leaves, rows->args, rows->count, memory, err));
    for (size_t i = 0; i < rows->count; i++) TRY(merge_ancestors(self, numbers[i], memory, err));
    return VOLLEY_OK;
}

static volley_status finish(const window_bag *base, arena *scratch, value *out, volley_error *err) {
    const distinct_bag *self = (const distinct_bag *)base;
    const char *root = self->level_count ? self->levels[self->level_count - 1]
                                         : NEW_ARRAY(scratch, char, window_state_bytes(base->call));
    return window_finish_state(base->call, root, scratch, out, err);
}

const window_bag_ops window_distinct_bag = {sizeof(distinct_bag), change, finish};
