#include "cli/printer.h"

#include <unistd.h>

static void printer_cleanup(printer *self) {
    arena_cleanup(&self->memory);
    arena_cleanup(&self->scratch);
}

const printer_format *printer_find(const char *name) {
    const printer_format *formats[] = {&printer_table, &printer_csv, &printer_jsonl,
                                       &printer_arrow};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i]->name) == 0) return formats[i];
    return NULL;
}

static volley_status views_to_text(vector *column, size_t count, arena *scratch,
                                   volley_error *err) {
    string_view *strings = NEW_ARRAY(scratch, string_view, count);
    for (size_t row = 0; row < count; row++) {
        value item = vector_get(column, row);
        text_builder text = {.owner = scratch};
        value_print(&text, &item);
        const char *bytes = NEED(text_finish(&text));
        if (text.length > STRING_LENGTH_MAX)
            return error_set(err, VOLLEY_LIMIT_EXCEEDED, "the text of a %s is longer than 2 GiB",
                             type_name(item.type).text);
        strings[row] = string_make(bytes, text.length);
    }
    *column = vector_flat(type_of(TYPE_VARCHAR), strings, column->validity);
    return VOLLEY_OK;
}

volley_status printer_prepare(printer *self, const batch *rows, bool keeps_nested,
                              const vector **out, volley_error *err) {
    vector *columns = ALLOC(&self->scratch, vector, rows->column_count);
    for (uint32_t i = 0; i < rows->column_count; i++) {
        TRY(vector_normalize(&rows->columns[i], rows->row_count, &self->scratch, &columns[i], err));
        if (columns[i].type.id == TYPE_BLOB || (type_is_nested(columns[i].type) && !keeps_nested))
            TRY(views_to_text(&columns[i], rows->row_count, &self->scratch, err));
    }
    *out = columns;
    return VOLLEY_OK;
}

volley_status printer_run(const printer_format *format, engine_statement *statement, output *out,
                          volley_error *err) {
    SCOPED(printer) self = {.out = out, .result = engine_statement_result(statement)};
    if (self.result->field_count == 0) return VOLLEY_OK;
    bool is_watched = isatty(STDOUT_FILENO);
    const batch *rows;
    TRY(engine_statement_next(statement, &rows, err));
    TRY(format->begin(&self, err));
    for (bool is_first = true; rows; is_first = false) {
        if (format->rows(&self, rows, err)) {
            if (is_first) out->length = 0; /* Takes back the header. */
            return err->status;
        }
        TRY(is_watched ? output_flush(out, err) : output_check(out, err));
        arena_reset(&self.scratch);
        TRY(engine_statement_next(statement, &rows, err));
    }
    if (format->end) TRY(format->end(&self, err));
    return output_flush(out, err);
}
