/* parquet_morsels.h: how the rows of a file set are dealt out to workers. */
#pragma once
#include "table/file_set.h"

/* A row group, or some consecutive rows of one. Never empty. */
typedef struct parquet_morsel {
    const parquet_file *file;
    uint32_t row_group;
    uint32_t sequence; /* Its place in the table. */
    uint64_t first_row, row_count;
    uint64_t table_row; /* The rows before it in the table. */
    uint64_t rank;
} parquet_morsel;
typedef LIST(parquet_morsel) parquet_morsels;

/* Appends the morsels in the order of the table, which has `row_count` rows and is read
 * `window_rows` at a time. */
MUST_USE volley_status parquet_morsels_plan(const file_set *set, uint64_t row_count,
                                            size_t window_rows, size_t worker_count, arena *owner,
                                            parquet_morsels *out, volley_error *err);
/* Orders them by rank. Those that tie, such as the parts of a row group, stay in order. */
void parquet_morsels_sort(parquet_morsels morsels);
