/* window_call.h: one call of a window function, and the frame that it looks at. Plain data, which
 * belongs to its plan node. */
#pragma once
#include "expr/aggregate.h"

typedef enum window_function {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_LAG, /* From here on, a function reads the values of other rows. */
    WINDOW_LEAD,
    WINDOW_FIRST_VALUE, /* From here on, it has a frame. */
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
    WINDOW_AGGREGATE,
} window_function;

typedef enum frame_unit { FRAME_RANGE, FRAME_ROWS, FRAME_GROUPS } frame_unit;

typedef enum frame_edge {
    FRAME_UNBOUNDED_PRECEDING,
    FRAME_PRECEDING,
    FRAME_CURRENT_ROW,
    FRAME_FOLLOWING,
    FRAME_UNBOUNDED_FOLLOWING,
} frame_edge;

typedef enum frame_exclusion {
    FRAME_EXCLUDE_NONE,
    FRAME_EXCLUDE_CURRENT_ROW,
    FRAME_EXCLUDE_GROUP,
    FRAME_EXCLUDE_TIES,
} frame_exclusion;

typedef struct frame_shape {
    frame_unit unit;
    frame_edge edges[2]; /* The start and the end. */
    frame_exclusion exclusion;
} frame_shape;
#define FRAME_DEFAULT ((frame_shape){FRAME_RANGE, {FRAME_UNBOUNDED_PRECEDING, FRAME_CURRENT_ROW}})

/* Each expression is a column of the node's input, or a constant. */
typedef struct window_call {
    window_function function;
    aggregate_call call; /* Every function has its name, type and arguments here. */
    bool ignores_nulls;
    /* Rows that agree in this many of the node's first keys are a partition, and are peers. */
    uint32_t partition_key_count, peer_key_count;
    frame_shape frame;
    /* For each edge that has an offset: a BIGINT, or under RANGE the value at which the frame ends
     * on that side. That value is compared with `range_key`, the order's key cast to its type. */
    const expr *offsets[2], *range_key;
} window_call;
typedef LIST(window_call) window_call_list;

static inline bool frame_edge_has_offset(frame_edge edge) {
    return edge == FRAME_PRECEDING || edge == FRAME_FOLLOWING;
}
static inline bool frame_shape_equal(frame_shape a, frame_shape b) {
    return a.unit == b.unit && a.edges[0] == b.edges[0] && a.edges[1] == b.edges[1] &&
           a.exclusion == b.exclusion;
}
/* A row_number(), still without the keys of its order. */
window_call window_row_number(uint32_t partition_key_count);
/* Over the same keys, whether they give the same results. */
bool window_call_equal(const window_call *a, const window_call *b);
/* Whether each row's frame is its whole partition. */
bool window_call_spans_partition(const window_call *call);
/* Whether the result depends on which rows are peers, beyond the order that they come in. */
bool window_call_reads_peers(const window_call *call);

typedef volley_status window_expr_visitor(void *context, const expr **slot, volley_error *err);
/* Calls `visit` for each of the call's expressions. It may replace them. */
MUST_USE volley_status window_call_each_expr(window_call *call, window_expr_visitor *visit,
                                             void *context, volley_error *err);

/* Appends a frame as SQL, with `print` for each offset. */
void frame_print(text_builder *text, frame_shape frame,
                 void (*print)(text_builder *text, const void *context, size_t side),
                 const void *context);
