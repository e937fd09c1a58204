/* overflow.h: fills a row store while its rows fit the node's share of memory. Once they do not,
 * all of them and all later ones go to the owner to be spilled, and the store ends up empty. */
#pragma once
#include "exec/row_store.h"
#include <pthread.h>

typedef struct spill_overflow {
    /* The owner sets these. Without `begin`, the store never overflows. */
    exec_node *node;
    row_store *store;
    bool needs_double; /* Its use of the rows takes twice their usual footprint. */
    void *context;
    /* Called once, before any `spill`, by the worker that owns `lane`. That has rows. It may use
     * the node's memory. */
    volley_status (*begin)(void *context, const row_lane *lane, volley_error *err);
    /* The batches of one `worker` come in order. */
    volley_status (*spill)(void *context, uint32_t worker, const batch *rows, arena *scratch,
                           volley_error *err);

    atomic_size_t footprint_bytes;
    pthread_mutex_t lock; /* Held around `begin`. */
} spill_overflow;

MUST_USE volley_status spill_overflow_append(spill_overflow *self, uint32_t worker,
                                             const batch *rows, arena *scratch, volley_error *err);
/* Adds the step that follows the last append. */
MUST_USE volley_status spill_overflow_add_draining(exec_builder *builder, spill_overflow *self,
                                                   volley_error *err);
