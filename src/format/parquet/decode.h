/* decode.h: the values of one page, in any encoding. Values are numbered from the start of the
 * page, without its NULLs, and are asked for in ascending order. One thread uses a decoder at a
 * time. The message of an error gives the cause, and the caller adds the column. */
#pragma once
#include "format/parquet/convert.h"
#include "format/parquet/delta.h"
#include "format/parquet/rle.h"
#include "vector/batch.h"

/* The values first + positions[i], or `count` values from `first` if `positions` is NULL. There is
 * at least one. Positions ascend and are below BATCH_ROWS_MAX. */
typedef struct parquet_picks {
    size_t first;
    const uint32_t *positions;
    size_t count;
} parquet_picks;

static ALWAYS_INLINE size_t parquet_picks_position(parquet_picks picks, size_t index) {
    return picks.positions ? picks.positions[index] : index;
}
static ALWAYS_INLINE size_t parquet_picks_span(parquet_picks picks) {
    return parquet_picks_position(picks, picks.count - 1) + 1;
}

/* Start it with the first five members. */
typedef struct parquet_decoder {
    const parquet_column *column;
    parquet_encoding encoding;
    const uint8_t *bytes, *end; /* Borrowed and padded. Moves past the strings that are read. */
    buffer *previous;           /* Holds the last string of DELTA_BYTE_ARRAY. */
    size_t previous_length;
    bool is_started; /* A page of NULLs may lack even the header of its encoding. */
    size_t at;       /* The next value, in an encoding that must be read in order. */
    rle_decoder runs;
    delta_decoder numbers, prefixes;
} parquet_decoder;

/* For every encoding but those of a dictionary. `out` borrows from the page and from `scratch`. */
MUST_USE volley_status parquet_decode_values(parquet_decoder *self, parquet_picks picks,
                                             arena *scratch, parquet_stored *out,
                                             volley_error *err);
/* Every code is below `dictionary_size`. */
MUST_USE volley_status parquet_decode_codes(parquet_decoder *self, parquet_picks picks,
                                            uint32_t dictionary_size, arena *scratch,
                                            const uint32_t **out, volley_error *err);

/* For the two files that implement the above. */
MUST_USE volley_status parquet_decode_plain_strings(parquet_decoder *self, parquet_picks picks,
                                                    arena *scratch, parquet_stored *out,
                                                    volley_error *err);
MUST_USE volley_status parquet_decode_delta_strings(parquet_decoder *self, parquet_picks picks,
                                                    arena *scratch, parquet_stored *out,
                                                    volley_error *err);
#define parquet_bad_values(err)                                                                    \
    error_set(err, VOLLEY_CORRUPT, "a page's values are malformed or too few")
