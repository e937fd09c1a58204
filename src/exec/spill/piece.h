/* piece.h: one batch in a spill file. Nothing here keeps state.
 *
 * Only the process that wrote a piece reads it, so the format has no version. Each column is a
 * header, its validity words if it has any, and its values, all aligned to 8 bytes. Integers and
 * the lengths of strings are stored as distances from their least, in the fewest whole bytes. */
#pragma once
#include "exec/spill/file.h"

typedef struct spill_piece {
    spill_extent extent;
    size_t footprint_bytes; /* See spill_footprint. */
    uint32_t row_count;
} spill_piece;

MUST_USE volley_status spill_piece_write(spill_file *file, const batch *rows, arena *scratch,
                                         spill_piece *out, volley_error *err);
/* The columns are flat, have the types of `layout`, and live in `owner`. */
MUST_USE volley_status spill_piece_read(const spill_file *file, const spill_piece *piece,
                                        expr_list layout, arena *owner, batch *out,
                                        volley_error *err);
