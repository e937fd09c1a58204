#include "exec/spill/spool.h"

#include "exec/spill/share.h"

volley_status spill_spool_create(exec_node *node, const char *user, expr_list layout,
                                 spill_spool **out, volley_error *err) {
    spill_spool *self = NEW(&node->memory, spill_spool);
    *self = (spill_spool){.node = node, .file = NEED(spill_file_create(node, user))};
    TRY(row_store_create(&node->memory, layout, node->options->thread_count, &self->store, err));
    *out = self;
    return VOLLEY_OK;
}

volley_status spill_spool_append(spill_spool *self, uint32_t worker, const batch *rows,
                                 arena *scratch, volley_error *err) {
    row_lane *lane = &self->store->lanes[worker];
    /* Half, because reading from disk costs a spool less than spilling costs its readers. */
    if (!self->node->options->forces_spill && self->held_bytes < spill_share(self->node) / 2) {
        size_t before = lane->arrays->held_bytes + lane->strings->held_bytes;
        TRY(row_store_append(self->store, worker, rows, err));
        self->held_bytes += lane->arrays->held_bytes + lane->strings->held_bytes - before;
        return VOLLEY_OK;
    }
    spill_piece *spilled = NEW(lane->arrays, spill_piece);
    TRY(spill_piece_write(self->file, rows, scratch, spilled, err));
    batch outline = {.row_count = rows->row_count, .sequence = rows->sequence};
    LIST_PUSH(lane->arrays, &lane->pieces, (row_piece){.rows = outline, .spilled = spilled});
    lane->row_count += rows->row_count;
    return VOLLEY_OK;
}

volley_status spill_spool_read(const spill_spool *self, size_t piece, arena *owner, batch *out,
                               volley_error *err) {
    const row_piece *kept = self->store->pieces[piece];
    *out = kept->rows;
    if (!kept->spilled) return VOLLEY_OK;
    return spill_piece_read(self->file, kept->spilled, self->store->layout, owner, out, err);
}
