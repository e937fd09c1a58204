#include "exec/window/reader.h"

#include "exec/spill/share.h"

enum { SHARE_DIVISOR = 16 };

volley_status window_reader_init(window_reader *self, const spill_spool *spool, arena *owner,
                                 volley_error *err) {
    *self = (window_reader){.spool = spool,
                            .latest = self->pieces,
                            .used_count = 1,
                            .scratch = NEED(arena_new_child(owner, owner->budget))};
    for (size_t i = 0; i < READER_PIECES_MAX; i++)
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

static size_t find_piece(const row_store *store, size_t row) {
    size_t index = 0;
    for (size_t span = store->piece_count; span > 1; span -= span / 2)
        index += store->pieces[index + span / 2]->first_row <= row ? span / 2 : 0;
    return index;
}

volley_status window_slice_vector(const vector *column, size_t first, size_t count, arena *scratch,
                                  vector *out, volley_error *err) {
    *out = *column;
    if (column->shape == VECTOR_CONSTANT) return VOLLEY_OK;
    out->values = (const char *)column->values + first * storage_width(column->storage);
    if (!column->validity) return VOLLEY_OK;
    const uint64_t *words = column->validity + first / 64;
    uint64_t *validity = ALLOC(scratch, uint64_t, bitmap_words(count));
    for (size_t i = 0; i < bitmap_words(count); i++) /* The last read may be of padding. */
        validity[i] = (uint64_t)(LOAD(uint128, words + i) >> first % 64);
    out->validity = validity;
    return VOLLEY_OK;
}

volley_status window_reader_pin(window_reader *self, size_t first, size_t end,
                                const window_piece **out, volley_error *err) {
    window_piece *piece = self->pieces;
    *out = self->latest = piece;
    TRY(load(self, find_piece(self->spool->store, first), piece, err));
    piece->end = MIN(piece->end, end);
    piece->rows.row_count = (uint32_t)(piece->end - first);
    if (piece->first == first) return VOLLEY_OK;
    vector *columns = ALLOC(piece->memory, vector, piece->rows.column_count);
    for (uint32_t i = 0; i < piece->rows.column_count; i++)
        TRY(window_slice_vector(&piece->rows.columns[i], first - piece->first,
                                piece->rows.row_count, piece->memory, &columns[i], err));
    piece->rows.columns = columns;
    piece->first = first;
    return VOLLEY_OK;
}

/* Where to load a piece: in a place not yet used while memory allows, else over the stalest. */
static window_piece *make_room(window_reader *self) {
    window_piece *stalest = &self->pieces[1];
    size_t bytes = 0;
    for (window_piece *piece = stalest; piece < self->pieces + self->used_count; piece++) {
        bytes += piece->memory->held_bytes;
        if (piece->last_use < stalest->last_use) stalest = piece;
    }
    const exec_node *node = self->spool->node;
    bool has_room = self->used_count < READER_PIECES_MIN ||
                    (self->used_count < READER_PIECES_MAX &&
                     bytes < spill_share(node) / SHARE_DIVISOR / node->options->thread_count);
    return has_room ? &self->pieces[self->used_count++] : stalest;
}

volley_status window_reader_move(window_reader *self, size_t row, volley_error *err) {
    TRY(cancel_poll(err));
    window_piece *piece = self->pieces, *end = piece + self->used_count;
    while (piece < end && (row < piece->first || row >= piece->end)) piece++;
    self->latest = piece < end ? piece : make_room(self);
    self->latest->last_use = ++self->clock;
    if (piece < end) return VOLLEY_OK;
    return load(self, find_piece(self->spool->store, row), self->latest, err);
}
