/* nearest.h: an ASOF join whose right rows come one block at a time. A left row's nearest match may
 * be in any block, so the nearest so far is kept, for each piece of the left pile as a piece of
 * right rows in the spill file. Only the worker with that morsel touches it. */
#pragma once
#include "exec/join/history.h"

typedef struct join_nearest {
    expr_list layout;  /* The right side's. */
    uint32_t position; /* Of the column that decides. It is NULL in a row without a match. */
    bool is_greatest;
} join_nearest;

/* `partners` has this block's match for each row of `piece`, in columns of any shape. Replaces
 * those that an earlier block's beat, and keeps the result unless the block is the last. */
MUST_USE volley_status join_nearest_carry(const join_nearest *self, const join_history *history,
                                          const batch *piece, vector *partners, arena *scratch,
                                          volley_error *err);
