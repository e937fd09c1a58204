/* schema.h: from the schema in a footer to columns with SQL types. */
#pragma once
#include "format/parquet/file.h"
#include "format/parquet/thrift.h"

/* Reads the list of SchemaElements at `in` into the file's columns, which live in `owner`. The
 * message of an error gives the cause, and the caller adds the file. */
MUST_USE volley_status parquet_schema_read(thrift_reader *in, thrift_type type, arena *owner,
                                           parquet_file *file, volley_error *err);
