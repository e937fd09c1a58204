/* The functions that give the value of another row. Each finds that row by counting, either among
 * all rows or, under IGNORE NULLS, among those with a value. */
#include "exec/window/window.h"

#define ROW_NULL SIZE_MAX
#define ROW_OUTSIDE (SIZE_MAX - 1) /* Gives the default, if the call has one. */

static ALWAYS_INLINE size_t counted_before(const window_job *job, size_t row) {
    return job->values ? row_marks_before(job->values, row) : row;
}

static ALWAYS_INLINE size_t counted_at(const window_job *job, size_t index, size_t near) {
    return job->values ? row_marks_find(job->values, index, near) : index;
}

/* The second argument, which is 1 if there is none. */
static volley_status read_counts(const window_pass *pass, vector *out, volley_error *err) {
    window_operand one = {POSITION_NONE};
    if (pass->job->call->call.args.count > 1)
        return window_read_counts(pass, &pass->job->args[1], out, err);
    value number = value_from_integer(type_of(TYPE_BIGINT), 1);
    TRY(vector_constant(&number, pass->scratch, &one.constant, err));
    return window_read_counts(pass, &one, out, err);
}

static ALWAYS_INLINE size_t step_from(const window_job *job, size_t row, size_t distance,
                                      bool goes_back) {
    if (!distance) return row;
    if (!goes_back) return counted_at(job, counted_before(job, row + 1) + distance - 1, row);
    size_t before = counted_before(job, row);
    return before < distance ? ROW_OUTSIDE : counted_at(job, before - distance, row);
}

static void find_neighbours(const window_pass *pass, const vector *counts, size_t *rows) {
    bool is_lag = pass->job->call->function == WINDOW_LAG;
    for (size_t i = 0; i < pass->count; i++) {
        int64_t offset = ((const int64_t *)counts->values)[i];
        size_t distance = offset < 0 ? -(size_t)offset : (size_t)offset;
        size_t row = step_from(pass->job, pass->first + i, distance, is_lag != (offset < 0));
        if (row < pass->partitions.begin[i] || row >= pass->partitions.end[i]) row = ROW_OUTSIDE;
        rows[i] = validity_get(counts->validity, i) ? row : ROW_NULL;
    }
}

/* The row of frame `i` that has `skipped` before it, or after it. */
static size_t find_in_frame(const window_job *job, const window_frames *frames, size_t i,
                            size_t skipped, bool is_from_end) {
    for (size_t done = 0; done < frames->part_count; done++) {
        row_spans part = frames->parts[is_from_end ? frames->part_count - 1 - done : done];
        size_t first = counted_before(job, part.begin[i]), end = counted_before(job, part.end[i]);
        if (skipped < end - first)
            return is_from_end ? counted_at(job, end - 1 - skipped, part.end[i])
                               : counted_at(job, first + skipped, part.begin[i]);
        skipped -= end - first;
    }
    return ROW_NULL;
}

static volley_status find_in_frames(const window_pass *pass, const vector *counts, size_t *rows,
                                    volley_error *err) {
    window_frames frames;
    TRY(window_find_frames(pass, &frames, err));
    bool is_from_end = pass->job->call->function == WINDOW_LAST_VALUE;
    for (size_t i = 0; i < pass->count; i++) {
        int64_t place = ((const int64_t *)counts->values)[i];
        rows[i] = validity_get(counts->validity, i) && place > 0
                      ? find_in_frame(pass->job, &frames, i, (size_t)place - 1, is_from_end)
                      : ROW_NULL;
    }
    return VOLLEY_OK;
}

static ALWAYS_INLINE void copy_value(void *out, const vector *from, size_t row, size_t width) {
    size_t slot = vector_slot(from, row);
    if (width == sizeof(int128) && from->storage == STORAGE_I64)
        *(int128 *)out = ((const int64_t *)from->values)[slot];
    else
        memcpy(out, (const char *)from->values + slot * width, width);
}

static ALWAYS_INLINE volley_status fetch(const window_pass *pass, const size_t *rows, size_t width,
                                         vector *out, volley_error *err) {
    const window_job *job = pass->job;
    const vector *fallback =
        job->call->call.args.count > 2 ? window_operand_in(&job->args[2], pass->piece) : NULL;
    char *values = NEW_ARRAY(pass->results, char, pass->count *width);
    uint64_t *validity = NEED(validity_new(pass->results, pass->count));
    *out = vector_flat(job->call->call.type, values, NULL);
    bool is_view = storage_is_view(out->storage);
    for (size_t i = 0; i < pass->count; i++) {
        const window_piece *piece = pass->piece;
        const vector *from = rows[i] == ROW_OUTSIDE ? fallback : NULL;
        size_t row = i;
        if (rows[i] < ROW_OUTSIDE) {
            TRY(window_reader_seek(pass->reader, rows[i], &piece, err));
            from = window_operand_in(job->args, piece);
            row = rows[i] - piece->first;
        }
        if (!from || !vector_is_valid(from, row)) {
            bitmap_clear(validity, i);
            out->validity = validity;
        } else if (i && rows[i] == rows[i - 1] && piece != pass->piece) {
            memcpy(values + i * width, values + (i - 1) * width, width);
        } else {
            copy_value(values + i * width, from, row, width);
            if (is_view && piece != pass->piece) /* The reader may drop that piece. */
                TRY(string_own((string_view *)values + i, pass->results, err));
        }
    }
    return VOLLEY_OK;
}

volley_status window_navigate(const window_pass *pass, vector *out, volley_error *err) {
    const window_call *call = pass->job->call;
    size_t *rows = ALLOC(pass->scratch, size_t, pass->count);
    vector counts;
    TRY(read_counts(pass, &counts, err));
    if (call->function >= WINDOW_FIRST_VALUE)
        TRY(find_in_frames(pass, &counts, rows, err));
    else
        find_neighbours(pass, &counts, rows);
    FOR_WIDTH(storage_width(type_storage(call->call.type)),
              TRY(fetch(pass, rows, WIDTH, out, err)));
    return VOLLEY_OK;
}
