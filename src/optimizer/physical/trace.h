/* trace.h: follows a column down a tree, to the scans at which rows can be dropped by its value.
 * Dropping them there removes only output rows that have that value in the column. */
#pragma once
#include "optimizer/context.h"

/* A trace goes no deeper, so that tracing from every join of a plan takes linear time. */
enum { TRACE_DEPTH_MAX = 32 };

typedef struct column_trace {
    /* Called with a scan and one of its `reads`. */
    volley_status (*visit)(void *context, plan_node *scan, const expr *column, volley_error *err);
    void *context;
    bool is_streaming; /* Stay out of inputs that are finished before the tree gives a row. */
} column_trace;

/* The joins have their keys. An expression that is not a column reaches no scan. */
MUST_USE volley_status opt_trace(const column_trace *trace, plan_node *node, const expr *column,
                                 volley_error *err);
bool opt_reaches_scan(const plan_node *node, const expr *column);
