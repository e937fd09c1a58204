/* bitmap.h: bits in Arrow's order, held in 64-bit words. Bits past the last row are arbitrary. */
#pragma once
#include "base/compiler.h"

static ALWAYS_INLINE size_t bitmap_words(size_t bit_count) {
    return DIVIDE_UP(bit_count, 64);
}
static ALWAYS_INLINE bool bitmap_get(const uint64_t *bits, size_t at) {
    return bits[at / 64] >> at % 64 & 1;
}
static ALWAYS_INLINE void bitmap_set(uint64_t *bits, size_t at) {
    bits[at / 64] |= UINT64_C(1) << at % 64;
}
static ALWAYS_INLINE void bitmap_clear(uint64_t *bits, size_t at) {
    bits[at / 64] &= ~(UINT64_C(1) << at % 64);
}
/* An absent validity bitmap means that no row is NULL. */
static ALWAYS_INLINE bool validity_get(const uint64_t *validity, size_t row) {
    return !validity || bitmap_get(validity, row);
}
