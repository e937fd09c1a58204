/* Parquet pages hold very short elements, about four bytes each for numbers, so what counts is the
 * cost per element. With AVX2, the input is cut into windows: window.h lists the elements of one
 * while moves.h writes those of the one before, and neither branches on what an element is. */
#include "format/codec/snappy/snappy.h"
#include "base/cpu.h"
#include <snappy-c.h>

#if CPU_X86
#include "format/codec/snappy/moves.h"

enum { SAMPLE_SIZE = 4 * GROUP_SIZE };

typedef uint8_t *window_writer(const snappy_output *out, uint8_t *to, const snappy_window *window,
                               snappy_scanner *ahead);

#define WINDOW_WRITER(name, move_bytes, keeps_recent)                                              \
    TARGET_AVX2 static uint8_t *name(const snappy_output *out, uint8_t *to,                        \
                                     const snappy_window *window, snappy_scanner *ahead) {         \
        return write_window(out, to, window, ahead, (move_style){move_bytes, keeps_recent});       \
    }
WINDOW_WRITER(write_8, 8, false)
WINDOW_WRITER(write_16, 16, false)
WINDOW_WRITER(write_32, 32, false)
WINDOW_WRITER(write_64, 64, false)
WINDOW_WRITER(write_near_16, 16, true)
WINDOW_WRITER(write_near_32, 32, true)
WINDOW_WRITER(write_near_64, 64, true)

TARGET_AVX2 static ALWAYS_INLINE size_t count_set(i16x16 mask) {
    return (size_t)__builtin_popcount((unsigned)_mm256_movemask_epi8((__m256i)mask)) / 2;
}

/* Goes by the window's first elements. A costlier style pays once about one in ten needs it. */
TARGET_AVX2 static window_writer *choose_writer(const snappy_window *window, bool may_keep_recent) {
    size_t sampled = MIN(window->count, SAMPLE_SIZE), few = sampled / 10;
    size_t over_8 = 0, over_16 = 0, over_32 = 0, near = 0;
    for (size_t first = 0; first < sampled; first += GROUP_SIZE) {
        element_group group = group_read(window, first);
        over_8 += count_set((i16x16)group.lengths > 8);
        over_16 += count_set((i16x16)group.lengths > 16);
        over_32 += count_set((i16x16)group.lengths > 32);
        near += count_set(group.is_near);
    }
    bool keeps_recent = may_keep_recent && near > few;
    if (over_16 <= few) return keeps_recent ? write_near_16 : over_8 ? write_16 : write_8;
    if (over_32 <= few / 2) return keeps_recent ? write_near_32 : write_32;
    return keeps_recent ? write_near_64 : write_64;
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
