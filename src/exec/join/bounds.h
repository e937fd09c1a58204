/* bounds.h: the inequalities of a join that an index can search by. They stay among the join's
 * conditions, so a search may give too many candidates, but never too few. Read-only once found. */
#pragma once
#include "exec/builder.h"

/* An expression over the right side, and expressions over the left that a match lies between. */
typedef struct join_axis {
    sort_key key;              /* Without a `column`, the axis is unused. */
    const expr *from, *to;     /* In the key's direction. Each may be NULL. */
    bool skips_from, skips_to; /* The comparison is strict. */
    /* For the test of a mark join, whose NULLs count: the rows that pass are followed by those with
     * NULL, and a NULL bound takes every row. So a left row's first TRUE or NULL decides. */
    bool keeps_nulls;
} join_axis;

/* Rows are sorted on the first axis. The second has only a `from`. */
enum { JOIN_AXIS_COUNT = 2 };

/* Fills `axes`, which starts zeroed. In an ASOF join the first axis has the nearest rows first. */
MUST_USE volley_status join_find_bounds(exec_builder *builder, const plan_node *plan,
                                        join_axis axes[JOIN_AXIS_COUNT], volley_error *err);
