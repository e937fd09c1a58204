/* Seeded random blocks, valid and damaged, against libsnappy. They are written element by element,
 * since a compressor never writes much of what the format allows. */
#include "base/cpu.h"
#include "snappy_oracle.h"
#include "vector/hash.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { BLOCK_BYTES_MAX = 1 << 20 };
static uint8_t block[BLOCK_BYTES_MAX];
static size_t block_size, decoded_size;
static uint64_t draws;

static size_t random_in(size_t least, size_t most) {
    return least + hash_integer(++draws) % (most - least + 1);
}

static void put_number(size_t number, size_t bytes) {
    memcpy(block + block_size, &number, bytes);
    block_size += bytes;
}

/* With no length bytes, the length is in the tag. */
static void put_literal(size_t length, size_t length_bytes) {
    put_number((length_bytes ? 59 + length_bytes : length - 1) << 2, 1);
    put_number(length - 1, length_bytes);
    for (size_t i = 0; i < length; i++) put_number(random_in(0, 255), 1);
    decoded_size += length;
}

static void put_copy(size_t length, size_t offset, bool four_byte_offset) {
    if (four_byte_offset) {
        put_number((length - 1) << 2 | 3 | offset << 8, 5);
    } else if (length >= 4 && length <= 11 && offset < 2048 && random_in(0, 7)) {
        put_number((length - 4) << 2 | 1 | offset >> 8 << 5 | (offset & 0xff) << 8, 2);
    } else {
        put_number((length - 1) << 2 | 2 | offset << 8, 3);
    }
    decoded_size += length;
}

/* The mix of elements changes along the way, so that the decoder changes its style. */
static void put_random_elements(size_t until_size) {
    static const size_t lengths[] = {2, 8, 8, 16, 17, 32, 33, 64},
                        offsets[] = {1, 16, 17, 80, 2100, 65535, 65535};
    while (decoded_size < until_size) {
        size_t length_max = lengths[random_in(0, COUNT_OF(lengths) - 1)];
        size_t offset_max = offsets[random_in(0, COUNT_OF(offsets) - 1)];
        size_t literal_share = random_in(0, 6), rare_one_in = random_in(0, 3) ? 2000 : 10;
        for (size_t left = random_in(1, 2500); left && decoded_size < until_size; left--) {
            bool rare = random_in(1, rare_one_in) == 1, stray = random_in(0, 50) == 0;
            size_t length = random_in(1, stray ? 64 : length_max);
            size_t reach = rare ? decoded_size : MIN(decoded_size, stray ? 65535 : offset_max);
            if (reach && random_in(0, 9) >= literal_share)
                put_copy(length, random_in(0, 20) ? random_in(1, reach) : reach, rare);
            else if (rare)
                put_literal(random_in(1, 256), random_in(1, 4));
            else
                put_literal(MIN(length, 60), 0);
        }
    }
}

static void make_block(uint64_t seed) {
    draws = seed << 32;
    block_size = decoded_size = 0;
    put_random_elements(seed % 16 == 0 ? random_in(60000, 150000)
                                       : random_in(0, seed % 2 ? 300 : 12000));
}

static void valid_blocks_decode(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 1500; seed++) {
        make_block(seed);
        for (cpu_level level = CPU_BASELINE; level <= cpu_level_detect(); level++) {
            cpu_level_use(level);
            assert_int_equal(snappy_compare(block, block_size, decoded_size), BOTH_ACCEPT);
        }
    }
}

/* A rare element ends the first window at once, so the second has almost nothing before it. */
static void near_copies_at_the_start_stay_in_bounds(UNUSED void **state) {
    for (size_t first_length = 1; first_length <= 64; first_length++) {
        block_size = decoded_size = 0;
        put_literal(1, 0);
        put_copy(first_length, 1, true);
        for (int i = 0; i < 500; i++) {
            put_literal(1, 0);
            put_copy(7, 2, false);
        }
        assert_int_equal(snappy_compare(block, block_size, decoded_size), BOTH_ACCEPT);
    }
}

static void a_wrong_size_is_refused(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        make_block(seed);
        if (decoded_size == 0) continue;
        assert_int_equal(snappy_compare(block, block_size, decoded_size + 1), BOTH_REFUSE);
        assert_int_equal(snappy_compare(block, block_size, decoded_size - 1), BOTH_REFUSE);
        assert_int_equal(snappy_compare(block, block_size, decoded_size * 3 / 4), BOTH_REFUSE);
        assert_int_equal(snappy_compare(block, block_size - 1, decoded_size), BOTH_REFUSE);
        assert_int_equal(snappy_compare(block, block_size / 2, decoded_size), BOTH_REFUSE);
    }
}

static void an_offset_outside_the_output_is_refused(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 1000; seed++) {
        make_block(seed);
        size_t offset = seed % 3 ? decoded_size + 1 : 0;
        put_copy(random_in(1, 16), offset, offset > 65535);
        put_random_elements(decoded_size + 3000);
        assert_int_equal(snappy_compare(block, block_size, decoded_size), BOTH_REFUSE);
    }
}

static void damage_gets_the_same_verdict(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 1000; seed++) {
        make_block(seed);
        for (int round = 0; round < 3 && block_size; round++) {
            block[random_in(0, block_size - 1)] ^= (uint8_t)(1 << random_in(0, 7));
            assert_int_not_equal(snappy_compare(block, block_size, decoded_size), THEY_DIFFER);
        }
    }
}

static int use_highest_level(UNUSED void **state) {
    cpu_level_use(cpu_level_detect());
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(valid_blocks_decode, use_highest_level),
        cmocka_unit_test_setup(near_copies_at_the_start_stay_in_bounds, use_highest_level),
        cmocka_unit_test_setup(a_wrong_size_is_refused, use_highest_level),
        cmocka_unit_test_setup(an_offset_outside_the_output_is_refused, use_highest_level),
        cmocka_unit_test_setup(damage_gets_the_same_verdict, use_highest_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
