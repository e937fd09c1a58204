/* writer_metadata.h: the Thrift structs of a Parquet file that is being written. These functions
 * keep no state, borrow their arguments and append to `out`. */
#pragma once
#include "vector/value.h"

/* One column of one row group. Both sizes include the page headers. */
typedef struct parquet_written_chunk {
    uint64_t offset, plain_bytes, stored_bytes;
    uint64_t null_count;
    bool has_range; /* False until a row is not NULL. */
    value min, max;
} parquet_written_chunk;

bool parquet_can_write_type(sql_type type);

void parquet_put_page_header(text_builder *out, uint32_t row_count, size_t plain_bytes,
                             size_t stored_bytes);
void parquet_put_row_group(text_builder *out, const field *fields,
                           const parquet_written_chunk *chunks, uint32_t field_count,
                           uint64_t row_count);
/* `groups` holds what parquet_put_row_group wrote for each of them. */
void parquet_put_footer(text_builder *out, const field *fields, uint32_t field_count,
                        const text_builder *groups, uint32_t group_count, uint64_t row_count);
