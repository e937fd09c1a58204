/* share.h: how much an operator may hold before it spills. Any thread may ask.
 *
 * Stages run one after another, so no central plan is needed. Each operator takes a fixed part of
 * what the others have left, which always leaves room for the next. */
#pragma once
#include "exec/operator.h"

/* In bytes, including what the node holds already. It changes as the query runs. */
size_t spill_share(const exec_node *node);
/* What flat rows come to at the peak of being sorted or indexed. */
size_t spill_footprint(const batch *rows);
