#include "exec/join/history.h"

volley_status join_history_create(const spill_pile *left, spill_file *file, arena *owner,
                                  join_history **out, volley_error *err) {
    join_history *self = NEW(owner, join_history);
    self->first_words = ALLOC(owner, size_t, left->pieces.count);
    self->file = file;
    self->partners = NEW_ARRAY(owner, spill_piece, left->pieces.count);
    size_t word_count = 0;
    for (uint32_t i = 0; i < left->pieces.count; i++) {
        self->first_words[i] = word_count;
        word_count += bitmap_words(left->pieces.items[i].row_count);
    }
    self->is_matched = NEW_ARRAY(owner, uint64_t, word_count);
    self->is_test_known = NEED(validity_new(owner, 64 * word_count));
    *out = self;
    return VOLLEY_OK;
}

/* The low half of a sequence number is the morsel. */
static uint32_t morsel_of(const batch *piece) {
    return (uint32_t)piece->sequence;
}

static size_t first_word(const join_history *self, const batch *piece) {
    return self->first_words[morsel_of(piece)];
}

spill_piece *join_history_partners(const join_history *self, const batch *piece) {
    return &self->partners[morsel_of(piece)];
}

uint64_t *join_history_load(const join_history *self, const batch *piece, uint8_t *is_matched) {
    size_t first = first_word(self, piece);
    for (size_t i = 0; i < piece->row_count; i++)
        is_matched[i] = bitmap_get(self->is_matched + first, i);
    return self->is_test_known + first;
}

void join_history_save(const join_history *self, const batch *piece, const uint8_t *is_matched) {
    uint64_t *words = self->is_matched + first_word(self, piece);
    for (size_t i = 0; i < piece->row_count; i++)
        words[i / 64] |= (uint64_t)is_matched[i] << i % 64;
}
