/* dealer.h: deals rows into piles on disk. Each worker gathers rows in a hand of its own until they
 * make pieces of a useful size for every pile. */
#pragma once
#include "exec/row_store.h"
#include "exec/spill/pile.h"
#include <pthread.h>

enum { SPILL_PILE_BITS = 7, SPILL_PILE_COUNT = 1 << SPILL_PILE_BITS };

/* Writes the pile of each row, on any worker. The columns are flat. */
typedef volley_status spill_pile_chooser(const void *context, const batch *rows, arena *scratch,
                                         uint8_t *out, volley_error *err);

typedef struct spill_dealer {
    /* The owner sets these, and then calls spill_dealer_init. */
    exec_node *node;
    spill_file *file;
    expr_list layout;
    spill_pile_chooser *choose;
    const void *context;
    arena *pile_memory; /* For the piles' lists. Only dealers use it while workers run. */

    struct dealer_hand *hands;
    pthread_mutex_t lock; /* Guards the piles and their memory. */
    spill_pile piles[SPILL_PILE_COUNT];
} spill_dealer;

/* The hands live in the node's memory. */
MUST_USE volley_status spill_dealer_init(spill_dealer *self, volley_error *err);
MUST_USE volley_status spill_dealer_append(spill_dealer *self, uint32_t worker, const batch *rows,
                                           arena *scratch, volley_error *err);
/* Adds the step that follows the last append, after which the piles are whole. It does nothing if
 * the dealer was never initialised. */
MUST_USE volley_status spill_dealer_add_finishing(exec_builder *builder, exec_node *node,
                                                  spill_dealer *self, volley_error *err);
/* Adds the stages that deal out a pile of the dealer's file and layout. */
MUST_USE volley_status spill_dealer_add_dealing(exec_builder *builder, spill_dealer *self,
                                                spill_pile pile, volley_error *err);
