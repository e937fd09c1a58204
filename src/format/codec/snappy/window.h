/* window.h: lists the elements in a stretch of Snappy input, 32 bytes a step and without a branch
 * per element. Part of snappy.c, for AVX2. A window borrows the input and belongs to one thread.
 *
 * Where a tag is depends on the tag before, and a decoder that walks that chain waits for a load at
 * each link. Here every byte is taken for a tag at once, which gives a table from each place in a
 * 16-byte lane to the next. Applying the table to itself gives tables that skip two, four and eight
 * elements. The last leads from one lane into the next, and the others list the tags in between. */
#pragma once
#include "format/codec/snappy/element.h"

enum {
    WINDOW_BYTES = 4096,
    GROUP_SIZE = 16, /* The elements in a register, and the most in a step. */
    WINDOW_CAPACITY = WINDOW_BYTES / 2 + 2 * GROUP_SIZE,
};

typedef uint8_t u8x32 __attribute__((vector_size(REGISTER_BYTES)));
typedef uint16_t u16x16 __attribute__((vector_size(REGISTER_BYTES)));
typedef int16_t i16x16 __attribute__((vector_size(REGISTER_BYTES)));

/* Constants that stay in memory. GCC would build each anew at every use, which takes longer. */
#define TIMES_2(...) __VA_ARGS__, __VA_ARGS__
#define TIMES_8(...) TIMES_2(TIMES_2(TIMES_2(__VA_ARGS__)))
#define EACH_U16(number)                                                                           \
    ({                                                                                             \
        static const volatile u16x16 each_ = {TIMES_2(TIMES_8((uint16_t)(number)))};               \
        each_;                                                                                     \
    })
#define EACH_U8(number) ((u8x32)EACH_U16((number)*0x101))

/* Holds no "rare" element: a long literal or a copy with a four-byte offset ends the window. After
 * the last element come two groups of one-byte literals, so that groups need no tail. */
typedef struct snappy_window {
    _Alignas(REGISTER_BYTES) uint16_t tags[WINDOW_CAPACITY];
    /* The two bytes after a copy's tag, or how far before `anchor` a literal's bytes start. */
    uint16_t operands[WINDOW_CAPACITY];
    size_t count;
    const uint8_t *anchor;
} snappy_window;

static ALWAYS_INLINE snappy_element window_element(const snappy_window *window, size_t index) {
    unsigned tag = window->tags[index], operand = window->operands[index];
    if ((tag & TAG_KIND_MASK) != TAG_LITERAL) return element_copy(tag, operand);
    return (snappy_element){window->anchor - operand, (tag >> 2) + 1};
}

/* A place in a lane counts from PLACE_FIRST. A shuffle then takes its low four bits as an index
 * while it is in the lane, and yields zero once it is past. A place that is widened to 16 bits has
 * a high byte that yields zero too. */
enum {
    PLACE_FIRST = 0x80 - LANE_BYTES,
    WIDE_PLACE_FIRST = 0x8000 | PLACE_FIRST,
    PLACE_AFTER_RARE = 0xff
};

TARGET_AVX2 static ALWAYS_INLINE __m256i next_places(u8x32 tags) {
    const u8x32 places = {TIMES_2(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)};
    const u8x32 least_sizes = {TIMES_8(2, 2, 3, PLACE_AFTER_RARE)};
    u8x32 kinds = tags & EACH_U8(TAG_KIND_MASK);
    u8x32 more_bytes = (u8x32)(kinds == TAG_LITERAL) & (u8x32)((u16x16)tags >> 2) & EACH_U8(0x3f);
    u8x32 long_literals = (u8x32)((tags | EACH_U8(0x0c)) == EACH_U8(0xfc));
    __m256i sizes =
        _mm256_shuffle_epi8((__m256i)least_sizes, (__m256i)kinds) | (__m256i)long_literals;
    return _mm256_adds_epu8((__m256i)(places + PLACE_FIRST + more_bytes), sizes);
}

/* A place that is past its lane stays as it is. */
TARGET_AVX2 static ALWAYS_INLINE __m256i follow(__m256i table, __m256i places) {
    return _mm256_max_epu8(_mm256_shuffle_epi8(table, places), places);
}

TARGET_AVX2 static ALWAYS_INLINE __m128i enter_next_lane(__m128i exits, __m128i entry) {
    __m128i leaving = _mm_max_epu8(_mm_shuffle_epi8(exits, entry), entry);
    return _mm_sub_epi16(leaving, _mm256_castsi256_si128((__m256i)EACH_U16(LANE_BYTES)));
}

/* Where the tags in 32 bytes are, as wide places. */
typedef struct tag_places {
    __m256i inside; /* Each lane's tags in order, and then places that are past the lane. */
    __m128i after;  /* In every slot, the place of the next tag in the 32 bytes that follow. */
} tag_places;

TARGET_AVX2 static ALWAYS_INLINE tag_places find_tags(const uint8_t *in, __m128i entry) {
    __m256i skip_1 = next_places(LOAD(u8x32, in)), skip_2 = follow(skip_1, skip_1);
    __m256i skip_4 = follow(skip_2, skip_2), skip_8 = follow(skip_4, skip_4);
    __m128i upper_entry = enter_next_lane(_mm256_castsi256_si128(skip_8), entry);
    __m256i places = _mm256_set_m128i(upper_entry, entry);
    places = _mm256_unpacklo_epi16(places, follow(skip_1, places));
    places = _mm256_unpacklo_epi32(places, follow(skip_2, places));
    places = _mm256_unpacklo_epi64(places, follow(skip_4, places));
    return (tag_places){places, enter_next_lane(_mm256_extracti128_si256(skip_8, 1), upper_entry)};
}

/* Fills a window. It finds tags one step before it lists them, so that the addresses of its stores
 * are known early: the loads of the copies that run between steps wait for those addresses. */
typedef struct snappy_scanner {
    tag_places found;       /* In the 32 bytes at `in`. */
    u16x16 literal_origins; /* Less a tag's wide place, this is the operand of a literal there. */
    snappy_window *window;
    const uint8_t *in, *stop;
    size_t count;
    unsigned next_place; /* Of the first tag at or after `in`. */
} snappy_scanner;

/* Takes whole steps only, so the last bytes of the input are left to the caller. */
TARGET_AVX2 static ALWAYS_INLINE snappy_scanner scanner_start(snappy_window *window,
                                                              const uint8_t *in,
                                                              const uint8_t *in_end) {
    const u16x16 lane_starts = {TIMES_8(0), TIMES_8(LANE_BYTES)};
    size_t size = MIN((size_t)(in_end - in), WINDOW_BYTES) / REGISTER_BYTES * REGISTER_BYTES;
    window->count = 0;
    window->anchor = in + size;
    return (snappy_scanner){.found = find_tags(in, _mm_set1_epi16((int16_t)WIDE_PLACE_FIRST)),
                            .literal_origins =
                                (uint16_t)(size + WIDE_PLACE_FIRST - 1) - lane_starts,
                            .window = window,
                            .in = in,
                            .stop = in + size,
                            .next_place = PLACE_FIRST};
}

static ALWAYS_INLINE bool scanner_has_step(const snappy_scanner *scanner) {
    return scanner->in < scanner->stop;
}

static ALWAYS_INLINE bool scanner_met_rare_element(const snappy_scanner *scanner) {
    return scanner->next_place >= PLACE_AFTER_RARE - REGISTER_BYTES;
}

TARGET_AVX2 static ALWAYS_INLINE u16x16 bytes_at(const uint8_t *in, __m256i places) {
    return (u16x16)_mm256_shuffle_epi8(LOAD(__m256i, in), places);
}

TARGET_AVX2 static ALWAYS_INLINE u16x16 choose(i16x16 mask, u16x16 if_set, u16x16 if_clear) {
    return if_clear ^ ((if_set ^ if_clear) & (u16x16)mask);
}

TARGET_AVX2 static ALWAYS_INLINE void store_lanes(uint16_t *lower, uint16_t *upper, u16x16 slots) {
    _mm_storeu_si128((__m128i *)lower, _mm256_castsi256_si128((__m256i)slots));
    _mm_storeu_si128((__m128i *)upper, _mm256_extracti128_si256((__m256i)slots, 1));
}

TARGET_AVX2 static ALWAYS_INLINE void scanner_step(snappy_scanner *scanner) {
    const uint8_t *in = scanner->in;
    tag_places found = scanner->found;
    scanner->found = find_tags(in + REGISTER_BYTES, found.after);

    u16x16 tags = bytes_at(in, found.inside);
    /* Kind 3 passes for a literal, so that the operand of any rare element tells where it is. */
    i16x16 kind_1_or_2 = (i16x16)(tags << 15 ^ tags << 14) >> 15;
    u16x16 operands =
        choose(kind_1_or_2, bytes_at(in + 1, found.inside) | bytes_at(in + 2, found.inside) << 8,
               scanner->literal_origins - (u16x16)found.inside);
    uint32_t real = ~(uint32_t)_mm256_movemask_epi8(found.inside);
    size_t lower = scanner->count, upper = lower + (size_t)__builtin_popcount(real << LANE_BYTES);
    store_lanes(scanner->window->tags + lower, scanner->window->tags + upper, tags);
    store_lanes(scanner->window->operands + lower, scanner->window->operands + upper, operands);

    scanner->count += (size_t)__builtin_popcount(real);
    scanner->literal_origins -= EACH_U16(REGISTER_BYTES);
    scanner->in += REGISTER_BYTES;
    scanner->next_place = (uint8_t)_mm_cvtsi128_si32(found.after);
    if (UNLIKELY(scanner_met_rare_element(scanner))) scanner->stop = in;
}

/* Takes the remaining steps, and returns where the first element after the window starts. That is
 * past the input's end if the window's last element is cut short. */
TARGET_AVX2 static ALWAYS_INLINE const uint8_t *scanner_finish(snappy_scanner scanner) {
    while (scanner_has_step(&scanner)) scanner_step(&scanner);
    snappy_window *window = scanner.window;
    const uint8_t *next = scanner_met_rare_element(&scanner)
                              ? window->anchor - window->operands[--scanner.count] - 1
                              : scanner.in + (scanner.next_place - PLACE_FIRST);
    window->count = scanner.count;
    memset(window->tags + window->count, 0, 2 * sizeof(u16x16));
    memset(window->operands + window->count, 0, 2 * sizeof(u16x16));
    return next;
}
