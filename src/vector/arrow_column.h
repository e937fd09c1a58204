/* arrow_column.h: types and vectors in the layout that other Arrow programs expect, for the C data
 * interface and for IPC. Thread-safe; results live in the arena that is passed. */
#pragma once
#include "vector/vector.h"

/* Numbered as in the Type union of Arrow's Schema.fbs. */
typedef enum arrow_kind {
    ARROW_NULL = 1,
    ARROW_INT = 2,
    ARROW_FLOAT = 3,
    ARROW_BINARY = 4,
    ARROW_UTF8 = 5,
    ARROW_BOOL = 6,
    ARROW_DECIMAL = 7,
    ARROW_DATE = 8,
    ARROW_TIME = 9,
    ARROW_TIMESTAMP = 10,
    ARROW_INTERVAL = 11,
    ARROW_LIST = 12,
    ARROW_STRUCT = 13,
    ARROW_MAP = 17,
} arrow_kind;

typedef struct arrow_type {
    arrow_kind kind;
    char format[64];    /* As the C data interface writes it. */
    uint8_t byte_width; /* 0 for bits and strings. */
    bool is_signed;
    uint8_t precision, scale;
} arrow_type;

/* The type that DuckDB exports. A TIMESTAMPTZ names time_zone_in_use. */
arrow_type arrow_type_of(sql_type type);

typedef struct arrow_field {
    const char *name;
    sql_type type;
    bool is_nullable;
    uint32_t child_count;
    struct arrow_field *children;
} arrow_field;

/* The result borrows nothing from `column` but the members of its type. */
MUST_USE volley_status arrow_field_of(const field *column, arena *owner, arrow_field *out,
                                      volley_error *err);

enum { ARROW_BUFFERS_MAX = 3 };
typedef struct arrow_column {
    size_t length, null_count;
    size_t buffer_count;
    const void *buffers[ARROW_BUFFERS_MAX]; /* Validity comes first, and is NULL without NULLs. */
    size_t buffer_bytes[ARROW_BUFFERS_MAX];
    uint32_t child_count;
    struct arrow_column *children;
} arrow_column;

/* Copies the rows of a flat vector, with zeros under NULLs. Fails, naming the column, for a value
 * that the Arrow type cannot hold. */
MUST_USE volley_status arrow_column_convert(const vector *column, size_t count, const char *name,
                                            arena *owner, arrow_column *out, volley_error *err);
