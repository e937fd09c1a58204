/* bit_unpack.h: integers of 0 to 32 bits, packed from the least significant bit of each byte. The
 * packed bytes are followed by MEMORY_PADDING readable ones. */
#pragma once
#include "base/compiler.h"

enum { BIT_UNPACK_SLACK = 16 };

/* Writes items [first, first + count), and garbage to at most BIT_UNPACK_SLACK slots after them. */
void bit_unpack(uint32_t *out, const uint8_t *packed, unsigned width, size_t first, size_t count);

static ALWAYS_INLINE uint32_t bit_unpack_one(const uint8_t *packed, unsigned width, size_t index) {
    size_t bit = index * width;
    return (uint32_t)(LOAD(uint64_t, packed + bit / 8) >> bit % 8 & ((UINT64_C(1) << width) - 1));
}
