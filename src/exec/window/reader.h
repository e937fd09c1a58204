/* reader.h: one worker's way to any row of a spool, by its number. It keeps the last few pieces
 * that it loaded, so rows near those that were read before cost nothing even when on disk. */
#pragma once
#include "exec/spill/spool.h"

enum { READER_PIECES_MIN = 3, READER_PIECES_MAX = 8 };

typedef struct window_piece {
    size_t first, end; /* Its rows. */
    batch rows;
    arena *memory;
    uint64_t last_use;
} window_piece;

typedef struct window_reader {
    const spill_spool *spool;
    window_piece pieces[READER_PIECES_MAX]; /* The first is the pinned one. */
    size_t used_count;
    window_piece *latest;
    uint64_t clock;
    arena *scratch; /* For whoever works on one piece, and resets it first. */
} window_reader;

/* Some rows of a flat or constant vector. Borrows from it and from `scratch`. */
MUST_USE volley_status window_slice_vector(const vector *column, size_t first, size_t count,
                                           arena *scratch, vector *out, volley_error *err);

/* The reader lives in `owner`. */
MUST_USE volley_status window_reader_init(window_reader *self, const spill_spool *spool,
                                          arena *owner, volley_error *err);
/* Loads the rows from `first` towards `end` that one piece holds. They stay until the next call. */
MUST_USE volley_status window_reader_pin(window_reader *self, size_t first, size_t end,
                                         const window_piece **out, volley_error *err);

MUST_USE volley_status window_reader_move(window_reader *self, size_t row, volley_error *err);
/* The piece that holds the row. It stays while one other is sought. Every long loop of a window
 * comes through here, so this is also what fails once the query is cancelled. */
static ALWAYS_INLINE MUST_USE volley_status window_reader_seek(window_reader *self, size_t row,
                                                               const window_piece **out,
                                                               volley_error *err) {
    if (UNLIKELY(row < self->latest->first || row >= self->latest->end))
        TRY(window_reader_move(self, row, err));
    *out = self->latest;
    return VOLLEY_OK;
}
