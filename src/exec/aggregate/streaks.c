#include "exec/aggregate/streaks.h"

#include "base/cpu.h"
#include "vector/selection.h"

enum { IDLE_BATCHES = 31 };

/* Equal bytes mean equal values. Equal values in other bytes merely start a new streak. */
KERNEL(void, flag_changes,
       (uint8_t *restrict starts, const void *items, size_t width, size_t count),
       (starts, items, width, count)) {
#define FLAG_AS(type)                                                                              \
    for (size_t i = 1; i < count; i++)                                                             \
    starts[i] |= ((const type *)items)[i] != ((const type *)items)[i - 1]
    switch (width) {
    case 1: FLAG_AS(uint8_t); break;
    case 4: FLAG_AS(uint32_t); break;
    case 8: FLAG_AS(uint64_t); break;
    default: FLAG_AS(uint128); break;
    }
#undef FLAG_AS
}

static void flag_null_changes(uint8_t *starts, const uint64_t *validity, size_t count) {
    for (size_t word = 0; word < bitmap_words(count); word++) {
        uint64_t before = validity[word] << 1 | (word ? validity[word - 1] >> 63 : 0);
        for (uint64_t changes = validity[word] ^ before; changes; changes &= changes - 1) {
            size_t row = 64 * word + (size_t)__builtin_ctzll(changes);
            if (row < count) starts[row] = 1;
        }
    }
}

volley_status streaks_find(streak_finder *self, batch *keys, arena *scratch,
                           uint32_t **streak_of_row, volley_error *err) {
    *streak_of_row = NULL;
    if (self->idle_batches) {
        self->idle_batches--;
        return VOLLEY_OK;
    }
    size_t count = keys->row_count;
    uint8_t *starts = NEW_ARRAY(scratch, uint8_t, count);
    starts[0] = 1;
    for (const vector *key = keys->columns; key < keys->columns + keys->column_count; key++) {
        if (key->shape == VECTOR_CONSTANT) continue;
        bool has_codes = key->shape == VECTOR_DICTIONARY;
        DISPATCH(flag_changes)
        (starts, has_codes ? key->codes : key->values,
         has_codes ? sizeof *key->codes : storage_width(key->storage), count);
        if (key->validity) flag_null_changes(starts, key->validity, count);
    }
    uint32_t *firsts = ALLOC(scratch, uint32_t, count + SELECTION_SLACK);
    size_t streak_count = selection_from_flags(firsts, starts, NULL, count);
    if (streak_count > count - count / 4) {
        self->idle_batches = IDLE_BATCHES;
        return VOLLEY_OK;
    }
    *streak_of_row = ALLOC(scratch, uint32_t, count);
    for (uint32_t i = 0, streak = UINT32_MAX; i < count; i++)
        (*streak_of_row)[i] = streak += starts[i];
    return batch_gather(keys, firsts, streak_count, scratch, keys, err);
}
