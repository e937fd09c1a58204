/* writer.h: writes flat columns to a Parquet file, as PLAIN pages under zstd with statistics. The
 * file appears whole or not at all. One thread uses a writer at a time, and its arena owns it. */
#pragma once
#include "vector/batch.h"

typedef struct parquet_writer parquet_writer;

/* Takes BOOLEAN, INTEGER, BIGINT, DOUBLE, DECIMAL of up to 18 digits, DATE, TIMESTAMP and VARCHAR,
 * and fails with VOLLEY_UNSUPPORTED for any other type. Copies `path` and `fields`. Freeing `owner`
 * before the writer has finished leaves no trace of the file. */
MUST_USE volley_status parquet_writer_open(arena *owner, const char *path, const field *fields,
                                           uint32_t field_count, parquet_writer **out,
                                           volley_error *err);
/* Borrows `rows` for the call. Their vectors have the fields' types, in any shape. After a failure,
 * the writer can only be freed. */
MUST_USE volley_status parquet_writer_append(parquet_writer *writer, const batch *rows,
                                             volley_error *err);
/* Puts the file at its path, in place of any that is there. The writer can then only be freed. */
MUST_USE volley_status parquet_writer_finish(parquet_writer *writer, volley_error *err);
