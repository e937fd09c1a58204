#include "format/codec/codec.h"
#include <libdeflate.h>
#include <lz4.h>
#include <setjmp.h>
#include <snappy-c.h>
#include <stdarg.h>
#include <zstd.h>

#include <cmocka.h>

enum { PLAIN_SIZE = 5000, HALF = PLAIN_SIZE / 2, ROOM = 2 * PLAIN_SIZE };
static char plain[PLAIN_SIZE], packed[ROOM], unpacked[ROOM];

/* Also checks that a cut input and a wrong expected size are refused. */
static void check_block(codec_kind codec, size_t size, const char *message) {
    SCOPED(arena) owner = arena_init(NULL);
    decompressor *self = decompressor_create(&owner);
    volley_error err;
    const size_t wrong[][2] = {{size - 1, PLAIN_SIZE}, {size / 2, PLAIN_SIZE}, {0, PLAIN_SIZE},
                               {size, PLAIN_SIZE - 1}, {size, PLAIN_SIZE + 1}, {size, 0}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(
            decompressor_run(self, codec, packed, wrong[i][0], unpacked, wrong[i][1], &err),
            VOLLEY_CORRUPT);
        assert_string_equal(err.message, message);
    }
    memset(unpacked, 0, sizeof unpacked);
    assert_int_equal(decompressor_run(self, codec, packed, size, unpacked, PLAIN_SIZE, &err),
                     VOLLEY_OK);
    assert_memory_equal(unpacked, plain, PLAIN_SIZE);
    assert_int_equal(decompressor_run(self, codec, packed, 0, unpacked, 0, &err), VOLLEY_OK);
}

static void snappy(UNUSED void **state) {
    size_t size = ROOM;
    assert_int_equal(snappy_compress(plain, PLAIN_SIZE, packed, &size), SNAPPY_OK);
    check_block(CODEC_SNAPPY, size, "its Snappy data is damaged");
}

static void zstd(UNUSED void **state) {
    check_block(CODEC_ZSTD, ZSTD_compress(packed, ROOM, plain, PLAIN_SIZE, 1),
                "its zstd data is damaged");
}

static void gzip_with_two_members(UNUSED void **state) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
    size_t size = libdeflate_gzip_compress(compressor, plain, HALF, packed, ROOM);
    size += libdeflate_gzip_compress(compressor, plain + HALF, HALF, packed + size, ROOM - size);
    libdeflate_free_compressor(compressor);
    check_block(CODEC_GZIP, size, "its gzip data is damaged");
}

/* By hand, after RFC 7932 section 9: one uncompressed meta-block, then an empty last one. */
static void brotli(UNUSED void **state) {
    uint32_t header = (PLAIN_SIZE - 1) << 4 | 1 << 20;
    memcpy(packed, &header, 3);
    memcpy(packed + 3, plain, PLAIN_SIZE);
    packed[3 + PLAIN_SIZE] = 3;
    check_block(CODEC_BROTLI, PLAIN_SIZE + 4, "its Brotli data is damaged");
}

static void lz4_without_framing(UNUSED void **state) {
    size_t size = (size_t)LZ4_compress_default(plain, packed, PLAIN_SIZE, ROOM);
    check_block(CODEC_LZ4_RAW, size, "its LZ4 data is damaged");
    check_block(CODEC_LZ4_HADOOP, size, "its LZ4 data is damaged");
}

static size_t put_big_endian(size_t at, uint32_t number) {
    number = __builtin_bswap32(number);
    memcpy(packed + at, &number, sizeof number);
    return at + sizeof number;
}

static size_t put_lz4_half(size_t at, const char *half) {
    int size = LZ4_compress_default(half, packed + at + sizeof(uint32_t), HALF, PLAIN_SIZE);
    return put_big_endian(at, (uint32_t)size) + (size_t)size;
}

static void lz4_in_two_frames(UNUSED void **state) {
    size_t size = put_lz4_half(put_big_endian(0, HALF), plain);
    size = put_lz4_half(put_big_endian(size, HALF), plain + HALF);
    check_block(CODEC_LZ4_HADOOP, size, "its LZ4 data is damaged");
}

static void lz4_in_one_frame_of_two_blocks(UNUSED void **state) {
    size_t size = put_lz4_half(put_lz4_half(put_big_endian(0, PLAIN_SIZE), plain), plain + HALF);
    check_block(CODEC_LZ4_HADOOP, size, "its LZ4 data is damaged");
}

int main(void) {
    for (size_t i = 0; i < PLAIN_SIZE; i++) plain[i] = (char)('a' + i * i / 97 % 23);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(snappy),
        cmocka_unit_test(zstd),
        cmocka_unit_test(gzip_with_two_members),
        cmocka_unit_test(brotli),
        cmocka_unit_test(lz4_without_framing),
        cmocka_unit_test(lz4_in_two_frames),
        cmocka_unit_test(lz4_in_one_frame_of_two_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
