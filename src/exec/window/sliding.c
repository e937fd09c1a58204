/* An aggregate whose one state moves from frame to frame. It takes the rows that enter the frame
 * and gives back those that leave. If it cannot, or if that is more work, it starts afresh. */
#include "exec/aggregate/group_table.h"
#include "exec/window/bag.h"

/* Rows that have left still take memory, so after this many the state starts afresh. */
enum { LEFT_ROWS_PER_HELD = 2, LEFT_ROWS_MIN = 256 };

/* Rows, as runs that ascend and do not touch. */
typedef struct row_set {
    size_t run_count, row_count;
    struct {
        size_t begin, end;
    } runs[2 * FRAME_PARTS_MAX];
} row_set;

typedef struct slider {
    const window_job *job;
    const aggregate_call *call;
    window_reader *reader;
    row_set held;
    size_t left_count;
    arena *heap;
    char *state;     /* NULL before the first frame. */
    window_bag *bag; /* If not NULL, it stands in for the state. */
    /* Under DISTINCT, how many of the held rows have each value. The state sees each once. */
    group_layout layout;
    group_table copies;
    value result;
    arena *result_memory;
} slider;

static void row_set_add(row_set *set, size_t begin, size_t end) {
    if (begin >= end) return;
    if (!set->run_count || set->runs[set->run_count - 1].end != begin)
        set->runs[set->run_count++].begin = begin;
    set->runs[set->run_count - 1].end = end;
    set->row_count += end - begin;
}

static row_set row_set_without(const row_set *set, const row_set *other) {
    row_set rest = {0};
    for (size_t i = 0; i < set->run_count; i++) {
        size_t begin = set->runs[i].begin, end = set->runs[i].end;
        for (size_t cut = 0; cut < other->run_count; cut++) {
            row_set_add(&rest, begin, MIN(end, other->runs[cut].begin));
            begin = MAX(begin, other->runs[cut].end);
        }
        row_set_add(&rest, begin, end);
    }
    return rest;
}

/* Keeps the rows of the slice that are the first of their value to enter, or the last to leave, and
 * gives the numbers of their values. */
static volley_status keep_changes(slider *self, bool is_entering, window_slice *slice,
                                  uint32_t **out, volley_error *err) {
    arena *scratch = self->reader->scratch;
    size_t key_bytes = self->layout.key_bytes, kept = 0;
    uint32_t *rows = ALLOC(scratch, uint32_t, slice->count);
    uint32_t *numbers = *out = ALLOC(scratch, uint32_t, slice->count);
    const char *keys;
    TRY(group_layout_pack(&self->layout, slice->args, slice->count, scratch, &keys, err));
    TRY(group_table_find(&self->copies, keys, key_bytes, slice->count, numbers, err));
    for (uint32_t i = 0; i < slice->count; i++) {
        size_t *copies = (size_t *)(group_table_row(&self->copies, numbers[i]) + key_bytes);
        rows[kept] = i;
        numbers[kept] = numbers[i];
        kept += is_entering ? ++*copies == 1 : --*copies == 0;
    }
    for (uint32_t i = 0; kept && kept < slice->count && i < self->call->args.count; i++)
        TRY(vector_gather(&slice->args[i], rows, kept, scratch, &slice->args[i], err));
    slice->count = kept;
    return VOLLEY_OK;
}

static volley_status apply_slice(slider *self, window_slice *slice, bool is_entering,
                                 volley_error *err) {
    const aggregate_call *call = self->call;
    arena *scratch = self->reader->scratch;
    uint32_t *numbers = NULL;
    if (call->is_distinct && slice->count)
        TRY(keep_changes(self, is_entering, slice, &numbers, err));
    if (!slice->count) return VOLLEY_OK;
    if (self->bag)
        return self->bag->ops->change(self->bag, slice, numbers, is_entering, scratch, err);
    aggregate_update *step = is_entering ? call->steps->update : call->steps->retract;
    return step(call, (aggregate_states){self->state, window_state_bytes(call), NULL, 1},
                slice->args, slice->count, (aggregate_memory){self->heap, scratch}, err);
}

static volley_status apply(slider *self, const row_set *rows, bool is_entering, volley_error *err) {
    for (size_t i = 0; i < rows->run_count; i++) {
        size_t edges[] = {rows->runs[i].begin, rows->runs[i].end};
        if (is_entering && self->job->tree) {
            window_segments run = {1, edges, &(bool){true}, self->state};
            TRY(window_fill_segments(self->job, self->reader, &run, self->heap, err));
            continue;
        }
        for (window_slice slice = {.end = edges[0]}; slice.end < edges[1];) {
            TRY(window_read_slice(self->job, self->reader, slice.end, edges[1], &slice, err));
            TRY(apply_slice(self, &slice, is_entering, err));
        }
    }
    return VOLLEY_OK;
}

/* NULL if a plain state does as well. */
static const window_bag_ops *choose_bag(const window_call *call) {
    const aggregate_steps *steps = call->call.steps;
    if (steps->retract || window_call_spans_partition(call)) return NULL;
    if (steps->finish_ranked) return &window_ranked_bag;
    if (steps->finish_counted && !call->call.is_distinct) return &window_frequency_bag;
    bool only_grows = call->frame.edges[0] == FRAME_UNBOUNDED_PRECEDING && !call->frame.exclusion;
    return call->call.is_distinct && !steps->holds_string && !only_grows ? &window_distinct_bag
                                                                         : NULL;
}

static volley_status start_afresh(slider *self, const row_set *frame, volley_error *err) {
    const window_bag_ops *ops = choose_bag(self->job->call);
    arena_reset(self->heap);
    self->left_count = 0;
    self->state = NEW_ARRAY(self->heap, char, window_state_bytes(self->call));
    if (ops) {
        self->bag = NEED(arena_alloc_zeroed(self->heap, ops->size));
        *self->bag = (window_bag){ops, self->call, self->heap};
    }
    if (self->call->is_distinct) TRY(group_table_clear(&self->copies, 0, err));
    return apply(self, frame, true, err);
}

static bool can_move(const slider *self, const row_set *frame, const row_set *leaving,
                     const row_set *entering) {
    const row_set *held = &self->held;
    if (!held->row_count) return false;
    if (!self->bag && !self->call->steps->retract) /* The order of the rows may matter too. */
        return !leaving->row_count &&
               entering->runs[0].begin >= held->runs[held->run_count - 1].end;
    return leaving->row_count + entering->row_count < frame->row_count &&
           self->left_count < LEFT_ROWS_PER_HELD * frame->row_count + LEFT_ROWS_MIN;
}

static volley_status move_to(slider *self, const row_set *frame, volley_error *err) {
    row_set leaving = row_set_without(&self->held, frame);
    row_set entering = row_set_without(frame, &self->held);
    if (self->state && !leaving.row_count && !entering.row_count) return VOLLEY_OK;
    if (can_move(self, frame, &leaving, &entering)) {
        TRY(apply(self, &leaving, false, err));
        TRY(apply(self, &entering, true, err));
        self->left_count += leaving.row_count;
    } else {
        TRY(start_afresh(self, frame, err));
    }
    self->held = *frame;
    arena_reset(self->result_memory);
    if (self->bag)
        return self->bag->ops->finish(self->bag, self->result_memory, &self->result, err);
    return window_finish_state(self->call, self->state, self->result_memory, &self->result, err);
}

static volley_status open_slider(const window_pass *pass, volley_error *err) {
    arena *memory = pass->memory;
    slider *self = NEW(memory, slider);
    *self = (slider){.job = pass->job,
                     .call = &pass->job->call->call,
                     .reader = pass->reader,
                     .heap = NEED(arena_new_child(memory, memory->budget)),
                     .result_memory = NEED(arena_new_child(memory, memory->budget))};
    TRY(group_layout_init(&self->layout, memory, self->call->args, sizeof(size_t), err));
    TRY(group_table_init(&self->copies, &self->layout, memory, self->heap, err));
    *pass->kept = self;
    return VOLLEY_OK;
}

volley_status window_slide(const window_pass *pass, const window_frames *frames, vector *out,
                           volley_error *err) {
    if (!*pass->kept) TRY(open_slider(pass, err));
    slider *self = *pass->kept;
    *out = vector_flat(self->call->type, NULL, NULL);
    size_t width = storage_width(out->storage);
    char *values = NEW_ARRAY(pass->results, char, frames->count *width);
    uint64_t *validity = NEED(validity_new(pass->results, frames->count));
    out->values = values;
    for (size_t i = 0; i < frames->count; i++) {
        row_set frame = {0};
        for (size_t part = 0; part < frames->part_count; part++)
            row_set_add(&frame, frames->parts[part].begin[i], frames->parts[part].end[i]);
        TRY(cancel_poll(err));
        TRY(move_to(self, &frame, err));
        if (self->result.is_null) {
            bitmap_clear(validity, i);
            out->validity = validity;
            continue;
        }
        memcpy(values + i * width, &self->result.as, width);
        if (storage_is_view(out->storage))
            TRY(string_own((string_view *)values + i, pass->results, err));
    }
    return VOLLEY_OK;
}
