/* history.h: what the left rows of a spilled join have met so far, where the right rows are joined
 * one block at a time. It keeps two bits per row. Each piece of the left pile has words of its own,
 * which only the worker with that morsel touches. */
#pragma once
#include "exec/spill/pile.h"

typedef struct join_history {
    size_t *first_words; /* By piece. */
    uint64_t *is_matched, *is_test_known;
    spill_file *file;
    spill_piece *partners; /* By piece, for nearest.h. */
    bool is_last_block;
} join_history;

MUST_USE volley_status join_history_create(const spill_pile *left, spill_file *file, arena *owner,
                                           join_history **out, volley_error *err);
/* `piece` comes straight from the pile. Gives the piece's bitmap of known tests, to change in
 * place. */
uint64_t *join_history_load(const join_history *self, const batch *piece, uint8_t *is_matched);
void join_history_save(const join_history *self, const batch *piece, const uint8_t *is_matched);
spill_piece *join_history_partners(const join_history *self, const batch *piece);
