/* Applies a sort's limit, whole or per partition, to rows that arrive in order. A spilled sort
 * needs this, because its rounds cut through partitions. */
#include "exec/sort/sort.h"

typedef struct limiter_local {
    exec_local base;
    arena *previous_memory;
    sort_input previous; /* The partition keys of the last row so far. */
    uint64_t place;      /* In its partition, of the next row. */
} limiter_local;

static volley_status limiter_open(exec_local *base, volley_error *err) {
    ((limiter_local *)base)->previous_memory =
        NEED(arena_new_child(base->memory, base->memory->budget));
    return VOLLEY_OK;
}

static volley_status remember_row(limiter_local *local, const sort_input *keys, uint32_t row,
                                  volley_error *err) {
    arena *memory = local->previous_memory;
    arena_reset(memory);
    batch last = {.column_count = (uint32_t)keys->key_count, .columns = keys->columns};
    TRY(batch_gather(&last, &row, 1, local->base.scratch, &last, err));
    TRY(batch_copy(&last, memory, memory, &last, err));
    local->previous = (sort_input){keys->keys, last.columns, keys->key_count};
    return VOLLEY_OK;
}

static volley_status limiter_process(exec_local *base, const batch *input, batch *output,
                                     volley_error *err) {
    limiter_local *local = (limiter_local *)base;
    const sort *self = base->op->state;
    const plan_node *plan = self->node->plan;
    sort_key_list partition = {self->order.items, plan->sort.partition_key_count};
    sort_input keys;
    TRY(sort_keys_in(input, partition, self->key_positions, base->scratch, &keys, err));
    if (local->place && sort_compare_across(&keys, 0, &local->previous, 0) != 0) local->place = 0;
    uint32_t *rows = ALLOC(base->scratch, uint32_t, input->row_count);
    for (uint32_t i = 0; i < input->row_count; i++) rows[i] = i;
    size_t count = sort_limit_partitions(plan, &keys, rows, input->row_count, &local->place);
    TRY(remember_row(local, &keys, input->row_count - 1, err));
    if (!partition.count && local->place >= plan->sort.limit) base->op->is_satisfied = true;
    return exec_emit(base, input, self->output_positions, rows, count, output, err);
}

volley_status sort_new_limiter(exec_builder *builder, const sort *owner, exec_operator *consumer,
                               exec_operator **out, volley_error *err) {
    static const exec_operator_ops ops = {sizeof(limiter_local), limiter_open, limiter_process};
    *out = NEED(exec_new_operator(builder, owner->node, &ops, consumer));
    (*out)->is_serial = (*out)->is_uncounted = true;
    return VOLLEY_OK;
}
