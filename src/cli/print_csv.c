/* RFC 4180 with a header, and lines that end in LF. NULL is an empty field, and '' is "". */
#include "cli/printer.h"

static bool needs_quotes(const char *bytes, size_t length) {
    uint8_t found = length == 0;
    for (size_t i = 0; i < length; i++)
        found |= (bytes[i] == ',') | (bytes[i] == '"') | (bytes[i] == '\n') | (bytes[i] == '\r');
    return found;
}

static void put_string(output *out, const char *bytes, size_t length) {
    if (!needs_quotes(bytes, length)) {
        output_write(out, bytes, length);
        return;
    }
    const char *end = bytes + length;
    output_byte(out, '"');
    for (const char *quote; (quote = memchr(bytes, '"', (size_t)(end - bytes)));
         bytes = quote + 1) {
        output_write(out, bytes, (size_t)(quote - bytes));
        output_text(out, "\"\"");
    }
    output_write(out, bytes, (size_t)(end - bytes));
    output_byte(out, '"');
}

static void put_cell(output *out, const vector *column, size_t row) {
    if (!validity_get(column->validity, row)) return;
    if (column->storage == STORAGE_STRING) {
        const string_view *string = (const string_view *)column->values + row;
        put_string(out, string_data(string), string->length);
    } else {
        char *room = output_reserve(out, VALUE_TEXT_BYTES_MAX);
        out->length += printer_format_cell(room, column, row);
    }
}

static volley_status put_header(printer *self, UNUSED volley_error *err) {
    for (uint32_t i = 0; i < self->result->field_count; i++) {
        const char *name = self->result->fields[i].name;
        put_string(self->out, name, strlen(name));
        output_byte(self->out, i + 1 < self->result->field_count ? ',' : '\n');
    }
    return VOLLEY_OK;
}

static volley_status put_rows(printer *self, const batch *rows, volley_error *err) {
    const vector *columns;
    TRY(printer_prepare(self, rows, false, &columns, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            put_cell(self->out, &columns[i], row);
            output_byte(self->out, i + 1 < rows->column_count ? ',' : '\n');
        }
    }
    return VOLLEY_OK;
}

const printer_format printer_csv = {.name = "csv", .begin = put_header, .rows = put_rows};
