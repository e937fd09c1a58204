#include "exec/join/nearest.h"

/* Both are flat and of full width. */
static volley_status overwrite_rows(vector *column, const vector *source, const uint32_t *rows,
                                    size_t count, size_t row_count, arena *scratch,
                                    volley_error *err) {
    size_t width = storage_width(column->storage);
    char *values = NEED(arena_copy(scratch, column->values, row_count * width));
    uint64_t *validity = NEED(validity_new(scratch, row_count));
    if (column->validity)
        memcpy(validity, column->validity, bitmap_words(row_count) * sizeof *validity);
    for (size_t i = 0; i < count; i++) {
        memcpy(values + rows[i] * width, (const char *)source->values + rows[i] * width, width);
        (validity_get(source->validity, rows[i]) ? bitmap_set : bitmap_clear)(validity, rows[i]);
    }
    *column = vector_flat(column->type, values, validity);
    return VOLLEY_OK;
}

static volley_status keep_earlier(const join_nearest *self, const batch *earlier, vector *partners,
                                  arena *scratch, volley_error *err) {
    size_t row_count = earlier->row_count, count = 0;
    vector column;
    TRY(vector_normalize(&earlier->columns[self->position], row_count, scratch, &column, err));
    sort_key key = {.descending = self->is_greatest};
    sort_input old_keys = {&key, &column, 1}, new_keys = {&key, &partners[self->position], 1};
    uint32_t *rows = ALLOC(scratch, uint32_t, row_count);
    for (uint32_t row = 0; row < row_count; row++) {
        rows[count] = row;
        count += sort_compare_across(&old_keys, row, &new_keys, row) <= 0;
    }
    for (uint32_t i = 0; i < self->layout.count; i++) {
        TRY(vector_normalize(&earlier->columns[i], row_count, scratch, &column, err));
        TRY(overwrite_rows(&partners[i], &column, rows, count, row_count, scratch, err));
    }
    return VOLLEY_OK;
}

volley_status join_nearest_carry(const join_nearest *self, const join_history *history,
                                 const batch *piece, vector *partners, arena *scratch,
                                 volley_error *err) {
    for (uint32_t i = 0; i < self->layout.count; i++)
        TRY(vector_normalize(&partners[i], piece->row_count, scratch, &partners[i], err));
    spill_piece *kept = join_history_partners(history, piece);
    if (kept->row_count) {
        batch earlier;
        TRY(spill_piece_read(history->file, kept, self->layout, scratch, &earlier, err));
        TRY(keep_earlier(self, &earlier, partners, scratch, err));
    }
    if (history->is_last_block) return VOLLEY_OK;
    return spill_piece_write(history->file,
                             &(batch){piece->row_count, self->layout.count, partners}, scratch,
                             kept, err);
}
