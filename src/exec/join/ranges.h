/* ranges.h: refines a join's index for its inequalities, where the buckets are large. A join
 * without keys has one bucket. Read-only once its steps have run.
 *
 * Each large bucket is sorted on the first axis, so that a binary search cuts it down to the rows
 * within a probe's bounds. A tree of maxima then skips those that fall short on the second axis,
 * which is what interval overlap and two independent inequalities need. A probe thus takes
 * logarithmic time for each match, and once more to find that there is no further one. */
#pragma once
#include "exec/join/index.h"
#include "exec/join/scale.h"
#include "expr/evaluator.h"

typedef struct join_ranges {
    /* The owner sets these. */
    join_index *index;
    const join_axis *axes;
    bool must_sort;  /* Candidates must come in order, from buckets of any size. */
    bool gives_once; /* A right row that has matched need not be a candidate again. */

    bool is_active;
    size_t small_count; /* A bucket of up to this many rows is left as it is. */
    join_scale scales[JOIN_AXIS_COUNT];
    uint64_t *marks; /* By entry, on the first axis. */
    maxima second;   /* By entry, on the second. Without levels if there is no use for it. */
    uint64_t *reach; /* By entry: the greatest on the second axis in its bucket so far. */
} join_ranges;

/* Its steps follow those of the index. */
MUST_USE volley_status join_ranges_add_steps(exec_builder *builder, exec_node *node,
                                             join_ranges *target, volley_error *err);

/* What one worker keeps. Start it with a layout and an arena of its own. */
typedef struct join_narrower {
    expr_list layout;
    arena *memory;
    evaluator *bounds;
} join_narrower;

/* Cuts a fresh search of the index down, for active ranges. What it adds lives in `memory`. */
MUST_USE volley_status join_ranges_narrow(const join_ranges *self, join_narrower *worker,
                                          const batch *left, const uint8_t *is_settled,
                                          arena *memory, join_search *search, volley_error *err);
