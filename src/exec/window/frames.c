/* Turns a call's frame into row numbers, for each row of a piece. */
#include "exec/window/window.h"

/* The finding of one edge. Side 0 is the first row of a frame, and side 1 the row after its last.
 */
typedef struct edge_finder {
    const window_pass *pass;
    size_t side;
    bool precedes;
    const size_t *current; /* Where CURRENT ROW would put the edge. */
    size_t *out;
} edge_finder;

static volley_status report_offset(const char *fault, volley_error *err) {
    return error_set(err, VOLLEY_BAD_VALUE, "the offset of a window frame cannot be %s", fault);
}

static volley_status offset_by_rows(const edge_finder *self, volley_error *err) {
    const window_pass *pass = self->pass;
    vector offsets;
    TRY(window_read_counts(pass, &pass->job->offsets[self->side], &offsets, err));
    for (size_t i = 0; i < pass->count; i++) {
        int64_t offset = ((const int64_t *)offsets.values)[i];
        if (!validity_get(offsets.validity, i)) return report_offset("NULL", err);
        if (offset < 0) return report_offset("negative", err);
        size_t row = self->current[i];
        self->out[i] = self->precedes ? row - MIN((size_t)offset, row - pass->partitions.begin[i])
                                      : row + MIN((size_t)offset, pass->partitions.end[i] - row);
    }
    return VOLLEY_OK;
}

static volley_status offset_by_groups(const edge_finder *self, volley_error *err) {
    const window_pass *pass = self->pass;
    const row_marks *peers = pass->job->peers;
    vector offsets;
    TRY(window_read_counts(pass, &pass->job->offsets[self->side], &offsets, err));
    size_t group = row_marks_before(peers, self->current[0]), found = pass->first, last = SIZE_MAX;
    for (size_t i = 0; i < pass->count; i++) {
        int64_t offset =
            validity_get(offsets.validity, i) ? ((const int64_t *)offsets.values)[i] : 0;
        if (offset < 0) return report_offset("negative", err);
        group += i && self->current[i] != self->current[i - 1];
        size_t wanted =
            self->precedes ? group - MIN((size_t)offset, group) : group + (size_t)offset;
        if (wanted != last) found = row_marks_find(peers, last = wanted, found);
        self->out[i] = MIN(MAX(found, pass->partitions.begin[i]), pass->partitions.end[i]);
    }
    return VOLLEY_OK;
}

/* The edge lies from `low` to `high`, both included. */
typedef struct edge_search {
    const edge_finder *finder;
    storage_kind storage; /* Of `bound`, which is never narrow. */
    const void *bound;
    size_t low, high;
} edge_search;

/* Where a row's key stands to the bound, in the window's order. */
static ALWAYS_INLINE int compare_key(const edge_search *search, const window_piece *piece,
                                     size_t row) {
    const window_job *job = search->finder->pass->job;
    const vector *keys = window_operand_in(&job->range_key, piece);
    if (!vector_is_valid(keys, row)) return job->order.nulls_first ? -1 : 1;
    const void *bound = search->bound;
    const void *key =
        (const char *)keys->values + vector_slot(keys, row) * storage_width(keys->storage);
    int sign;
    if (keys->storage != search->storage)
        sign = COMPARE(*(const int64_t *)key, *(const int128 *)bound);
    else if (keys->storage == STORAGE_I64)
        sign = COMPARE(*(const int64_t *)key, *(const int64_t *)bound);
    else if (keys->storage == STORAGE_I32)
        sign = COMPARE(*(const int32_t *)key, *(const int32_t *)bound);
    else
        sign = storage_compare(keys->storage, key, bound);
    return job->order.descending ? -sign : sign;
}

/* Narrows the search by a row from `low` up to `high`. */
static ALWAYS_INLINE volley_status probe(edge_search *search, size_t row, volley_error *err) {
    const window_pass *pass = search->finder->pass;
    const window_piece *piece;
    TRY(window_reader_seek(pass->reader, row, &piece, err));
    if (compare_key(search, piece, row - piece->first) < (int)search->finder->side)
        search->low = row + 1;
    else
        search->high = row;
    return VOLLEY_OK;
}

/* Takes doubling steps from a guess and then halves, so a good guess reads few rows and pieces. */
static volley_status search_edge(edge_search *search, size_t guess, volley_error *err) {
    if (search->low == search->high) return VOLLEY_OK;
    guess = MIN(MAX(guess, search->low), search->high - 1);
    TRY(probe(search, guess, err));
    bool goes_on = search->low > guess;
    for (size_t step = 1; step <= search->high - search->low; step *= 2)
        TRY(probe(search, goes_on ? search->low + step - 1 : search->high - step, err));
    while (search->low < search->high)
        TRY(probe(search, search->low + (search->high - search->low) / 2, err));
    return VOLLEY_OK;
}

/* A NULL key or offset leaves the edge at the row's peers. */
static volley_status offset_by_range(const edge_finder *self, volley_error *err) {
    const window_pass *pass = self->pass;
    const window_job *job = pass->job;
    vector bounds;
    TRY(vector_normalize(window_operand_in(&job->offsets[self->side], pass->piece), pass->count,
                         pass->scratch, &bounds, err));
    edge_search search = {.finder = self, .storage = bounds.storage};
    size_t width = storage_width(bounds.storage);
    for (size_t i = 0; i < pass->count; i++) {
        self->out[i] = self->current[i];
        if (!validity_get(bounds.validity, i)) continue;
        search.bound = (const char *)bounds.values + i * width;
        int sign = compare_key(&search, pass->piece, i);
        if (self->precedes ? sign < 0 : sign > 0) return report_offset("negative", err);
        search.low = pass->partitions.begin[i];
        search.high = pass->partitions.end[i];
        TRY(search_edge(&search, self->out[i ? i - 1 : 0], err));
        self->out[i] = search.low;
    }
    return VOLLEY_OK;
}

static volley_status find_edge(const window_pass *pass, size_t side, row_spans current,
                               size_t **out, volley_error *err) {
    frame_shape frame = pass->job->call->frame;
    frame_edge edge = frame.edges[side];
    *out = ALLOC(pass->scratch, size_t, pass->count);
    edge_finder finder = {pass, side, edge == FRAME_PRECEDING, side ? current.end : current.begin,
                          *out};
    if (!frame_edge_has_offset(edge)) {
        const size_t *limit = side ? pass->partitions.end : pass->partitions.begin;
        memcpy(*out, edge == FRAME_CURRENT_ROW ? finder.current : limit,
               pass->count * sizeof **out);
        return VOLLEY_OK;
    }
    if (frame.unit == FRAME_RANGE) return offset_by_range(&finder, err);
    return frame.unit == FRAME_ROWS ? offset_by_rows(&finder, err) : offset_by_groups(&finder, err);
}

/* Adds what the frame has from `begin` up to `end` as a part. NULL is no limit. */
static volley_status add_part(const window_pass *pass, row_spans whole, const size_t *begin,
                              const size_t *end, window_frames *out, volley_error *err) {
    row_spans part = {ALLOC(pass->scratch, size_t, pass->count),
                      ALLOC(pass->scratch, size_t, pass->count)};
    for (size_t i = 0; i < pass->count; i++) {
        part.begin[i] = begin ? MAX(whole.begin[i], begin[i]) : whole.begin[i];
        part.end[i] = MAX(part.begin[i], end ? MIN(whole.end[i], end[i]) : whole.end[i]);
    }
    out->parts[out->part_count++] = part;
    return VOLLEY_OK;
}

volley_status window_find_frames(const window_pass *pass, window_frames *out, volley_error *err) {
    frame_shape frame = pass->job->call->frame;
    size_t *numbers = ALLOC(pass->scratch, size_t, pass->count + 1);
    for (size_t i = 0; i <= pass->count; i++) numbers[i] = pass->first + i;
    row_spans rows = {numbers, numbers + 1}, peers = pass->partitions, whole;
    if (window_call_reads_peers(pass->job->call)) TRY(window_find_peers(pass, &peers, err));
    TRY(find_edge(pass, 0, frame.unit == FRAME_ROWS ? rows : peers, &whole.begin, err));
    TRY(find_edge(pass, 1, frame.unit == FRAME_ROWS ? rows : peers, &whole.end, err));

    *out = (window_frames){.count = pass->count};
    if (frame.exclusion == FRAME_EXCLUDE_NONE) return add_part(pass, whole, NULL, NULL, out, err);
    row_spans gap = frame.exclusion == FRAME_EXCLUDE_CURRENT_ROW ? rows : peers;
    TRY(add_part(pass, whole, NULL, gap.begin, out, err));
    if (frame.exclusion == FRAME_EXCLUDE_TIES)
        TRY(add_part(pass, whole, rows.begin, rows.end, out, err));
    return add_part(pass, whole, gap.end, NULL, out, err);
}
