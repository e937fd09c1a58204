#include "expr/kernels/flags.h"

#include "base/cpu.h"
#if CPU_X86
#include <immintrin.h>
#endif

#define LOW_BITS UINT64_C(0x0101010101010101)

#define FLAGS_FUNCTION(name, assign)                                                               \
    KERNEL(void, name##_blocks,                                                                    \
           (uint8_t *restrict out, const uint8_t *in, uint8_t flip, size_t blocks),                \
           (out, in, flip, blocks)) {                                                              \
        for (size_t i = 0; i < blocks * FLAGS_BLOCK; i++) out[i] assign in[i] ^ flip;              \
    }                                                                                              \
    void name(uint8_t *out, const uint8_t *in, bool is_inverted, size_t count) {                   \
        DISPATCH(name##_blocks)(out, in, is_inverted, DIVIDE_UP(count, FLAGS_BLOCK));              \
    }
FLAGS_FUNCTION(flags_copy, =)
FLAGS_FUNCTION(flags_and, &=)
FLAGS_FUNCTION(flags_or, |=)

void flags_from_bits(uint8_t *out, const uint64_t *bits, bool is_inverted, size_t count) {
    uint64_t flip = is_inverted ? LOW_BITS : 0;
    for (size_t i = 0; i < count; i += 8) {
        /* Byte k keeps bit k of its copy, and the addition carries that bit to the top. */
        uint64_t kept = ((const uint8_t *)bits)[i / 8] * LOW_BITS & 0x8040201008040201;
        uint64_t flags = ((kept + 0x7f * LOW_BITS) >> 7 & LOW_BITS) ^ flip;
        memcpy(out + i, &flags, sizeof flags);
    }
}

void flags_to_bits(uint64_t *out, const uint8_t *flags, size_t count) {
    for (size_t i = 0; i < ROUND_UP(count, FLAGS_BLOCK); i += 8)
        ((uint8_t *)out)[i / 8] =
            (uint8_t)((LOAD(uint64_t, flags + i) & LOW_BITS) * 0x0102040810204080 >> 56);
}

void flag_table_init(flag_table *table, const uint8_t *flags, size_t count) {
    *table = (flag_table){.flags = flags, .count = count};
    if (count <= FLAG_TABLE_BITS_MAX) flags_to_bits(table->bits, flags, count);
}

static void look_up_baseline(uint8_t *restrict out, const flag_table *table, const uint32_t *codes,
                             size_t count) {
    const uint8_t *flags = table->flags;
    size_t i = 0;
    /* Loads and stores are what limits this loop, so it reads codes and writes flags in words. */
    for (; i + 8 <= count; i += 8) {
        uint64_t word = 0;
        for (size_t j = 8; j > 0; j -= 2) {
            uint64_t pair = LOAD(uint64_t, codes + i + j - 2);
            word = word << 16 | (uint64_t)flags[pair >> 32] << 8 | flags[(uint32_t)pair];
        }
        memcpy(out + i, &word, sizeof word);
    }
    for (; i < count; i++) out[i] = flags[codes[i]];
}

#if CPU_X86
/* With the table in registers, a code past the last row is harmless, so there is no tail. */

TARGET_AVX2 static ALWAYS_INLINE __m256i look_up_8(__m256i bits, const uint32_t *codes) {
    __m256i code = _mm256_loadu_si256((const void *)codes);
    __m256i word = _mm256_permutevar8x32_epi32(bits, _mm256_srli_epi32(code, 5));
    word = _mm256_srlv_epi32(word, _mm256_and_si256(code, _mm256_set1_epi32(31)));
    return _mm256_and_si256(word, _mm256_set1_epi32(1));
}

TARGET_AVX2 static void look_up_avx2(uint8_t *out, const flag_table *table, const uint32_t *codes,
                                     size_t count) {
    if (table->count > 256) {
        look_up_baseline(out, table, codes, count);
        return;
    }
    __m256i bits = _mm256_loadu_si256((const void *)table->bits);
    __m256i row_order = _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0); /* Packing works per half. */
    for (size_t i = 0; i < count; i += 16) {
        __m256i words =
            _mm256_packus_epi32(look_up_8(bits, codes + i), look_up_8(bits, codes + i + 8));
        __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(words, words), row_order);
        _mm_storeu_si128((void *)(out + i), _mm256_castsi256_si128(bytes));
    }
}

enum { BANK_BITS = 1024 }; /* The two registers that one permutation chooses from. */

TARGET_AVX512 static ALWAYS_INLINE void look_up_banks(uint8_t *restrict out, const uint64_t *bits,
                                                      int bank_count, const uint32_t *codes,
                                                      size_t count) {
    for (size_t i = 0; i < count; i += 16) {
        __m512i code = _mm512_loadu_si512(codes + i);
        __m512i index = _mm512_srli_epi32(code, 5), word = index;
        for (int bank = 0; bank < bank_count; bank++) {
            const uint64_t *pair = bits + (size_t)bank * (BANK_BITS / 64);
            __m512i found = _mm512_permutex2var_epi32(_mm512_loadu_si512(pair), index,
                                                      _mm512_loadu_si512(pair + 8));
            __mmask16 is_here = _mm512_cmpge_epu32_mask(code, _mm512_set1_epi32(bank * BANK_BITS));
            word = bank ? _mm512_mask_mov_epi32(word, is_here, found) : found;
        }
        __m128i bytes = _mm512_cvtepi32_epi8(_mm512_rorv_epi32(word, code));
        _mm_storeu_si128((void *)(out + i), _mm_and_si128(bytes, _mm_set1_epi8(1)));
    }
}

TARGET_AVX512 static void look_up_avx512(uint8_t *out, const flag_table *table,
                                         const uint32_t *codes, size_t count) {
    switch (DIVIDE_UP(table->count, BANK_BITS)) {
    case 1: look_up_banks(out, table->bits, 1, codes, count); break;
    case 2: look_up_banks(out, table->bits, 2, codes, count); break;
    case 3: look_up_banks(out, table->bits, 3, codes, count); break;
    case 4: look_up_banks(out, table->bits, 4, codes, count); break;
    default: look_up_baseline(out, table, codes, count);
    }
}
#else
#define look_up_avx2 look_up_baseline
#define look_up_avx512 look_up_baseline
#endif

void flag_table_look_up(uint8_t *out, const flag_table *table, const uint32_t *codes,
                        size_t count) {
    static __typeof__(&look_up_baseline)
        const kernels[] = {look_up_baseline, look_up_avx2, look_up_avx512};
    DISPATCH(kernels)(out, table, codes, count);
}

volley_status validity_intersect(const uint64_t *a, const uint64_t *b, size_t count, arena *scratch,
                                 const uint64_t **out, volley_error *err) {
    if (!a || !b || a == b) {
        *out = a ? a : b;
        return VOLLEY_OK;
    }
    uint64_t *both = ALLOC(scratch, uint64_t, bitmap_words(count));
    for (size_t i = 0; i < bitmap_words(count); i++) both[i] = a[i] & b[i];
    *out = both;
    return VOLLEY_OK;
}
