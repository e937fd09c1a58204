#include "expr/nested/list_walk.h"

#include "base/cancel.h"

volley_status list_walk_next(list_walk *self, arena *scratch, list_chunk *out, volley_error *err) {
    TRY(cancel_poll(err));
    list_builder elements = list_builder_init(type_element(self->lists->type), scratch);
    TRY(list_builder_reserve(&elements, BATCH_ROWS_MAX, err));
    uint32_t *rows = ALLOC(scratch, uint32_t, BATCH_ROWS_MAX);
    size_t first_index = self->index;
    while (self->row < self->count && elements.count < BATCH_ROWS_MAX) {
        nested_items list = nested_open(nested_at(self->lists, self->row));
        size_t taken = MIN(list.count - self->index, BATCH_ROWS_MAX - elements.count);
        for (size_t i = 0; i < taken; i++) rows[elements.count + i] = (uint32_t)self->row;
        TRY(list_builder_add_from(&elements, &list, self->index, taken, err));
        self->index += taken;
        if (self->index < list.count) break;
        self->row++;
        self->index = 0;
    }
    *out = (list_chunk){elements.count, list_builder_elements(&elements), rows, first_index};
    return VOLLEY_OK;
}

/* A list that spans chunks, and so is collected before it is made. */
typedef struct long_list {
    list_builder elements;
    size_t row;
} long_list;

static volley_status finish_long_list(long_list *self, string_view *out, arena *owner,
                                      volley_error *err) {
    if (!self->elements.count) return VOLLEY_OK;
    TRY(list_builder_finish(&self->elements, owner, &out[self->row], err));
    arena_reset(self->elements.scratch);
    self->elements = list_builder_init(self->elements.element, self->elements.scratch);
    return VOLLEY_OK;
}

static volley_status extend_long_list(long_list *self, const vector *flat, size_t first,
                                      size_t count, volley_error *err) {
    list_builder *elements = &self->elements;
    for (size_t i = first; i < first + count; i++) {
        const char *item = (const char *)flat->values + i * elements->width;
        TRY(list_builder_add(elements, validity_get(flat->validity, i) ? item : NULL, err));
    }
    if (!storage_is_view(flat->storage)) return VOLLEY_OK;
    return strings_own((string_view *)elements->values + elements->count - count, count,
                       elements->scratch, err);
}

volley_status list_rewrite(string_view *out, list_walk walk, sql_type element,
                           list_rewriter *rewrite, void *context, arena *owner, volley_error *err) {
    SCOPED(arena) scratch = arena_init(owner->budget);
    SCOPED(arena) pending_memory = arena_init(owner->budget);
    long_list pending = {list_builder_init(element, &pending_memory)};
    memset(out, 0, walk.count * sizeof *out);
    for (;; arena_reset(&scratch)) {
        list_chunk chunk;
        TRY(list_walk_next(&walk, &scratch, &chunk, err));
        if (!chunk.count) return finish_long_list(&pending, out, owner, err);
        TRY(rewrite(context, &chunk, &scratch, err));
        TRY(vector_normalize(&chunk.elements, chunk.count, &scratch, &chunk.elements, err));
        for (size_t first = 0, end = 0; first < chunk.count; first = end) {
            size_t row = chunk.rows[first];
            while (end < chunk.count && chunk.rows[end] == row) end++;
            if (row != pending.row) TRY(finish_long_list(&pending, out, owner, err));
            pending.row = row;
            if (pending.elements.count || row == walk.row) {
                TRY(extend_long_list(&pending, &chunk.elements, first, end - first, err));
            } else {
                TRY(list_make(&chunk.elements, first, end - first, owner, &out[row], err));
            }
        }
    }
}
