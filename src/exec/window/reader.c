#include "exec/window/reader.h"

volley_status window_reader_init(window_reader *self, const spill_spool *spool, arena *owner,
                                 volley_error *err) {
    *self = (window_reader){.spool = spool,
                            .latest = self->pieces,
                            .scratch = NEED(arena_new_child(owner, owner->budget))};
    for (size_t i = 0; i < READER_PIECES; i++)
        self->pieces[i].memory = NEED(arena_new_child(owner, owner->budget));
    return VOLLEY_OK;
}

static volley_status load(window_reader *self, size_t index, window_piece *into,
                          volley_error *err) {
    into->first = into->end = self->spool->store->pieces[index]->first_row;
    arena_reset(into->memory);
    TRY(spill_spool_read(self->spool, index, into->memory, &into->rows, err));
    into->end += into->rows.row_count;
    return VOLLEY_OK;
}

volley_status window_reader_pin(window_reader *self, size_t index, const window_piece **out,
                                volley_error *err) {
    *out = self->latest = self->pieces;
    return load(self, index, self->pieces, err);
}

static size_t find_piece(const row_store *store, size_t row) {
    size_t index = 0;
    for (size_t span = store->piece_count; span > 1; span -= span / 2)
        index += store->pieces[index + span / 2]->first_row <= row ? span / 2 : 0;
    return index;
}

volley_status window_reader_move(window_reader *self, size_t row, volley_error *err) {
    TRY(cancel_check(self->spool->node->options->cancel, err));
    window_piece *found = NULL, *oldest = &self->pieces[1];
    for (window_piece *piece = self->pieces; piece < self->pieces + READER_PIECES; piece++) {
        if (row >= piece->first && row < piece->end) found = piece;
        if (piece != self->pieces && piece->last_use < oldest->last_use) oldest = piece;
    }
    self->latest = found ? found : oldest;
    self->latest->last_use = ++self->clock;
    return found ? VOLLEY_OK : load(self, find_piece(self->spool->store, row), oldest, err);
}
