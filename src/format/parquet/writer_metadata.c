/* The field ids are those of parquet.thrift, and the comments give their names there. */
#include "format/parquet/writer_metadata.h"
#include "format/parquet/writer_thrift.h"
#include <math.h>

/* Longer bounds are left out, since every reader of the footer would pay for them. */
enum { BOUND_BYTES_MAX = 256 };

bool parquet_can_write_type(sql_type type) {
    switch (type.id) {
    case TYPE_BOOLEAN:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_DOUBLE:
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_VARCHAR: return true;
    case TYPE_DECIMAL: return type.precision <= DECIMAL_DIGITS_I64;
    default: return false;
    }
}

static int32_t physical_type(sql_type type) {
    switch (type_storage(type)) {
    case STORAGE_BOOL: return PARQUET_BOOLEAN;
    case STORAGE_I32: return PARQUET_INT32;
    case STORAGE_I64: return PARQUET_INT64;
    case STORAGE_F64: return PARQUET_DOUBLE;
    case STORAGE_STRING: return PARQUET_BYTE_ARRAY;
    default: UNREACHABLE();
    }
}

void parquet_put_page_header(text_builder *out, uint32_t row_count, size_t plain_bytes,
                             size_t stored_bytes) {
    thrift_encoder *thrift = &(thrift_encoder){.out = out};
    thrift_put_struct(thrift, THRIFT_NO_FIELD);
    thrift_put_i32(thrift, 1, PARQUET_DATA_PAGE);     /* type */
    thrift_put_i32(thrift, 2, (int32_t)plain_bytes);  /* uncompressed_page_size */
    thrift_put_i32(thrift, 3, (int32_t)stored_bytes); /* compressed_page_size */
    thrift_put_struct(thrift, 5);                     /* data_page_header */
    thrift_put_i32(thrift, 1, (int32_t)row_count);    /* num_values */
    thrift_put_i32(thrift, 2, PARQUET_PLAIN);         /* encoding */
    thrift_put_i32(thrift, 3, PARQUET_RLE);           /* definition_level_encoding */
    thrift_put_i32(thrift, 4, PARQUET_RLE);           /* repetition_level_encoding */
    thrift_put_end(thrift);
    thrift_put_end(thrift);
}

/* The format's bounds ignore NaN, but SQL sorts it last, so a range would mislead a SQL reader. */
static bool range_is_worth_writing(const parquet_written_chunk *chunk) {
    if (!chunk->has_range) return false;
    if (chunk->max.type.id == TYPE_DOUBLE) return !isnan(chunk->max.as.f64);
    return chunk->max.type.id != TYPE_VARCHAR ||
           MAX(chunk->min.as.string.length, chunk->max.as.string.length) <= BOUND_BYTES_MAX;
}

/* `zero` has the sign that makes a bound of zero cover both. */
static void put_bound(thrift_encoder *thrift, unsigned id, value bound, double zero) {
    if (bound.type.id == TYPE_DOUBLE && bound.as.f64 == 0) bound.as.f64 = zero;
    if (bound.type.id == TYPE_VARCHAR)
        thrift_put_binary(thrift, id, string_data(&bound.as.string), bound.as.string.length);
    else
        thrift_put_binary(thrift, id, &bound.as, storage_width(type_storage(bound.type)));
}

static void put_statistics(thrift_encoder *thrift, unsigned id,
                           const parquet_written_chunk *chunk) {
    thrift_put_struct(thrift, id);
    thrift_put_i64(thrift, 3, (int64_t)chunk->null_count); /* null_count */
    if (range_is_worth_writing(chunk)) {
        put_bound(thrift, 5, chunk->max, 0.0);  /* max_value */
        put_bound(thrift, 6, chunk->min, -0.0); /* min_value */
    }
    thrift_put_end(thrift);
}

static void put_column_chunk(thrift_encoder *thrift, const field *column,
                             const parquet_written_chunk *chunk, uint64_t row_count) {
    thrift_put_struct(thrift, THRIFT_NO_FIELD);
    thrift_put_i64(thrift, 2, 0); /* file_offset, which is deprecated but required */
    thrift_put_struct(thrift, 3); /* meta_data */
    thrift_put_i32(thrift, 1, physical_type(column->type)); /* type */
    thrift_put_list(thrift, 2, THRIFT_I32, 2);              /* encodings */
    thrift_put_i32(thrift, THRIFT_NO_FIELD, PARQUET_PLAIN);
    thrift_put_i32(thrift, THRIFT_NO_FIELD, PARQUET_RLE);
    thrift_put_list(thrift, 3, THRIFT_BINARY, 1); /* path_in_schema */
    thrift_put_string(thrift, THRIFT_NO_FIELD, column->name);
    thrift_put_i32(thrift, 4, PARQUET_ZSTD);                 /* codec */
    thrift_put_i64(thrift, 5, (int64_t)row_count);           /* num_values */
    thrift_put_i64(thrift, 6, (int64_t)chunk->plain_bytes);  /* total_uncompressed_size */
    thrift_put_i64(thrift, 7, (int64_t)chunk->stored_bytes); /* total_compressed_size */
    thrift_put_i64(thrift, 9, (int64_t)chunk->offset);       /* data_page_offset */
    put_statistics(thrift, 12, chunk);                       /* statistics */
    thrift_put_end(thrift);
    thrift_put_end(thrift);
}

void parquet_put_row_group(text_builder *out, const field *fields,
                           const parquet_written_chunk *chunks, uint32_t field_count,
                           uint64_t row_count) {
    thrift_encoder *thrift = &(thrift_encoder){.out = out};
    uint64_t plain_bytes = 0;
    thrift_put_struct(thrift, THRIFT_NO_FIELD);
    thrift_put_list(thrift, 1, THRIFT_STRUCT, field_count); /* columns */
    for (uint32_t i = 0; i < field_count; i++) {
        put_column_chunk(thrift, &fields[i], &chunks[i], row_count);
        plain_bytes += chunks[i].plain_bytes;
    }
    thrift_put_i64(thrift, 2, (int64_t)plain_bytes); /* total_byte_size */
    thrift_put_i64(thrift, 3, (int64_t)row_count);   /* num_rows */
    thrift_put_end(thrift);
}

/* A timestamp gets none: its converted type would claim that it is in UTC. */
static void put_converted_type(thrift_encoder *thrift, sql_type type) {
    if (type.id == TYPE_VARCHAR) thrift_put_i32(thrift, 6, PARQUET_CONVERTED_UTF8);
    if (type.id == TYPE_DATE) thrift_put_i32(thrift, 6, PARQUET_CONVERTED_DATE);
    if (type.id == TYPE_DECIMAL) {
        thrift_put_i32(thrift, 6, PARQUET_CONVERTED_DECIMAL);
        thrift_put_i32(thrift, 7, type.scale);
        thrift_put_i32(thrift, 8, type.precision);
    }
}

static void put_logical_type(thrift_encoder *thrift, sql_type type) {
    static const parquet_logical_type logical_types[TYPE_COUNT] = {
        [TYPE_VARCHAR] = PARQUET_LOGICAL_STRING,
        [TYPE_DATE] = PARQUET_LOGICAL_DATE,
        [TYPE_DECIMAL] = PARQUET_LOGICAL_DECIMAL,
        [TYPE_TIMESTAMP] = PARQUET_LOGICAL_TIMESTAMP,
    };
    if (logical_types[type.id] == PARQUET_LOGICAL_NONE) return;
    thrift_put_struct(thrift, 10); /* logicalType */
    thrift_put_struct(thrift, logical_types[type.id]);
    if (type.id == TYPE_DECIMAL) {
        thrift_put_i32(thrift, 1, type.scale);
        thrift_put_i32(thrift, 2, type.precision);
    } else if (type.id == TYPE_TIMESTAMP) {
        thrift_put_bool(thrift, 1, false); /* isAdjustedToUTC */
        thrift_put_struct(thrift, 2);      /* unit */
        thrift_put_empty_struct(thrift, PARQUET_MICROS);
        thrift_put_end(thrift);
    }
    thrift_put_end(thrift);
    thrift_put_end(thrift);
}

static void put_schema(thrift_encoder *thrift, unsigned id, const field *fields,
                       uint32_t field_count) {
    thrift_put_list(thrift, id, THRIFT_STRUCT, (size_t)field_count + 1);
    thrift_put_struct(thrift, THRIFT_NO_FIELD);
    thrift_put_string(thrift, 4, "schema");          /* name */
    thrift_put_i32(thrift, 5, (int32_t)field_count); /* num_children */
    thrift_put_end(thrift);
    for (const field *column = fields; column < fields + field_count; column++) {
        thrift_put_struct(thrift, THRIFT_NO_FIELD);
        thrift_put_i32(thrift, 1, physical_type(column->type)); /* type */
        thrift_put_i32(thrift, 3, PARQUET_OPTIONAL);            /* repetition_type */
        thrift_put_string(thrift, 4, column->name);             /* name */
        put_converted_type(thrift, column->type);
        put_logical_type(thrift, column->type);
        thrift_put_end(thrift);
    }
}

void parquet_put_footer(text_builder *out, const field *fields, uint32_t field_count,
                        const text_builder *groups, uint32_t group_count, uint64_t row_count) {
    thrift_encoder *thrift = &(thrift_encoder){.out = out};
    thrift_put_struct(thrift, THRIFT_NO_FIELD);
    thrift_put_i32(thrift, 1, 1);                           /* version */
    put_schema(thrift, 2, fields, field_count);             /* schema */
    thrift_put_i64(thrift, 3, (int64_t)row_count);          /* num_rows */
    thrift_put_list(thrift, 4, THRIFT_STRUCT, group_count); /* row_groups */
    if (group_count) text_append(out, groups->data, groups->length);
    thrift_put_string(thrift, 6, "volley version " VOLLEY_VERSION); /* created_by */
    thrift_put_list(thrift, 7, THRIFT_STRUCT, field_count);         /* column_orders */
    for (uint32_t i = 0; i < field_count; i++) {
        thrift_put_struct(thrift, THRIFT_NO_FIELD);
        thrift_put_empty_struct(thrift, PARQUET_ORDER_TYPE_DEFINED);
        thrift_put_end(thrift);
    }
    thrift_put_end(thrift);
}
