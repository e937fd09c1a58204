/* streaks.h: neighbouring rows with the same keys, such as the lines of one order. Only the first
 * of each streak needs to be hashed. One thread uses a finder, which starts zeroed. */
#pragma once
#include "vector/batch.h"

typedef struct streak_finder {
    uint32_t idle_batches; /* After a batch without streaks, this many are not looked at. */
} streak_finder;

/* Narrows `keys` to the first row of each streak, and gives each row's streak. *streak_of_row is
 * NULL, with `keys` unchanged, where streaks are too short to pay. */
MUST_USE volley_status streaks_find(streak_finder *self, batch *keys, arena *scratch,
                                    uint32_t **streak_of_row, volley_error *err);
