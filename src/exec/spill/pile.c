#include "exec/spill/pile.h"

volley_status spill_pile_push(spill_pile *pile, spill_piece piece, arena *owner,
                              volley_error *err) {
    LIST_PUSH(owner, &pile->pieces, piece);
    pile->footprint_bytes += piece.footprint_bytes;
    return VOLLEY_OK;
}

volley_status spill_pile_extend(spill_pile *pile, const spill_pile *more, arena *owner,
                                volley_error *err) {
    LIST_EACH (piece, more->pieces) TRY(spill_pile_push(pile, *piece, owner, err));
    return VOLLEY_OK;
}

spill_pile spill_pile_take(spill_pile *pile, size_t footprint_bytes) {
    spill_pile taken = {.pieces.items = pile->pieces.items};
    LIST_EACH (piece, pile->pieces) {
        if (taken.pieces.count && taken.footprint_bytes + piece->footprint_bytes > footprint_bytes)
            break;
        taken.footprint_bytes += piece->footprint_bytes;
        taken.pieces.count++;
    }
    if (taken.pieces.count) pile->pieces.items += taken.pieces.count;
    pile->pieces.count -= taken.pieces.count;
    pile->pieces.capacity = 0;
    pile->footprint_bytes -= taken.footprint_bytes;
    return taken;
}

typedef struct pile_reading {
    const spill_file *file;
    spill_pile pile;
    expr_list layout;
} pile_reading;

static volley_status reading_start(exec_operator *op, size_t *morsel_count,
                                   volley_error *err UNUSED) {
    *morsel_count = ((const pile_reading *)op->state)->pile.pieces.count;
    return VOLLEY_OK;
}

static volley_status reading_process(exec_local *local, const batch *input UNUSED, batch *output,
                                     volley_error *err) {
    const pile_reading *self = local->op->state;
    return spill_piece_read(self->file, &self->pile.pieces.items[local->morsel], self->layout,
                            local->scratch, output, err);
}

volley_status spill_pile_add_reading(exec_builder *builder, exec_node *node, const spill_file *file,
                                     spill_pile pile, expr_list layout, exec_operator *consumer,
                                     volley_error *err) {
    static const exec_operator_ops ops = {
        .local_size = sizeof(exec_local), .process = reading_process, .start = reading_start};
    exec_operator *source = NEED(exec_new_operator(builder, node, &ops, consumer));
    source->state =
        NEED(arena_copy(builder->owner, &(pile_reading){file, pile, layout}, sizeof(pile_reading)));
    source->is_uncounted = true;
    return exec_add_pipeline(builder, source, err);
}
