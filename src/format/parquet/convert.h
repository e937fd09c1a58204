/* convert.h: from values as Parquet stores them to values of the column's SQL type. Data pages,
 * dictionaries and statistics all pass through here, so this is where values are checked. */
#pragma once
#include "format/parquet/file.h"
#include "vector/vector.h"

/* Values of a physical type, none of them NULL, followed by MEMORY_PADDING. */
typedef struct parquet_stored {
    /* A string_view each for BYTE_ARRAY, and else the column's width each. Numbers are aligned. */
    const void *values;
    size_t count;
    bool is_ascii; /* The strings are known to need no check for UTF-8. */
} parquet_stored;

/* Makes a flat vector that borrows from `stored` and `owner`, and is narrow where it can be. The
 * message of an error gives the cause, and the caller adds the column. */
MUST_USE volley_status parquet_convert(const parquet_column *column, parquet_stored stored,
                                       arena *owner, vector *out, volley_error *err);
