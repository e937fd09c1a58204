#include "base/cpu.h"
#include "expr/functions/search.h"
#include "vector/hash.h"
#include "vector/selection.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { STRINGS = 300 };

/* In a block of its own, so that the sanitizer sees a read past the padding. Two letters make near
 * misses common, also in the padding. */
static byte_span random_text(size_t length, uint64_t seed) {
    char *bytes = malloc(length + MEMORY_PADDING);
    for (size_t i = 0; i < length + MEMORY_PADDING; i++)
        bytes[i] = hash_integer(seed * 1000 + i + 1) % 2 ? 'a' : '\xe1';
    return (byte_span){bytes, length};
}

static void check_needle(const byte_span *texts, const string_view *strings, byte_span needle) {
    uint32_t rows[STRINGS + SELECTION_SLACK];
    bool is_kept[STRINGS] = {0};
    selection_fill(rows, 0, STRINGS);
    for (size_t i = search_sift(rows, STRINGS, strings, needle); i--;) {
        assert_false(is_kept[rows[i]]);
        is_kept[rows[i]] = true;
    }
    for (size_t i = 0; i < STRINGS; i++) {
        const char *found = memmem(texts[i].bytes, texts[i].length, needle.bytes, needle.length);
        assert_int_equal(search_first(texts[i], needle),
                         found ? (size_t)(found - texts[i].bytes) : SEARCH_NOT_FOUND);
        if (found || needle.length <= 3) assert_int_equal(is_kept[i], found != NULL);
    }
}

static void agrees_with_memmem(UNUSED void **state) {
    byte_span texts[STRINGS];
    string_view *strings = calloc(1, STRINGS * sizeof *strings + MEMORY_PADDING);
    for (size_t i = 0; i < STRINGS; i++) {
        texts[i] = random_text(i, i);
        /* A byte of its own at the end, so that some needles match in the last place alone. */
        if (i % 3 == 1) ((char *)texts[i].bytes)[i - 1] = 'z';
        strings[i] = span_view(texts[i]);
    }
    for (cpu_level level = 0; level <= cpu_level_detect(); level++) {
        cpu_level_use(level);
        for (size_t i = 1; i < STRINGS; i++)
            for (size_t length = 1; length <= i; length = length * 2 + i % 2)
                check_needle(texts, strings, span_from(texts[i], i - length));
    }
    for (size_t i = 0; i < STRINGS; i++) free((char *)texts[i].bytes);
    free(strings);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_memmem)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
