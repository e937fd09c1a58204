/* window.h: what the parts of a window node share.
 *
 * The node spools its input, which the plan has sorted, and numbers the rows. One pass marks where
 * partitions and peer groups begin, and another sums up blocks of rows for the aggregates. After
 * that, any piece of the spool can be computed without those before it. So all workers share even
 * one partition, and a partition need not fit in memory. */
#pragma once
#include "exec/window/marks.h"
#include "exec/window/reader.h"

/* A column of the spool, or a constant. */
typedef struct window_operand {
    uint32_t position; /* POSITION_NONE for a constant. */
    vector constant;
} window_operand;

static ALWAYS_INLINE const vector *window_operand_in(const window_operand *operand,
                                                     const window_piece *piece) {
    return operand->position == POSITION_NONE ? &operand->constant
                                              : &piece->rows.columns[operand->position];
}

/* One call, ready to run. Read-only while pieces are computed. */
typedef struct window_job {
    const window_call *call;
    window_operand *args, filter, offsets[2], range_key;
    sort_key order; /* The first key after those of the partition, if `range_key` is in use. */
    const row_marks *partitions, *peers; /* The rows that begin one. */
    row_marks *values;                   /* Under IGNORE NULLS, the rows that are not. Else NULL. */
    struct state_tree *tree;             /* May be NULL. */
} window_job;

typedef struct window {
    exec_node *node;
    spill_spool *spool;
    const uint32_t *key_positions;
    row_marks **starts; /* By count of keys: the rows that differ from the last in those. Sparse. */
    window_job *jobs;
    uint32_t job_count;
    window_reader *readers; /* By worker. */
} window;

/* The computing of one call for one piece. */
typedef struct window_pass {
    const window_job *job;
    window_reader *reader;
    const window_piece *piece;
    size_t first, count;
    row_spans partitions;
    arena *scratch;
    arena *results; /* For all that the resulting vector borrows. */
    arena *memory;  /* Lasts as long as `kept`, */
    void **kept;    /* in which the worker may keep something for the call's next piece. */
} window_pass;

typedef volley_status window_compute(const window_pass *pass, vector *out, volley_error *err);
window_compute window_rank, window_navigate, window_aggregate;

/* A BIGINT operand at each row of the piece. */
static inline MUST_USE volley_status window_read_counts(const window_pass *pass,
                                                        const window_operand *operand, vector *out,
                                                        volley_error *err) {
    return vector_flatten(window_operand_in(operand, pass->piece), pass->count, pass->scratch, out,
                          err);
}

static inline MUST_USE volley_status window_find_peers(const window_pass *pass, row_spans *out,
                                                       volley_error *err) {
    return row_marks_runs(pass->job->peers, pass->first, pass->count, pass->scratch, out, err);
}

/* EXCLUDE can cut a frame in three. The parts are in order, and an empty one ends where it begins.
 */
enum { FRAME_PARTS_MAX = 3 };
typedef struct window_frames {
    size_t count, part_count;
    row_spans parts[FRAME_PARTS_MAX];
} window_frames;

/* The frame of each row of the piece. */
MUST_USE volley_status window_find_frames(const window_pass *pass, window_frames *out,
                                          volley_error *err);

/* Adds the steps that fill in the marks, once the spool is ordered. */
MUST_USE volley_status window_add_marking(exec_builder *builder, window *self, volley_error *err);
