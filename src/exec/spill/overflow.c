#include "exec/spill/overflow.h"

#include "exec/spill/share.h"

static volley_status drain_lane(spill_overflow *self, uint32_t worker, volley_error *err) {
    SCOPED(arena) scratch = arena_init(&self->node->budget);
    LIST_EACH (piece, self->store->lanes[worker].pieces) {
        arena_reset(&scratch);
        TRY(self->spill(self->context, worker, &piece->rows, &scratch, err));
    }
    row_store_clear_lane(self->store, worker);
    return VOLLEY_OK;
}

static bool is_too_large(spill_overflow *self, const batch *added) {
    self->footprint_bytes += spill_footprint(added) << self->needs_double;
    return self->footprint_bytes > spill_share(self->node) || self->node->options->forces_spill;
}

volley_status spill_overflow_append(spill_overflow *self, uint32_t worker, const batch *rows,
                                    arena *scratch, volley_error *err) {
    row_store *store = self->store;
    if (store->has_overflowed) {
        TRY(drain_lane(self, worker, err));
        return self->spill(self->context, worker, rows, scratch, err);
    }
    TRY(row_store_append(store, worker, rows, err));
    if (!self->begin || !is_too_large(self, row_store_newest(store, worker))) return VOLLEY_OK;
    /* A worker that comes second waits, or it would fill the memory while the first begins. */
    pthread_mutex_lock(&self->lock);
    volley_status status =
        store->has_overflowed ? VOLLEY_OK : self->begin(self->context, &store->lanes[worker], err);
    if (status == VOLLEY_OK) store->has_overflowed = true;
    pthread_mutex_unlock(&self->lock);
    return status;
}

static volley_status plan_draining(void *state, size_t *task_count, volley_error *err UNUSED) {
    const row_store *store = ((const spill_overflow *)state)->store;
    if (store->has_overflowed) *task_count = store->lane_count;
    return VOLLEY_OK;
}

static volley_status drain(void *state, exec_task task, volley_error *err) {
    return drain_lane(state, (uint32_t)task.index, err);
}

volley_status spill_overflow_add_draining(exec_builder *builder, spill_overflow *self,
                                          volley_error *err) {
    static const exec_step draining = {plan_draining, drain};
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return exec_add_step(builder, self->node, &draining, self, err);
}
