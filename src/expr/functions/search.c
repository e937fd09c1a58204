/* A place is a candidate if the needle's first, middle and last bytes are there. */
#include "expr/functions/search.h"

#include "base/cpu.h"
#include "vector/batch.h"
#if CPU_X86
#include <immintrin.h>
#endif

enum { PLACES = 64, PROBES = 3 };
_Static_assert((int)PLACES <= (int)MEMORY_PADDING, "a probe may start at a string's last byte");

typedef struct probes {
    size_t offsets[PROBES];
    char bytes[PROBES];
} probes;

static ALWAYS_INLINE probes probes_of(byte_span needle) {
    size_t middle = needle.length / 2, last = needle.length - 1;
    return (probes){{0, middle, last}, {needle.bytes[0], needle.bytes[middle], needle.bytes[last]}};
}

/* One bit for each of the PLACES from `text` on. */
typedef uint64_t find_candidates(const char *text, const probes *wanted);

static ALWAYS_INLINE uint64_t candidates_baseline(const char *text, const probes *wanted) {
    uint64_t found = 0;
    for (size_t at = 0; at < PLACES; at += 8) {
        uint64_t differs = 0;
        for (size_t i = 0; i < PROBES; i++)
            differs |= LOAD(uint64_t, text + at + wanted->offsets[i]) ^
                       (uint8_t)wanted->bytes[i] * (UINT64_MAX / 255);
        uint64_t zeros =
            ~(((differs & ~UTF8_HIGH_BITS) + ~UTF8_HIGH_BITS) | differs) & UTF8_HIGH_BITS;
        found |= zeros * 0x0002040810204081 >> 56 << at; /* Packs the top bit of each byte. */
    }
    return found;
}

#if CPU_X86
TARGET_AVX2 static ALWAYS_INLINE uint64_t candidates_avx2(const char *text, const probes *wanted) {
    uint64_t found = 0;
    for (size_t at = 0; at < PLACES; at += 32) {
        __m256i equal = _mm256_set1_epi8(-1);
        for (size_t i = 0; i < PROBES; i++)
            equal &= _mm256_cmpeq_epi8(
                _mm256_loadu_si256((const void *)(text + at + wanted->offsets[i])),
                _mm256_set1_epi8(wanted->bytes[i]));
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(equal) << at;
    }
    return found;
}

TARGET_AVX512 static ALWAYS_INLINE uint64_t candidates_avx512(const char *text,
                                                              const probes *wanted) {
    __m512i differs = _mm512_setzero_si512();
    for (size_t i = 0; i < PROBES; i++)
        differs |=
            _mm512_loadu_si512(text + wanted->offsets[i]) ^ _mm512_set1_epi8(wanted->bytes[i]);
    return _mm512_testn_epi8_mask(differs, differs);
}
#else
#define candidates_avx2 candidates_baseline
#define candidates_avx512 candidates_baseline
#endif

static ALWAYS_INLINE size_t first_with(find_candidates *candidates, byte_span text,
                                       byte_span needle) {
    probes wanted = probes_of(needle);
    size_t places = text.length - needle.length + 1;
    for (size_t start = 0; start < places; start += PLACES) {
        for (uint64_t found = candidates(text.bytes + start, &wanted); found; found &= found - 1) {
            size_t at = start + (size_t)__builtin_ctzll(found);
            if (at >= places) break;
            if (needle.length <= PROBES || !memcmp(text.bytes + at, needle.bytes, needle.length))
                return at;
        }
    }
    return SEARCH_NOT_FOUND;
}

/* Each round tries the next PLACES of the strings that are still open. Neither the lengths nor the
 * outcomes can be predicted, so no branch depends on them. */
static ALWAYS_INLINE size_t sift_with(find_candidates *candidates, uint32_t *rows, size_t count,
                                      const string_view *strings, byte_span needle) {
    probes wanted = probes_of(needle);
    uint32_t open[BATCH_ROWS_MAX];
    uint8_t outcomes[BATCH_ROWS_MAX];
    enum { HIT = 1, HAS_MORE = 2 };
    size_t kept = 0, open_count = 0;
    for (size_t i = 0; i < count; i++) {
        open[open_count] = rows[i];
        open_count += strings[rows[i]].length >= needle.length;
    }
    for (size_t start = 0; open_count; start += PLACES) {
        for (size_t i = 0; i < open_count; i++) {
            const string_view *string = &strings[open[i]];
            size_t places = string->length - needle.length + 1 - start;
            uint64_t found = candidates(string_data(string) + start, &wanted);
            outcomes[i] =
                (found << (PLACES - MIN(places, PLACES)) != 0) * HIT + (places > PLACES) * HAS_MORE;
        }
        /* Apart from the loop above, whose loads would wait for the addresses of these stores. */
        size_t still_open = 0;
        for (size_t i = 0; i < open_count; i++) {
            rows[kept] = open[still_open] = open[i];
            kept += outcomes[i] & HIT;
            still_open += outcomes[i] == HAS_MORE;
        }
        open_count = still_open;
    }
    return kept;
}

#define DEFINE_LEVEL(level, target)                                                                \
    target static size_t first_##level(byte_span text, byte_span needle) {                         \
        return first_with(candidates_##level, text, needle);                                       \
    }                                                                                              \
    target static size_t sift_##level(uint32_t *rows, size_t count, const string_view *strings,    \
                                      byte_span needle) {                                          \
        return sift_with(candidates_##level, rows, count, strings, needle);                        \
    }
DEFINE_LEVEL(baseline, )
DEFINE_LEVEL(avx2, TARGET_AVX2)
DEFINE_LEVEL(avx512, TARGET_AVX512)

size_t search_first(byte_span text, byte_span needle) {
    static __typeof__(&first_baseline) const first[] = {first_baseline, first_avx2, first_avx512};
    if (!needle.length) return 0;
    if (needle.length > text.length) return SEARCH_NOT_FOUND;
    if (needle.length <= PLACES) return DISPATCH(first)(text, needle);
    /* Checking a long needle at every candidate could take quadratic time. */
    const char *found = memmem(text.bytes, text.length, needle.bytes, needle.length);
    return found ? (size_t)(found - text.bytes) : SEARCH_NOT_FOUND;
}

size_t search_sift(uint32_t *rows, size_t count, const string_view *strings, byte_span needle) {
    static __typeof__(&sift_baseline) const sift[] = {sift_baseline, sift_avx2, sift_avx512};
    assert(count <= BATCH_ROWS_MAX && needle.length);
    return DISPATCH(sift)(rows, count, strings, needle);
}
