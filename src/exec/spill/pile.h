/* pile.h: pieces of one spill file that belong together, such as a partition. One thread changes a
 * pile at a time. Its list lives in an arena of its owner's. */
#pragma once
#include "exec/builder.h"
#include "exec/spill/piece.h"

typedef struct spill_pile {
    LIST(spill_piece) pieces;
    size_t footprint_bytes; /* Of all the pieces. */
} spill_pile;

MUST_USE volley_status spill_pile_push(spill_pile *pile, spill_piece piece, arena *owner,
                                       volley_error *err);
MUST_USE volley_status spill_pile_extend(spill_pile *pile, const spill_pile *more, arena *owner,
                                         volley_error *err);
/* Removes the first pieces, as many as fit but at least one. The result shares the list. */
spill_pile spill_pile_take(spill_pile *pile, size_t footprint_bytes);

static inline bool spill_pile_fits(const spill_pile *pile, size_t share_bytes) {
    return pile->footprint_bytes <= share_bytes || pile->pieces.count <= 1;
}

/* Adds a pipeline that reads the pile into `consumer`. Piece i is morsel i. */
MUST_USE volley_status spill_pile_add_reading(exec_builder *builder, exec_node *node,
                                              const spill_file *file, spill_pile pile,
                                              expr_list layout, exec_operator *consumer,
                                              volley_error *err);
