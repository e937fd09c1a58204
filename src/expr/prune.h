/* prune.h: judging a predicate by statistics alone. */
#pragma once
#include "expr/expr.h"

/* False only if the predicate is TRUE for no row that fits the statistics. stats[i] describes
 * layout.items[i]. Floats may always hold NaN. */
bool expr_may_match(const expr *predicate, expr_list layout, const column_stats *stats);
