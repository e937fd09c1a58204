/* file_set.h: several Parquet files seen as one table, with their columns united by name and
 * widened to a common type. It lives in its arena, never changes, and may be shared by threads. */
#pragma once
#include "format/parquet/file.h"

/* Where one file has a field of the table. */
typedef struct file_set_origin {
    const parquet_file *file;
    const parquet_column *column;
} file_set_origin;
typedef LIST(file_set_origin) file_set_origins; /* In the order of the files. */

typedef struct file_set {
    const parquet_file *files;
    uint32_t file_count;
    const field *fields;
    const file_set_origins *origins; /* By field. */
    uint32_t field_count;
} file_set;

/* Borrows the files. Fails if no type holds every value of a column exactly. */
MUST_USE volley_status file_set_unite(arena *owner, const parquet_file *files, uint32_t file_count,
                                      file_set *out, volley_error *err);
/* NULL if the file lacks the field. */
const parquet_column *file_set_find(const file_set *set, uint32_t field_index,
                                    const parquet_file *file);
