#include "exec/join/scale.h"

#include "base/cancel.h"
#include "vector/selection.h"

static bool needs_ranks(const vector *column, size_t count) {
    if (column->storage != STORAGE_I128) return storage_is_view(column->storage);
    const int128 *numbers = column->values;
    for (size_t i = 0; i < count; i++)
        if (numbers[i] != (int64_t)numbers[i] && validity_get(column->validity, i)) return true;
    return false;
}

static const void *sorted_value(const join_scale *self, size_t place) {
    return (const char *)self->values.values +
           self->sorted_rows[place] * storage_width(self->values.storage);
}

/* Odd for a value of the right side, and even for one between two of them. */
static int64_t rank_at(size_t values_below, bool is_present) {
    return 2 * (int64_t)values_below + is_present;
}

volley_status join_scale_init(join_scale *self, sort_key key, const vector *column, size_t count,
                              arena *owner, arena *scratch, volley_error *err) {
    *self = (join_scale){.key = key, .column = *column, .values = *column};
    if (!needs_ranks(column, count)) return VOLLEY_OK;
    uint32_t *rows = ALLOC(owner, uint32_t, count);
    int64_t *ranks = NEW_ARRAY(owner, int64_t, count);
    selection_fill(rows, 0, count);
    TRY(sort_rows(&(sort_input){&(sort_key){0}, column, 1}, rows, count, scratch, err));
    while (count && !validity_get(column->validity, rows[count - 1])) count--;
    self->sorted_rows = rows;
    self->sorted_count = count;
    for (size_t i = 0, below = 0; i < count; i++) {
        TRY(cancel_poll_at(i, err));
        if (storage_compare(column->storage, sorted_value(self, below), sorted_value(self, i)))
            below = i;
        ranks[rows[i]] = rank_at(below, true);
    }
    self->column = vector_flat(type_of(TYPE_BIGINT), ranks, column->validity);
    return VOLLEY_OK;
}

static int64_t find_rank(const join_scale *self, const void *item) {
    storage_kind storage = self->values.storage;
    size_t below = 0;
    for (size_t end = self->sorted_count; below < end;) {
        size_t middle = below + (end - below) / 2;
        if (storage_compare(storage, sorted_value(self, middle), item) < 0) {
            below = middle + 1;
        } else {
            end = middle;
        }
    }
    return rank_at(below, below < self->sorted_count &&
                              storage_compare(storage, sorted_value(self, below), item) == 0);
}

static void write_marks(const join_scale *self, const vector *flat, size_t count, int step,
                        uint64_t null_mark, uint64_t *out) {
    sort_prefixes(out, &self->key, flat, count);
    for (size_t i = 0; i < count; i++) {
        int128 mark = (int128)out[i] + step;
        out[i] = (uint64_t)MAX((int128)SCALE_MARK_MIN, MIN(mark, (int128)SCALE_MARK_MAX));
    }
    for (size_t i = 0; flat->validity && i < count; i++)
        out[i] = bitmap_get(flat->validity, i) ? out[i] : null_mark;
}

volley_status join_scale_mark_rows(const join_scale *self, const uint32_t *rows, size_t count,
                                   uint64_t null_mark, arena *scratch, uint64_t *out,
                                   volley_error *err) {
    vector gathered;
    TRY(vector_gather(&self->column, rows, count, scratch, &gathered, err));
    write_marks(self, &gathered, count, 0, null_mark, out);
    return VOLLEY_OK;
}

volley_status join_scale_mark_bounds(const join_scale *self, const vector *bounds, size_t count,
                                     int step, uint64_t null_mark, arena *scratch, uint64_t *out,
                                     volley_error *err) {
    vector flat;
    TRY((self->sorted_rows ? vector_normalize : vector_flatten)(bounds, count, scratch, &flat,
                                                                err));
    if (self->sorted_rows) {
        int64_t *ranks = ALLOC(scratch, int64_t, count);
        for (size_t i = 0; i < count; i++)
            ranks[i] = find_rank(self, (const char *)flat.values + i * storage_width(flat.storage));
        flat = vector_flat(type_of(TYPE_BIGINT), ranks, flat.validity);
    }
    write_marks(self, &flat, count, step, null_mark, out);
    return VOLLEY_OK;
}
