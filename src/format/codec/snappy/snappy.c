/* Parquet pages hold very short elements, about four bytes each for numbers, so what counts is the
 * cost per element. With AVX2, the input is cut into windows: window.h lists the elements of one
 * while moves.h writes those of the one before, and neither branches on what an element is. */
#include "format/codec/snappy/snappy.h"
#include "base/cpu.h"
#include <snappy-c.h>

#if CPU_X86
#include "format/codec/snappy/moves.h"

typedef uint8_t *window_writer(const snappy_output *out, uint8_t *to, const snappy_window *window,
                               snappy_scanner *ahead);

#define WINDOW_WRITER(name, move_bytes, keeps_recent)                                              \
    TARGET_AVX2 static uint8_t *name(const snappy_output *out, uint8_t *to,                        \
                                     const snappy_window *window, snappy_scanner *ahead) {         \
        return write_window(out, to, window, ahead, (move_style){move_bytes, keeps_recent});       \
    }
WINDOW_WRITER(write_tiny, sizeof(uint64_t), false)
WINDOW_WRITER(write_short, LANE_BYTES, false)
WINDOW_WRITER(write_long, COPY_LENGTH_MAX, false)
WINDOW_WRITER(write_short_near, LANE_BYTES, true)
WINDOW_WRITER(write_long_near, COPY_LENGTH_MAX, true)

TARGET_AVX2 static ALWAYS_INLINE size_t count_set(i16x16 mask) {
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8((__m256i)mask)) / 2;
}

/* Goes by the window's first elements. A costlier style pays once one in eight needs it. */
TARGET_AVX2 static window_writer *choose_writer(const snappy_window *window, bool may_keep_recent) {
    enum { SAMPLE_SIZE = 4 * GROUP_SIZE, SHARE = 8 };
    size_t sampled = MIN(window->count, SAMPLE_SIZE), over_tiny = 0, over_short = 0, near = 0;
    for (size_t first = 0; first < sampled; first += GROUP_SIZE) {
        element_group group = group_read(window, first);
        over_tiny += count_set((i16x16)group.lengths > (int16_t)sizeof(uint64_t));
        over_short += count_set((i16x16)group.lengths > LANE_BYTES);
        near += count_set(group.is_near);
    }
    bool is_long = over_short * SHARE > sampled;
    if (may_keep_recent && near * SHARE > sampled)
        return is_long ? write_long_near : write_short_near;
    if (is_long) return write_long;
    return over_tiny ? write_short : write_tiny;
}

/* Each turn takes a window and the one element after it, which is how rare elements and the last
 * bytes of the input get decoded. */
TARGET_AVX2 static bool decode_elements(const uint8_t *in, const uint8_t *in_end,
                                        snappy_output out) {
    const uint8_t *in_start = in;
    uint8_t *to = out.start;
    snappy_window windows[2];
    snappy_scanner scanner = scanner_start(&windows[0], in, in_end);
    for (size_t spare = 1; to && in < in_end; spare ^= 1) {
        const snappy_window *window = scanner.window;
        bool may_keep_recent = MIN(in - in_start, to - out.start) >= LANE_BYTES;
        in = scanner_finish(scanner);
        snappy_element last = {.literal = in, .length = 0};
        if (in < in_end) in = element_read(in, in_end, &last);
        if (!in || in > in_end) return false;
        scanner = scanner_start(&windows[spare], in, in_end);
        if (window->count) to = choose_writer(window, may_keep_recent)(&out, to, window, &scanner);
        if (to) to = element_write(&out, to, last);
    }
    return to == out.end;
}
#endif

bool snappy_decode(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size) {
    size_t size;
    if (snappy_uncompressed_length((const char *)in, in_size, &size) != SNAPPY_OK ||
        size != out_size)
        return false;
#if CPU_X86
    /* A block that has hardly shrunk is mostly long literals, on which the library is faster. */
    if (cpu_level_in_use >= CPU_AVX2 && in_size < out_size - out_size / 32) {
        const uint8_t *elements = in;
        while (*elements++ & 0x80) continue;
        return decode_elements(elements, in + in_size, (snappy_output){out, out + out_size});
    }
#endif
    return snappy_uncompress((const char *)in, in_size, (char *)out, &size) == SNAPPY_OK;
}
