/* printer.h: the output formats. A printer lives for one result, on one thread, and borrows the
 * result and the output. */
#pragma once
#include "cli/output.h"
#include "engine/engine.h"
#include "vector/value_text.h"

typedef struct printer {
    output *out;
    const engine_result *result;
    arena memory;  /* Lasts for the result. */
    arena scratch; /* Is reset after each batch. */
    void *state;   /* The format's own. */
} printer;

typedef struct printer_format {
    const char *name;
    volley_status (*begin)(printer *self, volley_error *err);
    volley_status (*rows)(printer *self, const batch *rows, volley_error *err);
    volley_status (*end)(printer *self, volley_error *err); /* Optional. */
} printer_format;

extern const printer_format printer_table, printer_csv, printer_jsonl, printer_arrow;

/* NULL if there is no such format. */
const printer_format *printer_find(const char *name);
/* Runs the statement to its end and prints its result, if it has one. Prints nothing if it fails
 * before its first row. */
MUST_USE volley_status printer_run(const printer_format *format, engine_statement *statement,
                                   output *out, volley_error *err);

/* The batch's columns as text formats take them: flat, at full width, and with each BLOB, and
 * unless it is kept each nested value, turned into its text. They are in the printer's scratch
 * arena. */
MUST_USE volley_status printer_prepare(printer *self, const batch *rows, bool keeps_nested,
                                       const vector **out, volley_error *err);
/* For such a column that is not stored as strings, and a row that is not NULL. */
static inline size_t printer_format_cell(char out[VALUE_TEXT_BYTES_MAX], const vector *column,
                                         size_t row) {
    const char *values = column->values;
    return value_format(out, column->type, values + row * storage_width(column->storage));
}
