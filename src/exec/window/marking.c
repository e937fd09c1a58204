/* The pass that finds where partitions and peer groups begin, and which values are not NULL. */
#include "exec/window/window.h"

enum { PIECES_PER_TASK = 16 };

static uint32_t key_count(const window *self) {
    return self->node->plan->window.keys.count;
}

/* Each set that has bits, by a number up to marks_count(). NULL for the other numbers. */
static row_marks *marks_at(const window *self, size_t index) {
    return index < key_count(self) ? self->starts[index + 1]
                                   : self->jobs[index - key_count(self)].values;
}

static size_t marks_count(const window *self) {
    return key_count(self) + self->job_count;
}

static volley_status plan_marking(void *state, size_t *task_count, volley_error *err) {
    window *self = state;
    const row_store *store = self->spool->store;
    if (self->starts[0]) self->starts[0]->row_count = store->row_count;
    for (size_t i = 0; i < marks_count(self); i++) {
        if (!marks_at(self, i)) continue;
        TRY(row_marks_init(marks_at(self, i), store->row_count, &self->node->memory, err));
        *task_count = DIVIDE_UP(store->piece_count, PIECES_PER_TASK);
    }
    return VOLLEY_OK;
}

/* Sets the flag of each row but the first whose value differs from the row before. */
static void flag_changes(const vector *column, size_t count, uint8_t *restrict flags) {
    const uint64_t *validity = column->validity;
#define FLAG_CHANGES(type, differ)                                                                 \
    for (size_t i = 1; !validity && i < count; i++) {                                              \
        const type *item = (const type *)column->values + i;                                       \
        flags[i] |= (differ);                                                                      \
    }                                                                                              \
    for (size_t i = 1; validity && i < count; i++) {                                               \
        const type *item = (const type *)column->values + i;                                       \
        bool is_valid = bitmap_get(validity, i);                                                   \
        flags[i] |= is_valid != bitmap_get(validity, i - 1) || (is_valid && (differ));             \
    }                                                                                              \
    break
    switch (column->storage) {
    case STORAGE_BOOL: FLAG_CHANGES(uint8_t, item[0] != item[-1]);
    case STORAGE_I32: FLAG_CHANGES(int32_t, item[0] != item[-1]);
    case STORAGE_I64: FLAG_CHANGES(int64_t, item[0] != item[-1]);
    case STORAGE_F32: FLAG_CHANGES(float, float_compare(item[0], item[-1]) != 0);
    case STORAGE_F64: FLAG_CHANGES(double, float_compare(item[0], item[-1]) != 0);
    case STORAGE_STRING: FLAG_CHANGES(string_view, !string_equal(item, item - 1));
    default: FLAG_CHANGES(int128, storage_compare(column->storage, item, item - 1) != 0);
    }
#undef FLAG_CHANGES
}

static bool continues(const window_piece *before, const window_piece *piece, uint32_t position) {
    value last = vector_get(&before->rows.columns[position], before->rows.row_count - 1);
    value first = vector_get(&piece->rows.columns[position], 0);
    if (last.is_null || first.is_null) return last.is_null == first.is_null;
    return value_compare(&last, &first) == 0;
}

static volley_status mark_piece(const window *self, window_reader *reader, size_t first,
                                volley_error *err) {
    const window_piece *before = NULL, *piece;
    if (first) TRY(window_reader_seek(reader, first - 1, &before, err));
    TRY(window_reader_seek(reader, first, &piece, err));
    size_t count = piece->rows.row_count;
    uint8_t flags[BATCH_ROWS_MAX];
    memset(flags, 0, count);
    for (uint32_t key = 0; key < key_count(self); key++) {
        uint32_t position = self->key_positions[key];
        flags[0] |= !before || !continues(before, piece, position);
        flag_changes(&piece->rows.columns[position], count, flags);
        if (self->starts[key + 1]) row_marks_add(self->starts[key + 1], first, flags, count);
    }
    for (const window_job *job = self->jobs; job < self->jobs + self->job_count; job++) {
        if (!job->values) continue;
        const vector *column = window_operand_in(job->args, piece);
        for (size_t i = 0; i < count; i++) flags[i] = vector_is_valid(column, i);
        row_marks_add(job->values, first, flags, count);
    }
    return VOLLEY_OK;
}

static volley_status mark_pieces(void *state, exec_task task, volley_error *err) {
    const window *self = state;
    const row_store *store = self->spool->store;
    row_range pieces = row_range_part(task.index, PIECES_PER_TASK, store->piece_count);
    for (size_t i = pieces.first; i < pieces.first + pieces.count; i++)
        TRY(mark_piece(self, &self->readers[task.worker], store->pieces[i]->first_row, err));
    return VOLLEY_OK;
}

static volley_status plan_counting(void *state, size_t *task_count, UNUSED volley_error *err) {
    *task_count = marks_count(state);
    return VOLLEY_OK;
}

static volley_status count_marks(void *state, exec_task task, UNUSED volley_error *err) {
    row_marks *marks = marks_at(state, task.index);
    if (marks) row_marks_count(marks);
    return VOLLEY_OK;
}

volley_status window_add_marking(exec_builder *builder, window *self, volley_error *err) {
    static const exec_step marking = {plan_marking, mark_pieces};
    static const exec_step counting = {plan_counting, count_marks};
    TRY(exec_add_step(builder, self->node, &marking, self, err));
    return exec_add_step(builder, self->node, &counting, self, err);
}
