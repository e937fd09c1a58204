#include "exec/spill/dealer.h"

#include "exec/spill/share.h"

enum { HAND_BYTES_MAX = 32 << 20, HAND_PARTS_OF_SHARE = 3 };

typedef struct dealer_hand {
    _Alignas(64) arena *memory;
    buffer *choices; /* The pile of each row. */
    row_store *rows; /* NULL when empty. */
    size_t footprint_bytes;
} dealer_hand;

volley_status spill_dealer_init(spill_dealer *self, volley_error *err) {
    arena *owner = &self->node->memory;
    uint32_t worker_count = self->node->options->thread_count;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->hands = NEW_LINES(owner, dealer_hand, worker_count);
    for (uint32_t i = 0; i < worker_count; i++) {
        self->hands[i].memory = NEED(arena_new_child(owner, owner->budget));
        self->hands[i].choices = NEED(arena_new_buffer(owner, owner->budget));
    }
    return VOLLEY_OK;
}

static volley_status write_piece(spill_dealer *self, size_t pile, const row_store *store,
                                 const uint32_t *rows, size_t count, arena *scratch,
                                 volley_error *err) {
    TRY(cancel_check(self->node->options->cancel, err));
    arena_reset(scratch);
    batch part = {.column_count = self->layout.count, .columns = store->columns};
    spill_piece piece;
    TRY(batch_gather(&part, rows, count, scratch, &part, err));
    TRY(spill_piece_write(self->file, &part, scratch, &piece, err));
    pthread_mutex_lock(&self->lock);
    volley_status status = spill_pile_push(&self->piles[pile], piece, self->pile_memory, err);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static volley_status deal_hand(spill_dealer *self, dealer_hand *hand, volley_error *err) {
    row_store *store = hand->rows;
    TRY(row_store_concatenate(store, err));
    const uint8_t *choices = hand->choices->data;
    uint32_t *order = ALLOC(hand->memory, uint32_t, store->row_count);
    uint32_t ends[SPILL_PILE_COUNT + 1] = {0};
    for (size_t row = 0; row < store->row_count; row++) ends[choices[row] + 1]++;
    for (size_t pile = 1; pile < SPILL_PILE_COUNT; pile++) ends[pile] += ends[pile - 1];
    for (uint32_t row = 0; row < store->row_count; row++) order[ends[choices[row]]++] = row;

    SCOPED(arena) scratch = arena_init(hand->memory->budget);
    size_t batch_rows = self->node->options->batch_rows;
    for (size_t pile = 0, next = 0, count; pile < SPILL_PILE_COUNT; pile++) {
        for (; next < ends[pile]; next += count) {
            count = DIVIDE_UP(ends[pile] - next, DIVIDE_UP(ends[pile] - next, batch_rows));
            TRY(write_piece(self, pile, store, order + next, count, &scratch, err));
        }
    }
    arena_cleanup(hand->memory);
    hand->rows = NULL;
    hand->footprint_bytes = 0;
    return VOLLEY_OK;
}

volley_status spill_dealer_append(spill_dealer *self, uint32_t worker, const batch *rows,
                                  arena *scratch, volley_error *err) {
    dealer_hand *hand = &self->hands[worker];
    if (!hand->rows) TRY(row_store_create(hand->memory, self->layout, 1, &hand->rows, err));
    size_t earlier = hand->rows->lanes->row_count;
    TRY(row_store_append(hand->rows, 0, rows, err));
    const batch *kept = row_store_newest(hand->rows, 0);
    uint8_t *choices = NEED(buffer_reserve(hand->choices, earlier + rows->row_count, earlier));
    TRY(self->choose(self->context, kept, scratch, choices + earlier, err));
    hand->footprint_bytes += spill_footprint(kept);
    size_t allowed =
        spill_share(self->node) / HAND_PARTS_OF_SHARE / self->node->options->thread_count;
    return hand->footprint_bytes < MIN(allowed, HAND_BYTES_MAX) ? VOLLEY_OK
                                                                : deal_hand(self, hand, err);
}

static volley_status deal(exec_local *local, const batch *input, batch *output UNUSED,
                          volley_error *err) {
    return spill_dealer_append(local->op->state, local->worker, input, local->scratch, err);
}

static volley_status plan_finishing(void *state, size_t *task_count, volley_error *err UNUSED) {
    const spill_dealer *self = state;
    for (uint32_t worker = 0; self->hands && worker < self->node->options->thread_count; worker++)
        if (self->hands[worker].choices->data) *task_count = worker + 1;
    return VOLLEY_OK;
}

static volley_status finish(void *state, exec_task task, volley_error *err) {
    spill_dealer *self = state;
    dealer_hand *hand = &self->hands[task.index];
    if (hand->rows) TRY(deal_hand(self, hand, err));
    buffer_cleanup(hand->choices);
    return VOLLEY_OK;
}

volley_status spill_dealer_add_dealing(exec_builder *builder, spill_dealer *self, spill_pile pile,
                                       volley_error *err) {
    static const exec_operator_ops ops = {.local_size = sizeof(exec_local), .process = deal};
    exec_operator *sink = NEED(exec_new_operator(builder, self->node, &ops, NULL));
    sink->state = self;
    TRY(spill_pile_add_reading(builder, self->node, self->file, pile, self->layout, sink, err));
    return spill_dealer_add_finishing(builder, self->node, self, err);
}

volley_status spill_dealer_add_finishing(exec_builder *builder, exec_node *node, spill_dealer *self,
                                         volley_error *err) {
    static const exec_step finishing = {plan_finishing, finish};
    return exec_add_step(builder, node, &finishing, self, err);
}
