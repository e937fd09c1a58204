/* Given a path and a row count, this program writes a sample file and runs no test.
 * tests/test_parquet_writer.py has pyarrow and DuckDB read that file. */
#include "format/parquet/writer.h"
#include <glob.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum { NAN_ROW = 125000 };
static const field fields[] = {
    {"flag", {TYPE_BOOLEAN}},    {"small", {TYPE_INTEGER}},        {"big", {TYPE_BIGINT}},
    {"ratio", {TYPE_DOUBLE}},    {"price", {TYPE_DECIMAL, 18, 2}}, {"tax", {TYPE_DECIMAL, 4, 3}},
    {"day", {TYPE_DATE}},        {"moment", {TYPE_TIMESTAMP}},     {"label", {TYPE_VARCHAR}},
    {"nothing", {TYPE_VARCHAR}},
};
enum { FLAG, SMALL, BIG, RATIO, PRICE, TAX, DAY, MOMENT, LABEL, NOTHING, COLUMN_COUNT };

static volley_status sample_value(int column, int64_t i, arena *scratch, value *out,
                                  volley_error *err) {
    const int64_t numbers[] = {[FLAG] = i % 3 == 0,
                               [SMALL] = 1000 - i,
                               [BIG] = i * i,
                               [PRICE] = (i - 70000) * 12345678901,
                               [TAX] = i % 1000,
                               [DAY] = i % 9000 - 100,
                               [MOMENT] = (i - 5) * 1000001};
    *out = (value){.type = fields[column].type};
    if (column == RATIO) {
        out->as.f64 = i == NAN_ROW ? NAN : (double)i / 4;
    } else if (column == LABEL) {
        const char *label = NEED(arena_printf(scratch, "%.*s%d", (int)(i % 40),
                                              "a label that is too long to lie in a view", (int)i));
        out->as.string = string_make(label, i % 11 ? strlen(label) : 0);
    } else {
        *out = value_from_integer(out->type, numbers[column]);
    }
    return VOLLEY_OK;
}

static volley_status sample_vector(int column, size_t first, size_t count, arena *scratch,
                                   vector *out, volley_error *err) {
    sql_type type = fields[column].type;
    value item = value_null(type);
    if (column == NOTHING) return vector_constant(&item, scratch, out, err);
    size_t width = storage_width(type_storage(type));
    char *values = ALLOC(scratch, char, width *count);
    uint64_t *validity = NEW_ARRAY(scratch, uint64_t, bitmap_words(count));
    for (size_t row = 0; row < count; row++) {
        TRY(sample_value(column, (int64_t)(first + row), scratch, &item, err));
        memcpy(values + row * width, &item.as, width);
        if (column == BIG || (first + row) % 7 != 6) bitmap_set(validity, row);
    }
    *out = vector_flat(type, values, validity);
    return VOLLEY_OK;
}

static volley_status write_sample(memory_budget *budget, const char *path, size_t row_count,
                                  volley_error *err) {
    SCOPED(arena) owner = arena_init(budget);
    parquet_writer *writer;
    TRY(parquet_writer_open(&owner, path, fields, COLUMN_COUNT, &writer, err));
    for (size_t first = 0; first < row_count; first += BATCH_ROWS_MAX) {
        SCOPED(arena) scratch = arena_init(NULL);
        vector columns[COLUMN_COUNT];
        batch rows = {(uint32_t)MIN(row_count - first, BATCH_ROWS_MAX), COLUMN_COUNT, columns};
        for (int i = 0; i < COLUMN_COUNT; i++)
            TRY(sample_vector(i, first, rows.row_count, &scratch, &columns[i], err));
        TRY(parquet_writer_append(writer, &rows, err));
    }
    return parquet_writer_finish(writer, err);
}

static size_t count_files(void) {
    glob_t found = {0};
    size_t count = glob("*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void running_out_of_memory_leaves_no_file(UNUSED void **state) {
    volley_error err;
    size_t failures = 0;
    for (size_t limit = 1;; limit += 16 << 10, failures++) {
        memory_budget budget = {.limit_bytes = limit};
        volley_status status = write_sample(&budget, "sample.parquet", 3000, &err);
        assert_int_equal(budget.used_bytes, 0);
        assert_int_equal(count_files(), status == VOLLEY_OK);
        if (status == VOLLEY_OK) break;
        assert_int_equal(status, VOLLEY_OUT_OF_MEMORY);
    }
    assert_true(failures > 5);
    assert_int_equal(unlink("sample.parquet"), 0);
}

static void a_missing_folder_is_named(UNUSED void **state) {
    volley_error err;
    assert_int_equal(write_sample(NULL, "absent/a.parquet", 1, &err), VOLLEY_IO);
    assert_string_equal(err.message,
                        "could not write \"absent/a.parquet\": No such file or directory");
}

static void a_wide_decimal_is_refused(UNUSED void **state) {
    SCOPED(arena) owner = arena_init(NULL);
    parquet_writer *writer;
    volley_error err;
    field wide = {"total", type_decimal(19, 2)};
    assert_int_equal(parquet_writer_open(&owner, "a.parquet", &wide, 1, &writer, &err),
                     VOLLEY_UNSUPPORTED);
    assert_non_null(strstr(err.message, "\"total\" has type DECIMAL(19,2)"));
    assert_int_equal(count_files(), 0);
}

int main(int argc, char **argv) {
    volley_error err;
    if (argc == 3) return (int)write_sample(NULL, argv[1], strtoul(argv[2], NULL, 10), &err);
    char folder[] = "/tmp/volley-writer-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_out_of_memory_leaves_no_file),
        cmocka_unit_test(a_missing_folder_is_named),
        cmocka_unit_test(a_wide_decimal_is_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (rmdir(folder) != 0);
}
