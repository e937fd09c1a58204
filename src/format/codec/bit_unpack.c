#include "format/codec/bit_unpack.h"
#include "base/cpu.h"

static void unpack_portable(uint32_t *out, const uint8_t *packed, unsigned width, size_t first,
                            size_t count) {
    for (size_t i = 0; i < count; i++) out[i] = bit_unpack_one(packed, width, first + i);
}

#if CPU_X86
#include <immintrin.h>

/* Eight items take exactly `width` bytes, so every group of eight has the same layout wherever the
 * first one starts. A shuffle brings each lane the four bytes that its item starts in, and a shift
 * lines the item up. */
typedef enum group_size {
    GROUP_NARROW, /* All eight items lie in 16 bytes. */
    GROUP_MEDIUM, /* Each half of the register needs a load of its own. */
    GROUP_WIDE,   /* An item can also reach into a fifth byte. */
} group_size;
enum { NARROW_WIDTH_MAX = 15, MEDIUM_WIDTH_MAX = 25 };

TARGET_AVX2 static ALWAYS_INLINE __m256i load_group(const uint8_t *at, size_t upper_at,
                                                    group_size size) {
    if (size == GROUP_NARROW) return _mm256_broadcastsi128_si256(LOAD(__m128i, at));
    return _mm256_set_m128i(LOAD(__m128i, at + upper_at), LOAD(__m128i, at));
}

TARGET_AVX2 static ALWAYS_INLINE void unpack_groups(uint32_t *out, const uint8_t *packed,
                                                    unsigned width, size_t first, size_t count,
                                                    group_size size) {
    const uint8_t *at = packed + first * width / 8;
    unsigned lower_bit = first * width % 8, upper_bit = lower_bit + 4 * width;
    size_t upper_at = size == GROUP_NARROW ? 0 : upper_bit / 8;
    __m256i half_starts = _mm256_set_m128i(_mm_set1_epi32((int)(upper_bit - 8 * upper_at)),
                                           _mm_set1_epi32((int)lower_bit));
    __m256i starts = _mm256_add_epi32(
        half_starts, _mm256_mullo_epi16(_mm256_set1_epi32((int)width),
                                        _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3)));
    __m256i first_bytes = _mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), _mm256_set1_epi8(1));
    __m256i shuffle = _mm256_add_epi32(first_bytes, _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(starts, _mm256_set1_epi32(7));
    __m256i fifth_shifts = _mm256_sub_epi32(_mm256_set1_epi32(8), shifts);
    __m256i mask = _mm256_set1_epi32((int)((UINT64_C(1) << width) - 1));

    for (const uint32_t *end = out + count; out < end;) {
        for (int group = 0; group < BIT_UNPACK_SLACK / 8; group++, out += 8, at += width) {
            __m256i items = _mm256_shuffle_epi8(load_group(at, upper_at, size), shuffle);
            items = _mm256_srlv_epi32(items, shifts);
            if (size == GROUP_WIDE) {
                __m256i rest = _mm256_shuffle_epi8(load_group(at + 1, upper_at, size), shuffle);
                items = _mm256_or_si256(items, _mm256_sllv_epi32(rest, fifth_shifts));
            }
            _mm256_storeu_si256((__m256i *)out, _mm256_and_si256(items, mask));
        }
    }
}

TARGET_AVX2 static void unpack_avx2(uint32_t *out, const uint8_t *packed, unsigned width,
                                    size_t first, size_t count) {
    if (width <= NARROW_WIDTH_MAX)
        unpack_groups(out, packed, width, first, count, GROUP_NARROW);
    else if (width <= MEDIUM_WIDTH_MAX)
        unpack_groups(out, packed, width, first, count, GROUP_MEDIUM);
    else
        unpack_groups(out, packed, width, first, count, GROUP_WIDE);
}
#endif

void bit_unpack(uint32_t *out, const uint8_t *packed, unsigned width, size_t first, size_t count) {
#if CPU_X86
    if (cpu_level_in_use >= CPU_AVX2) {
        unpack_avx2(out, packed, width, first, count);
        return;
    }
#endif
    unpack_portable(out, packed, width, first, count);
}
