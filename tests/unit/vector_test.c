#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "base/cpu.h"
#include "vector/hash.h"
#include "vector/selection.h"

enum { ROWS = 150 };

static void expect_hashes(arena *memory, vector column, const uint64_t *expected) {
    volley_error err;
    for (cpu_level level = CPU_BASELINE; level <= cpu_level_detect(); level++) {
        uint64_t hashes[ROWS];
        cpu_level_use(level);
        assert_int_equal(hash_columns(hashes, &column, 1, ROWS, memory, &err), VOLLEY_OK);
        assert_memory_equal(hashes, expected, sizeof hashes);
    }
}

static void hashes_ignore_width_shape_and_cpu_level(void **state UNUSED) {
    SCOPED(arena) memory = arena_init(NULL);
    int32_t small[ROWS];
    int64_t medium[ROWS];
    int128 large[ROWS];
    uint32_t codes[ROWS];
    uint64_t expected[ROWS];
    for (uint32_t i = 0; i < ROWS; i++) {
        codes[i] = i % 7;
        large[i] = medium[i] = small[i] = ((int32_t)codes[i] - 3) * 700000001;
        value item = value_from_integer(type_of(TYPE_BIGINT), medium[i]);
        expected[i] = hash_value(&item);
    }
    assert_int_not_equal(expected[0], expected[1]);
    vector narrow = {.type = type_of(TYPE_HUGEINT), .storage = STORAGE_I64, .values = medium};
    vector coded = narrow;
    coded.shape = VECTOR_DICTIONARY;
    coded.codes = codes;
    coded.dictionary_size = 7;
    expect_hashes(&memory, vector_flat(type_of(TYPE_INTEGER), small, NULL), expected);
    expect_hashes(&memory, vector_flat(type_of(TYPE_HUGEINT), large, NULL), expected);
    expect_hashes(&memory, narrow, expected);
    expect_hashes(&memory, coded, expected);
}

static void values_that_compare_equal_hash_alike(void **state UNUSED) {
    sql_type real = type_of(TYPE_DOUBLE), span = type_of(TYPE_INTERVAL);
    const value pairs[][2] = {
        {{real, .as.f64 = 0.0}, {real, .as.f64 = -0.0}},
        {{real, .as.f64 = NAN}, {real, .as.f64 = -NAN}},
        {{span, .as.span = {.months = 1}},
         {span, .as.span = {.days = 29, .micros = MICROS_PER_DAY}}},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_int_equal(value_compare(&pairs[i][0], &pairs[i][1]), 0);
        assert_int_equal(hash_value(&pairs[i][0]), hash_value(&pairs[i][1]));
    }
}

static void selections_agree_with_a_plain_loop_at_every_length_and_level(void **state UNUSED) {
    uint8_t flags[ROWS + MEMORY_PADDING];
    const uint64_t validity[] = {hash_integer(1), UINT64_MAX, hash_integer(2)};
    for (size_t i = 0; i < sizeof flags; i++) flags[i] = hash_integer(i) % 4 != 0;
    for (cpu_level level = CPU_BASELINE; level <= cpu_level_detect(); level++) {
        cpu_level_use(level);
        for (uint32_t count = 0; count <= ROWS; count++) {
            uint32_t expected[ROWS], actual[ROWS + SELECTION_SLACK];
            size_t expected_count = 0;
            for (uint32_t i = 0; i < count; i++)
                if (flags[i] && bitmap_get(validity, i)) expected[expected_count++] = i;
            assert_int_equal(selection_from_flags(actual, flags, validity, count), expected_count);
            assert_memory_equal(actual, expected, expected_count * sizeof *actual);
        }
    }
}

static void both_ways_of_making_a_view_agree(void **state UNUSED) {
    static const char text[MEMORY_PADDING] = "\xff\xfe and more than twelve bytes";
    for (uint32_t length = 0; length < 20; length++) {
        string_view plain = string_make(text, length), padded = string_make_padded(text, length);
        assert_memory_equal(&plain, &padded, sizeof plain);
    }
}

static void nested_types_compare_and_print_by_their_members(void **state UNUSED) {
    SCOPED(arena) memory = arena_init(NULL);
    const field pair[] = {{"key", type_of(TYPE_VARCHAR)}, {"value", type_decimal(9, 2)}};
    const field element = {"element", {TYPE_MAP, .member_count = 2, .members = pair}};
    const field members[] = {{"prices", {TYPE_LIST, .member_count = 1, .members = &element}}};
    sql_type record = {TYPE_STRUCT, .member_count = 1, .members = members};
    text_builder text = {.owner = &memory};
    type_print(&text, record);
    assert_string_equal(text_finish(&text), "STRUCT(prices MAP(VARCHAR, DECIMAL(9,2))[])");
    assert_true(type_equal(record, record));
    assert_false(type_equal(record, (sql_type){TYPE_STRUCT, .member_count = 1, .members = pair}));
}

static void a_charge_must_fit_every_budget(void **state UNUSED) {
    memory_budget query = {.limit_bytes = 1 << 20}, first = {.parent = &query},
                  second = {.parent = &query};
    void *block = memory_alloc(&first, 600 << 10);
    assert_non_null(block);
    assert_null(memory_alloc(&second, 600 << 10));
    assert_int_equal(second.used_bytes, 0);
    memory_free(&first, block, 600 << 10);
    assert_int_equal(query.used_bytes, 0);
    assert_in_range(query.peak_bytes, 600 << 10, 1 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_ignore_width_shape_and_cpu_level),
        cmocka_unit_test(values_that_compare_equal_hash_alike),
        cmocka_unit_test(selections_agree_with_a_plain_loop_at_every_length_and_level),
        cmocka_unit_test(both_ways_of_making_a_view_agree),
        cmocka_unit_test(nested_types_compare_and_print_by_their_members),
        cmocka_unit_test(a_charge_must_fit_every_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
