#include "expr/evaluator/merge.h"

volley_status merge_start(merge *self, sql_type type, size_t count, arena *owner,
                          volley_error *err) {
    *self = (merge){vector_flat(type, NULL, NULL), count, owner};
    if (self->result.storage == STORAGE_I128) self->result.storage = STORAGE_I64;
    self->result.values = ALLOC(owner, char, storage_width(self->result.storage) * count);
    return VOLLEY_OK;
}

static ALWAYS_INLINE void scatter(char *restrict out, const vector *part, size_t width,
                                  const uint32_t *rows, size_t count) {
    const char *values = part->values;
    if (part->shape == VECTOR_CONSTANT) {
        for (size_t i = 0; i < count; i++) memcpy(out + rows[i] * width, values, width);
    } else {
        for (size_t i = 0; i < count; i++) memcpy(out + rows[i] * width, values + i * width, width);
    }
}

static volley_status put_nulls(merge *self, const vector *part, const uint32_t *rows, size_t count,
                               volley_error *err) {
    uint64_t *validity = (uint64_t *)self->result.validity;
    if (!validity) {
        size_t words = bitmap_words(self->count);
        self->result.validity = validity = ALLOC(self->owner, uint64_t, words);
        memset(validity, 0xff, words * sizeof *validity);
    }
    for (size_t i = 0; i < count; i++)
        validity[rows[i] / 64] &= ~((uint64_t)!vector_is_valid(part, i) << rows[i] % 64);
    return VOLLEY_OK;
}

volley_status merge_put(merge *self, const vector *part, const uint32_t *rows, size_t count,
                        volley_error *err) {
    vector source = *part;
    if (source.storage != self->result.storage) {
        TRY(vector_normalize(&source, count, self->owner, &source, err));
        TRY(vector_normalize(&self->result, self->count, self->owner, &self->result, err));
    }
    char *values = (char *)self->result.values;
    switch (storage_width(source.storage)) {
    case 1: scatter(values, &source, 1, rows, count); break;
    case 4: scatter(values, &source, 4, rows, count); break;
    case 8: scatter(values, &source, 8, rows, count); break;
    case 16: scatter(values, &source, 16, rows, count); break;
    default: UNREACHABLE();
    }
    return source.validity ? put_nulls(self, &source, rows, count, err) : VOLLEY_OK;
}
