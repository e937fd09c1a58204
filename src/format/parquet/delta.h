/* delta.h: DELTA_BINARY_PACKED, which holds integers and the lengths of strings. After the first
 * number come blocks, each with a least difference and the bit widths of its miniblocks. A decoder
 * borrows padded bytes and moves forward only. Each function returns false on malformed input. */
#pragma once
#include "base/compiler.h"

typedef struct delta_decoder {
    const uint8_t *next, *end; /* What follows the current miniblock. */
    size_t miniblocks_per_block, miniblock_length;
    uint64_t remaining;                 /* The numbers in later miniblocks. */
    const uint8_t *widths, *widths_end; /* Of the block's later miniblocks. */
    uint64_t least_difference, last;
    const uint8_t *packed;
    unsigned width;
    size_t at, length; /* Within the miniblock. */
} delta_decoder;

MUST_USE bool delta_start(delta_decoder *self, const uint8_t *bytes, const uint8_t *end);
/* Sums wrap, so the low half of each number is right for a column of 32 bits. */
MUST_USE bool delta_read(delta_decoder *self, uint64_t *out, size_t count);
/* Finds the first byte after the numbers. */
MUST_USE bool delta_find_end(const delta_decoder *self, const uint8_t **out);
