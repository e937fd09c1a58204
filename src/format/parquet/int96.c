#include "format/parquet/int96.h"

#include "format/parquet/cursor.h"
#include "vector/batch.h"

static volley_status read_first_rows(const parquet_file *file, const parquet_column *column,
                                     const arena *owner, volley_error *err) {
    uint32_t group = 0;
    while (!file->row_groups[group].row_count) group++;
    SCOPED(arena) scratch = arena_init(owner->budget);
    parquet_source *source = NEED(parquet_source_create(&scratch));
    parquet_cursor *cursor = NEED(parquet_cursor_create(&scratch, source));
    parquet_cursor_enter(cursor, file, group, column);
    parquet_rows rows = {.count = MIN(BATCH_ROWS_MAX, file->row_groups[group].row_count)};
    vector values;
    return parquet_cursor_read(cursor, rows, &scratch, &values, err);
}

volley_status parquet_int96_choose_types(parquet_file *file, arena *owner, volley_error *err) {
    if (file->is_from_spark || !file->row_count) return VOLLEY_OK;
    for (uint32_t i = 0; i < file->column_count; i++) {
        parquet_column *column = &file->columns[i];
        if (column->conversion != PARQUET_AS_INT96 || type_is_nested(column->type)) continue;
        volley_status status = read_first_rows(file, column, owner, err);
        if (status == VOLLEY_BAD_VALUE) {
            column->type = type_of(TYPE_TIMESTAMP_NS);
        } else if (status != VOLLEY_CORRUPT && status != VOLLEY_UNSUPPORTED) {
            TRY(status); /* A column that cannot be read fails only the queries that name it. */
        }
    }
    return VOLLEY_OK;
}
