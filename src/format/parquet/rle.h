/* rle.h: Parquet's hybrid of repeated and bit-packed runs, which holds levels, dictionary codes and
 * booleans. A decoder borrows padded bytes and moves forward only. Each function returns false if
 * the runs are malformed or too few. */
#pragma once
#include "format/codec/bit_unpack.h"

typedef struct rle_decoder {
    const uint8_t *next, *end; /* The runs after the current one. */
    unsigned width;            /* At most 32 bits. */
    const uint8_t *packed;     /* NULL when the run repeats one number. */
    uint32_t repeated;
    size_t at, length; /* Within the run. */
} rle_decoder;

static inline rle_decoder rle_start(const uint8_t *bytes, size_t size, unsigned width) {
    return (rle_decoder){.next = bytes, .end = bytes + size, .width = width};
}

MUST_USE bool rle_skip(rle_decoder *self, size_t count);
/* `out` has BIT_UNPACK_SLACK slots to spare. */
MUST_USE bool rle_read(rle_decoder *self, uint32_t *out, size_t count);
/* Moves past the last of `count` ascending positions, and unpacks only those. */
MUST_USE bool rle_pick(rle_decoder *self, uint32_t *out, const uint32_t *positions, size_t count);

/* For a width of 1. Counts the ones, and sets their bits in `bits` unless that is NULL. The bitmap
 * starts as zeros and has a word to spare. */
MUST_USE bool rle_read_bits(rle_decoder *self, uint64_t *bits, size_t count, size_t *ones);
/* For a width of 1. Moves past `count` ones if they lie in one repeated run, and says if it did. */
bool rle_skip_ones(rle_decoder *self, size_t count);
