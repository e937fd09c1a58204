#include "vector/selection.h"

#include "base/cpu.h"
#if CPU_X86
#include <immintrin.h>
#endif

/* Each level turns 64 flags into a word, and a word into row numbers. */
typedef uint64_t pack_step(const uint8_t *flags);
typedef uint32_t *emit_step(uint32_t *out, uint64_t word, uint32_t first);

static ALWAYS_INLINE uint64_t pack_baseline(const uint8_t *flags) {
    uint64_t word = 0;
    for (size_t i = 0; i < 64; i += 8) /* The product gathers eight low bits in its top byte. */
        word |= ((LOAD(uint64_t, flags + i) & 0x0101010101010101) * 0x0102040810204080 >> 56) << i;
    return word;
}

static ALWAYS_INLINE uint32_t *emit_baseline(uint32_t *out, uint64_t word, uint32_t first) {
    for (; word; word &= word - 1) *out++ = first + (uint32_t)__builtin_ctzll(word);
    return out;
}

#if CPU_X86
/* The positions of the set bits of each byte, one per byte of the entry. */
#define POSITION(byte, bit)                                                                        \
    ((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) & ((1 << (bit)) - 1)))
#define POSITIONS_1(b)                                                                             \
    (POSITION(b, 1) | POSITION(b, 2) | POSITION(b, 3) | POSITION(b, 4) | POSITION(b, 5) |          \
     POSITION(b, 6) | POSITION(b, 7))
#define POSITIONS_4(b)                                                                             \
    POSITIONS_1(b), POSITIONS_1((b) + 1), POSITIONS_1((b) + 2), POSITIONS_1((b) + 3)
#define POSITIONS_16(b)                                                                            \
    POSITIONS_4(b), POSITIONS_4((b) + 4), POSITIONS_4((b) + 8), POSITIONS_4((b) + 12)
#define POSITIONS_64(b)                                                                            \
    POSITIONS_16(b), POSITIONS_16((b) + 16), POSITIONS_16((b) + 32), POSITIONS_16((b) + 48)
static const uint64_t bit_positions[256] = {POSITIONS_64(0), POSITIONS_64(64), POSITIONS_64(128),
                                            POSITIONS_64(192)};

TARGET_AVX2 static ALWAYS_INLINE uint64_t pack_avx2(const uint8_t *flags) {
    __m256i low = _mm256_slli_epi16(_mm256_loadu_si256((const void *)flags), 7);
    __m256i high = _mm256_slli_epi16(_mm256_loadu_si256((const void *)(flags + 32)), 7);
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
                                                     << 32;
}

TARGET_AVX2 static ALWAYS_INLINE uint32_t *emit_avx2(uint32_t *out, uint64_t word, uint32_t first) {
    __m256i base = _mm256_set1_epi32((int)first);
    for (size_t i = 0; i < 8; i++, word >>= 8) {
        __m256i positions =
            _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&bit_positions[word & 255]));
        _mm256_storeu_si256((void *)out, _mm256_add_epi32(base, positions));
        out += __builtin_popcountll(word & 255);
        base = _mm256_add_epi32(base, _mm256_set1_epi32(8));
    }
    return out;
}

TARGET_AVX512 static ALWAYS_INLINE uint64_t pack_avx512(const uint8_t *flags) {
    return _mm512_test_epi8_mask(_mm512_loadu_si512(flags), _mm512_set1_epi8(1));
}

TARGET_AVX512 static ALWAYS_INLINE uint32_t *emit_avx512(uint32_t *out, uint64_t word,
                                                         uint32_t first) {
    __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    __m512i rows = _mm512_add_epi32(lanes, _mm512_set1_epi32((int)first));
    for (size_t i = 0; i < 4; i++, word >>= 16) {
        /* Compressing in a register and storing it whole avoids a slow path on Zen 4. */
        _mm512_storeu_si512(out, _mm512_maskz_compress_epi32((__mmask16)word, rows));
        out += __builtin_popcountll(word & 0xffff);
        rows = _mm512_add_epi32(rows, _mm512_set1_epi32(16));
    }
    return out;
}
#else
#define pack_avx2 pack_baseline
#define emit_avx2 emit_baseline
#define pack_avx512 pack_baseline
#define emit_avx512 emit_baseline
#endif

static ALWAYS_INLINE size_t select_rows(uint32_t *out, const uint8_t *flags, const uint64_t *bits,
                                        size_t count, pack_step *pack, emit_step *emit) {
    uint32_t *end = out;
    for (size_t first = 0; first < count; first += 64) {
        uint64_t word = flags ? pack(flags + first) : UINT64_MAX;
        if (bits) word &= bits[first / 64];
        if (count - first < 64) word &= (UINT64_C(1) << (count - first)) - 1;
        if (word) end = emit(end, word, (uint32_t)first);
    }
    return (size_t)(end - out);
}

#define SELECT_KERNEL(level, target)                                                               \
    target static size_t select_##level(uint32_t *out, const uint8_t *flags, const uint64_t *bits, \
                                        size_t count) {                                            \
        return select_rows(out, flags, bits, count, pack_##level, emit_##level);                   \
    }
SELECT_KERNEL(baseline, )
SELECT_KERNEL(avx2, TARGET_AVX2)
SELECT_KERNEL(avx512, TARGET_AVX512)
static __typeof__(&select_baseline)
    const select_kernels[] = {select_baseline, select_avx2, select_avx512};

size_t selection_from_flags(uint32_t *out, const uint8_t *flags, const uint64_t *validity,
                            size_t count) {
    return DISPATCH(select_kernels)(out, flags, validity, count);
}

size_t selection_from_bitmap(uint32_t *out, const uint64_t *bits, size_t count) {
    return DISPATCH(select_kernels)(out, NULL, bits, count);
}

void selection_fill(uint32_t *out, uint32_t first, size_t count) {
    for (uint32_t i = 0; i < (uint32_t)count; i++) out[i] = first + i;
}
