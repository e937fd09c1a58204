/* moves.h: writes the elements of a window. Part of snappy.c, for AVX2. It keeps no state.
 *
 * Literal or copy, an element is one move of a fixed size, whose excess the next one overwrites. A
 * group of moves is planned and checked in a few vector operations. The few elements that such a
 * move would get wrong, or that might reach outside the output, go to element_write_short. */
#pragma once
#include "format/codec/snappy/window.h"

/* Every style is right for every window; they differ in which elements are fast. */
typedef struct move_style {
    unsigned move_bytes;
    /* Keeps the last 16 bytes of output in a register, and makes near copies from there. Loading
     * bytes that several stores have just written stalls, and sorted numbers do little else. */
    bool keeps_recent;
} move_style;

typedef struct element_group {
    u16x16 lengths, operands; /* The operand of a copy is its offset. */
    i16x16 is_literal, is_near;
} element_group;

TARGET_AVX2 static ALWAYS_INLINE element_group group_read(const snappy_window *window,
                                                          size_t first) {
    u16x16 tags = LOAD(u16x16, window->tags + first);
    u16x16 operands = LOAD(u16x16, window->operands + first);
    i16x16 is_literal = tags << 14 == TAG_LITERAL;
    i16x16 is_copy_1 = tags << 14 == EACH_U16(TAG_COPY_1 << 14);
    operands = choose(is_copy_1, (operands & EACH_U16(0xff)) | tags >> 5 << 8, operands);
    u16x16 lengths =
        choose(is_copy_1, (tags >> 2 & EACH_U16(7)) + EACH_U16(4), (tags >> 2) + EACH_U16(1));
    return (element_group){lengths, operands, is_literal,
                           ~is_literal & ((operands - EACH_U16(1)) / LANE_BYTES == 0)};
}

enum { LENGTH_UNFIT = 0x80 }; /* Added to the length of an element that no move can write. */

typedef struct move_plan {
    _Alignas(REGISTER_BYTES) struct {
        uint8_t length;
        uint8_t from_input; /* The source counts back from the anchor, not from the move. */
    } moves[GROUP_SIZE];
    uint16_t sources[GROUP_SIZE]; /* UINT16_MAX less the distance back, for an address to add. */
    uint16_t pattern_starts[GROUP_SIZE]; /* In bytes from the start of near_patterns. */
} move_plan;

/* Zero where a <= b. */
TARGET_AVX2 static ALWAYS_INLINE u16x16 excess(u16x16 a, u16x16 b) {
    return (u16x16)_mm256_subs_epu16((__m256i)a, (__m256i)b);
}

/* At least `written` bytes of output come before the group. */
TARGET_AVX2 static ALWAYS_INLINE void plan_moves(move_plan *plan, element_group group,
                                                 size_t written, move_style style) {
    i16x16 from_input = group.is_literal;
    if (style.keeps_recent) {
        /* A near copy ignores what it loads, so it loads from where no store is under way. */
        u16x16 near_offsets = group.operands & (u16x16)group.is_near;
        u16x16 pattern_starts = near_offsets * PATTERN_ROW_BYTES;
        memcpy(plan->pattern_starts, &pattern_starts, sizeof pattern_starts);
        from_input |= group.is_near;
        group.operands -= near_offsets;
        written -= LANE_BYTES;
    }
    u16x16 reach = (u16x16){0} + (uint16_t)MIN(written, UINT16_MAX);
    i16x16 fits =
        from_input | ((excess(group.lengths, group.operands) | excess(group.operands, reach)) == 0);
    u16x16 moves =
        group.lengths | (~(u16x16)fits & EACH_U16(LENGTH_UNFIT)) | (u16x16)from_input << 8;
    u16x16 sources = ~group.operands;
    memcpy(plan->moves, &moves, sizeof moves);
    memcpy(plan->sources, &sources, sizeof sources);
}

TARGET_AVX2 static ALWAYS_INLINE __m256i merge_recent(__m256i loaded, __m256i recent,
                                                      __m256i pattern) {
    return _mm256_blendv_epi8(_mm256_shuffle_epi8(recent, pattern), loaded, pattern);
}

/* A branch here would be mispredicted half the time. The empty statement keeps the compiler from
 * moving later work into the two arms, which would make one. */
static ALWAYS_INLINE const uint8_t *select_address(bool condition, const uint8_t *if_true,
                                                   const uint8_t *if_false) {
    const uint8_t *address =
        __builtin_expect_with_probability(condition, true, 0.5) ? if_true : if_false;
    __asm__("" : "+r"(address));
    return address;
}

TARGET_AVX2 static ALWAYS_INLINE __m256i fetch_register(const uint8_t *from, __m256i recent,
                                                        const uint8_t *pattern, move_style style) {
    __m256i loaded = LOAD(__m256i, from);
    return style.keeps_recent ? merge_recent(loaded, recent, LOAD(__m256i, pattern)) : loaded;
}

TARGET_AVX2 static ALWAYS_INLINE __m256i fetch_lane(const uint8_t *from, __m256i recent,
                                                    const uint8_t *pattern) {
    return merge_recent(load_into_both_lanes(from), recent, load_into_both_lanes(pattern));
}

TARGET_AVX2 static ALWAYS_INLINE void run_planned_move(uint8_t *to, const uint8_t *anchor,
                                                       const move_plan *plan, size_t index,
                                                       __m256i *recent, move_style style) {
    size_t length = plan->moves[index].length;
    const uint8_t *from = select_address(plan->moves[index].from_input, anchor, to) +
                          ((ptrdiff_t)plan->sources[index] - UINT16_MAX);
    const uint8_t *row = (const uint8_t *)near_patterns;
    __m256i before = *recent;
    if (style.keeps_recent) {
        row += plan->pattern_starts[index];
        *recent = fetch_lane(from + length - LANE_BYTES, before, row + length);
    }
    const uint8_t *pattern = row + LANE_BYTES;
    if (style.move_bytes > REGISTER_BYTES) {
        /* Where the upper half is all excess, it loads from where no store is under way. */
        const uint8_t *upper_from =
            select_address(length > REGISTER_BYTES, from, anchor) + REGISTER_BYTES;
        __m256i upper = fetch_register(upper_from, before, pattern + REGISTER_BYTES, style);
        _mm256_storeu_si256((__m256i *)to, fetch_register(from, before, pattern, style));
        atomic_signal_fence(memory_order_seq_cst); /* These stores are faster in rising order. */
        _mm256_storeu_si256((__m256i *)(to + REGISTER_BYTES), upper);
    } else if (style.move_bytes == REGISTER_BYTES) {
        _mm256_storeu_si256((__m256i *)to, fetch_register(from, before, pattern, style));
    } else if (style.keeps_recent) {
        _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128(fetch_lane(from, before, pattern)));
    } else {
        memmove(to, from, style.move_bytes);
    }
}

/* Needs room for a whole group of the longest copies. Returns NULL for an invalid offset. */
TARGET_AVX2 static ALWAYS_INLINE uint8_t *write_group(const snappy_output *out, uint8_t *to,
                                                      const snappy_window *window, size_t first,
                                                      const move_plan *plan, __m256i *recent,
                                                      move_style style) {
    const uint8_t *anchor = window->anchor;
    size_t i = 0;
#pragma GCC unroll 16
    for (; i < GROUP_SIZE; i++) {
        size_t length = plan->moves[i].length;
        if (UNLIKELY(length > style.move_bytes)) break;
        run_planned_move(to, anchor, plan, i, recent, style);
        to += length;
    }
    /* The rest of a group with an exception has a loop of its own, to keep the one above small. */
#pragma GCC unroll 1
    for (; i < GROUP_SIZE; i++) {
        size_t length = plan->moves[i].length;
        if (LIKELY(length <= style.move_bytes)) {
            run_planned_move(to, anchor, plan, i, recent, style);
            to += length;
        } else {
            to = element_write_short(out, to, window_element(window, first + i));
            if (!to) return NULL;
            if (style.keeps_recent) *recent = load_into_both_lanes(to - LANE_BYTES);
        }
    }
    return to;
}

/* Returns the end of what it wrote, or NULL if an element reaches outside the output. Moves are
 * bound by stores and scanning by arithmetic, so `ahead` takes a step beside each group. A style
 * that keeps recent bytes needs 16 bytes of input and of output before the window. */
TARGET_AVX2 static ALWAYS_INLINE uint8_t *write_window(const snappy_output *out, uint8_t *to,
                                                       const snappy_window *window,
                                                       snappy_scanner *ahead, move_style style) {
    snappy_scanner scanner = *ahead;
    __m256i recent = style.keeps_recent ? load_into_both_lanes(to - LANE_BYTES) : (__m256i){0};
    /* Planning a group ahead keeps the moves from waiting for their plan. */
    move_plan plans[2], *plan = &plans[0], *next_plan = &plans[1];
    plan_moves(plan, group_read(window, 0), (size_t)(to - out->start), style);
    size_t done = 0, count = window->count;
    for (; done < count && out->end - to >= (ptrdiff_t)GROUP_SIZE * COPY_LENGTH_MAX;
         done += GROUP_SIZE) {
        plan_moves(next_plan, group_read(window, done + GROUP_SIZE), (size_t)(to - out->start),
                   style);
        if (scanner_has_step(&scanner)) scanner_step(&scanner);
        to = write_group(out, to, window, done, plan, &recent, style);
        if (!to) return NULL;
        move_plan *spent = plan;
        plan = next_plan;
        next_plan = spent;
    }
    *ahead = scanner;
    /* Takes back the one-byte literals that filled the last group. */
    if (done > count) return to - (done - count);
    for (; to && done < count; done++)
        to = element_write_short(out, to, window_element(window, done));
    return to;
}
