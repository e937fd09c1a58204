#include "base/cpu.h"
#include "base/memory.h"
#include "format/codec/bit_unpack.h"
#include "vector/hash.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static uint32_t item_bit_by_bit(const uint8_t *packed, unsigned width, size_t index) {
    uint32_t item = 0;
    for (size_t i = 0, bit = index * width; i < width; i++, bit++)
        item |= (uint32_t)(packed[bit / 8] >> bit % 8 & 1) << i;
    return item;
}

/* Both blocks are as small as the interface allows, so that the sanitizer sees a stray access. */
static void check_range(unsigned width, size_t first, size_t count) {
    size_t packed_size = DIVIDE_UP((first + count) * width, 8) + MEMORY_PADDING;
    uint8_t *packed = malloc(packed_size);
    uint32_t *out = malloc((count + BIT_UNPACK_SLACK) * sizeof *out);
    for (size_t i = 0; i < packed_size; i++)
        packed[i] = (uint8_t)hash_integer(i + 1000 * count + 1);
    bit_unpack(out, packed, width, first, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t expected = item_bit_by_bit(packed, width, first + i);
        assert_int_equal(out[i], expected);
        assert_int_equal(bit_unpack_one(packed, width, first + i), expected);
    }
    free(packed);
    free(out);
}

static void every_width_offset_and_level(UNUSED void **state) {
    static const size_t counts[] = {0, 1, 7, 8, 9, 15, 16, 17, 33, 504};
    for (cpu_level level = CPU_BASELINE; level <= cpu_level_detect(); level++) {
        cpu_level_use(level);
        for (unsigned width = 0; width <= 32; width++)
            for (size_t first = 0; first <= 17; first++)
                for (size_t i = 0; i < COUNT_OF(counts); i++) check_range(width, first, counts[i]);
    }
}

/* The Parquet specification packs the numbers 0 to 7 into these three bytes. */
static void example_of_the_specification(UNUSED void **state) {
    const uint8_t packed[3 + MEMORY_PADDING] = {0x88, 0xc6, 0xfa};
    uint32_t out[8 + BIT_UNPACK_SLACK];
    bit_unpack(out, packed, 3, 0, 8);
    for (uint32_t i = 0; i < 8; i++) assert_int_equal(out[i], i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_width_offset_and_level),
        cmocka_unit_test(example_of_the_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
