/* aggregate.h: aggregates over frames, through their steps alone.
 *
 * One whose states merge in constant time gets each frame from a few states that frames share
 * (segments.c and frame_sums.c). One with DISTINCT, or whose state is large, moves from frame to
 * frame (sliding.c). */
#pragma once
#include "exec/window/window.h"

/* The arguments of an aggregate at consecutive rows of one piece, less those that FILTER drops. */
typedef struct window_slice {
    size_t first, end; /* The rows that it covers. */
    size_t count;
    vector *args;
    const uint32_t *rows; /* Those that are left, counted from the first. NULL for all. */
} window_slice;

/* Reads from `first` towards `end`, into the reader's scratch arena, which it resets. */
MUST_USE volley_status window_read_slice(const window_job *job, window_reader *reader, size_t first,
                                         size_t end, window_slice *out, volley_error *err);

static inline size_t window_state_bytes(const aggregate_call *call) {
    return ROUND_UP(call->steps->state_size, sizeof(uint64_t));
}

/* Whether a state stays small however many rows it has seen. */
static inline bool window_state_is_bounded(const aggregate_call *call) {
    return !call->is_distinct && (!call->steps->holds_log || call->steps->bounded_log_bytes);
}

static inline bool window_slides(const window_call *call) {
    enum { SHARED_LOG_BYTES_MAX = 256 }; /* A batch of frames shares thousands of states. */
    return call->function == WINDOW_AGGREGATE &&
           (!window_state_is_bounded(&call->call) ||
            call->call.steps->bounded_log_bytes > SHARED_LOG_BYTES_MAX);
}

/* The result borrows from the state and from `scratch`. */
MUST_USE volley_status window_finish_state(const aggregate_call *call, const char *state,
                                           arena *scratch, value *out, volley_error *err);

/* Segment i is the rows from edges[i] up to edges[i + 1]. */
typedef struct window_segments {
    size_t count;
    const size_t *edges;
    const bool *is_wanted;
    char *states; /* One for each, which starts as zeros. */
} window_segments;

/* Adds the rows of each wanted segment to its state. Such a segment lies within one partition. */
MUST_USE volley_status window_fill_segments(const window_job *job, window_reader *reader,
                                            const window_segments *segments, arena *heap,
                                            volley_error *err);
/* Adds the steps that build the job's tree, if it can use one. They follow the marking. */
MUST_USE volley_status window_add_tree(exec_builder *builder, window *owner, window_job *job,
                                       volley_error *err);

/* These give one value per frame, in the pass's `results`. */
MUST_USE volley_status window_sum_frames(const window_pass *pass, const window_frames *frames,
                                         vector *out, volley_error *err);
MUST_USE volley_status window_slide(const window_pass *pass, const window_frames *frames,
                                    vector *out, volley_error *err);
