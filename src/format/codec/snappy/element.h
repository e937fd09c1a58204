/* element.h: reads and writes the elements of a Snappy block one at a time, with every check. Part
 * of snappy.c, for AVX2. It keeps no state, and an element borrows the input.
 *
 * A block is its decoded size as a varint, and then elements. The low two bits of an element's
 * first byte, its tag, give the kind:
 *
 *     0  literal  length - 1 in the other six bits, then the bytes. From 60 up, those bits say
 *                 instead that length - 1 is in the next one to four bytes.
 *     1  copy     length - 4 in three bits, and an offset in the top three and the next byte.
 *     2  copy     length - 1 in six bits, and an offset in the next two bytes.
 *     3  copy     length - 1 in six bits, and an offset in the next four bytes.
 *
 * A copy repeats the output from `offset` bytes back, and may run into the bytes that it writes. */
#pragma once
#include "base/cpu.h"
#include "base/memory.h"
#include <immintrin.h>

enum { TAG_LITERAL, TAG_COPY_1, TAG_COPY_2, TAG_COPY_4, TAG_KIND_MASK = 3 };
enum { SHORT_LITERAL_MAX = 60, COPY_LENGTH_MAX = 64, LANE_BYTES = 16, REGISTER_BYTES = 32 };
_Static_assert((int)COPY_LENGTH_MAX <= MEMORY_PADDING, "a move of fixed size stays in the padding");

typedef struct snappy_element {
    const uint8_t *literal; /* NULL for a copy. */
    size_t length, offset;
} snappy_element;

typedef struct snappy_output {
    uint8_t *start, *end;
} snappy_output;

/* A "near" copy has an offset of 1 to 16, so it is a shuffle of the 16 bytes before it. The row for
 * its offset has an index into those for each of them and for each byte that a copy can write. Row
 * 0 is for any other element, and marks the bytes that it writes by their top bit. */
enum { PATTERN_ROW_BYTES = 128 };
#define PATTERN_1(offset, i)                                                                       \
    ((offset) ? LANE_BYTES - (offset) + (i) % ((offset) + !(offset)) : 0x80)
#define PATTERN_4(offset, i)                                                                       \
    PATTERN_1(offset, i), PATTERN_1(offset, (i) + 1), PATTERN_1(offset, (i) + 2),                  \
        PATTERN_1(offset, (i) + 3)
#define PATTERN_16(offset, i)                                                                      \
    PATTERN_4(offset, i), PATTERN_4(offset, (i) + 4), PATTERN_4(offset, (i) + 8),                  \
        PATTERN_4(offset, (i) + 12)
#define PATTERN_ROW(offset)                                                                        \
    {                                                                                              \
        PATTERN_16(LANE_BYTES, 0), PATTERN_16(offset, 0), PATTERN_16(offset, 16),                  \
            PATTERN_16(offset, 32), PATTERN_16(offset, 48)                                         \
    }
static _Alignas(64) const uint8_t near_patterns[LANE_BYTES + 1][PATTERN_ROW_BYTES] = {
    PATTERN_ROW(0),  PATTERN_ROW(1),  PATTERN_ROW(2),  PATTERN_ROW(3),  PATTERN_ROW(4),
    PATTERN_ROW(5),  PATTERN_ROW(6),  PATTERN_ROW(7),  PATTERN_ROW(8),  PATTERN_ROW(9),
    PATTERN_ROW(10), PATTERN_ROW(11), PATTERN_ROW(12), PATTERN_ROW(13), PATTERN_ROW(14),
    PATTERN_ROW(15), PATTERN_ROW(16)};

TARGET_AVX2 static ALWAYS_INLINE __m256i load_into_both_lanes(const uint8_t *from) {
    return _mm256_broadcastsi128_si256(LOAD(__m128i, from));
}

TARGET_AVX2 static ALWAYS_INLINE void move_lane(uint8_t *to, const uint8_t *from) {
    _mm_storeu_si128((__m128i *)to, LOAD(__m128i, from));
}

static ALWAYS_INLINE snappy_element element_copy(unsigned tag, size_t operand) {
    if ((tag & TAG_KIND_MASK) != TAG_COPY_1) return (snappy_element){NULL, (tag >> 2) + 1, operand};
    return (snappy_element){NULL, (tag >> 2 & 7) + 4, tag >> 5 << 8 | (operand & 0xff)};
}

/* Returns where the next element starts, or NULL if this one is cut short. */
TARGET_AVX2 static ALWAYS_INLINE const uint8_t *
element_read(const uint8_t *in, const uint8_t *in_end, snappy_element *out) {
    unsigned tag = *in, kind = tag & TAG_KIND_MASK;
    uint32_t following = LOAD(uint32_t, in + 1);
    size_t size;
    if (kind == TAG_LITERAL) {
        size_t length = (tag >> 2) + 1;
        unsigned length_bytes =
            length > SHORT_LITERAL_MAX ? (unsigned)length - SHORT_LITERAL_MAX : 0;
        if (length_bytes) length = (size_t)_bzhi_u32(following, 8 * length_bytes) + 1;
        *out = (snappy_element){in + 1 + length_bytes, length};
        size = 1 + length_bytes + length;
    } else {
        unsigned offset_bytes = kind == TAG_COPY_4 ? 4 : kind;
        *out = element_copy(tag, _bzhi_u32(following, 8 * offset_bytes));
        size = 1 + offset_bytes;
    }
    return size <= (size_t)(in_end - in) ? in + size : NULL;
}

/* Only for a length of at most COPY_LENGTH_MAX. Returns the end of what it wrote, or NULL if the
 * element reaches outside the output. */
TARGET_AVX2 static ALWAYS_INLINE uint8_t *element_write_short(const snappy_output *out, uint8_t *to,
                                                              snappy_element item) {
    size_t written = (size_t)(to - out->start);
    if (item.length > (size_t)(out->end - to)) return NULL;
    if (!item.literal && (item.offset == 0 || item.offset > written)) return NULL;
    const uint8_t *from = item.literal ? item.literal : to - item.offset;
    if (item.literal || item.offset >= LANE_BYTES) {
        for (size_t i = 0; i < COPY_LENGTH_MAX; i += LANE_BYTES) move_lane(to + i, from + i);
    } else if (written >= LANE_BYTES) {
        __m256i recent = load_into_both_lanes(to - LANE_BYTES);
        for (size_t i = 0; i < COPY_LENGTH_MAX; i += REGISTER_BYTES) {
            __m256i pattern = LOAD(__m256i, &near_patterns[item.offset][LANE_BYTES + i]);
            _mm256_storeu_si256((__m256i *)(to + i), _mm256_shuffle_epi8(recent, pattern));
        }
    } else {
        for (size_t i = 0; i < item.length; i++) to[i] = from[i];
    }
    return to + item.length;
}

/* The same for any length. */
TARGET_AVX2 static ALWAYS_INLINE uint8_t *element_write(const snappy_output *out, uint8_t *to,
                                                        snappy_element item) {
    if (!item.literal || item.length <= COPY_LENGTH_MAX) return element_write_short(out, to, item);
    return item.length <= (size_t)(out->end - to) ? mempcpy(to, item.literal, item.length) : NULL;
}
