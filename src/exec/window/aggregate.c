#include "exec/window/aggregate.h"

#include "vector/selection.h"

static volley_status apply_filter(const vector *filter, size_t arg_count, arena *scratch,
                                  window_slice *slice, volley_error *err) {
    vector flags;
    TRY(vector_flatten(filter, slice->count, scratch, &flags, err));
    uint32_t *rows = ALLOC(scratch, uint32_t, slice->count + SELECTION_SLACK);
    slice->count = selection_from_flags(rows, flags.values, flags.validity, slice->count);
    slice->rows = rows;
    for (vector *arg = slice->args; arg < slice->args + arg_count; arg++)
        TRY(vector_gather(arg, rows, slice->count, scratch, arg, err));
    return VOLLEY_OK;
}

volley_status window_read_slice(const window_job *job, window_reader *reader, size_t first,
                                size_t end, window_slice *out, volley_error *err) {
    const aggregate_call *call = &job->call->call;
    const window_piece *piece;
    arena *scratch = reader->scratch;
    arena_reset(scratch);
    TRY(window_reader_seek(reader, first, &piece, err));
    end = MIN(end, piece->end);
    *out = (window_slice){first, end, end - first, ALLOC(scratch, vector, call->args.count)};
    first -= piece->first;
    for (uint32_t i = 0; i < call->args.count; i++)
        TRY(window_slice_vector(window_operand_in(&job->args[i], piece), first, out->count, scratch,
                                &out->args[i], err));
    if (!call->filter) return VOLLEY_OK;
    vector filter;
    TRY(window_slice_vector(window_operand_in(&job->filter, piece), first, out->count, scratch,
                            &filter, err));
    return apply_filter(&filter, call->args.count, scratch, out, err);
}

volley_status window_finish_state(const aggregate_call *call, const char *state, arena *scratch,
                                  value *out, volley_error *err) {
    vector result;
    TRY(call->steps->finish(call, state, window_state_bytes(call), 1, scratch, &result, err));
    *out = vector_get(&result, 0);
    return VOLLEY_OK;
}

/* Drops each frame that equals the one before, and writes where each row's frame then is. */
static void drop_repeats(window_frames *frames, uint32_t *places) {
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        bool is_new = !kept;
        for (row_spans *part = frames->parts; part < frames->parts + frames->part_count; part++) {
            size_t begin = part->begin[i], end = part->end[i];
            if (kept) is_new |= begin != part->begin[kept - 1] || end != part->end[kept - 1];
            part->begin[kept] = begin;
            part->end[kept] = end;
        }
        kept += is_new;
        places[i] = (uint32_t)kept - 1;
    }
    frames->count = kept;
}

volley_status window_aggregate(const window_pass *pass, vector *out, volley_error *err) {
    window_frames frames;
    TRY(window_find_frames(pass, &frames, err));
    uint32_t *places = ALLOC(pass->scratch, uint32_t, pass->count);
    drop_repeats(&frames, places);
    TRY(window_slides(pass->job->call) ? window_slide(pass, &frames, out, err)
                                       : window_sum_frames(pass, &frames, out, err));
    if (frames.count == pass->count) return VOLLEY_OK;
    return vector_gather(out, places, pass->count, pass->results, out, err);
}
