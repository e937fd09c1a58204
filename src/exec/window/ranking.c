/* The functions of a row's place in its partition. */
#include "exec/window/window.h"

static void rank_densely(const window_pass *pass, row_spans peers, int64_t *out) {
    const row_marks *starts = pass->job->peers;
    size_t rank =
        row_marks_before(starts, pass->first) - row_marks_before(starts, pass->partitions.begin[0]);
    for (size_t i = 0, row = pass->first; i < pass->count; i++, row++) {
        rank = pass->partitions.begin[i] == row ? 1 : rank + (peers.begin[i] == row);
        out[i] = (int64_t)rank;
    }
}

/* The first tiles take one row more than the others. */
static size_t tile_of(size_t place, size_t row_count, size_t tile_count) {
    size_t size = row_count / tile_count, large_count = row_count % tile_count;
    size_t in_large = large_count * (size + 1);
    return place < in_large ? place / (size + 1) : large_count + (place - in_large) / size;
}

static volley_status number_tiles(const window_pass *pass, int64_t *tiles, vector *out,
                                  volley_error *err) {
    vector counts;
    TRY(window_read_counts(pass, pass->job->args, &counts, err));
    for (size_t i = 0; i < pass->count; i++) {
        int64_t count = validity_get(counts.validity, i) ? ((const int64_t *)counts.values)[i] : 1;
        if (count < 1) return error_set(err, VOLLEY_BAD_VALUE, "ntile() needs at least one tile");
        size_t begin = pass->partitions.begin[i], end = pass->partitions.end[i];
        tiles[i] = 1 + (int64_t)tile_of(pass->first + i - begin, end - begin, (size_t)count);
    }
    if (counts.validity)
        out->validity = NEED(arena_copy(pass->results, counts.validity,
                                        bitmap_words(pass->count) * sizeof(uint64_t)));
    return VOLLEY_OK;
}

volley_status window_rank(const window_pass *pass, vector *out, volley_error *err) {
    const window_call *call = pass->job->call;
    const size_t *begin = pass->partitions.begin, *end = pass->partitions.end;
    size_t count = pass->count;
    void *values = ALLOC(pass->results, int64_t, count);
    int64_t *ranks = values;
    double *shares = values;
    *out = vector_flat(call->call.type, values, NULL);
    row_spans peers = pass->partitions;
    if (window_call_reads_peers(call)) TRY(window_find_peers(pass, &peers, err));
    switch (call->function) {
    case WINDOW_ROW_NUMBER:
        for (size_t i = 0; i < count; i++) ranks[i] = (int64_t)(pass->first + i - begin[i] + 1);
        break;
    case WINDOW_RANK:
        for (size_t i = 0; i < count; i++) ranks[i] = (int64_t)(peers.begin[i] - begin[i] + 1);
        break;
    case WINDOW_DENSE_RANK: rank_densely(pass, peers, ranks); break;
    case WINDOW_PERCENT_RANK:
        for (size_t i = 0; i < count; i++)
            shares[i] = (double)(peers.begin[i] - begin[i]) / (double)MAX(end[i] - begin[i] - 1, 1);
        break;
    case WINDOW_CUME_DIST:
        for (size_t i = 0; i < count; i++)
            shares[i] = (double)(peers.end[i] - begin[i]) / (double)(end[i] - begin[i]);
        break;
    default: return number_tiles(pass, ranks, out, err);
    }
    return VOLLEY_OK;
}
