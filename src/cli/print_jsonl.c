/* One JSON object per row. Numbers keep every digit; what JSON has no type for is a string. */
#include "cli/printer.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void put_escape(output *out, uint8_t byte) {
    switch (byte) {
    case '"': output_text(out, "\\\""); break;
    case '\\': output_text(out, "\\\\"); break;
    case '\n': output_text(out, "\\n"); break;
    case '\r': output_text(out, "\\r"); break;
    case '\t': output_text(out, "\\t"); break;
    default: {
        char code[sizeof "\\u0000"];
        snprintf(code, sizeof code, "\\u%04x", byte);
        output_text(out, code);
    }
    }
}

static void put_string(output *out, const char *bytes, size_t length) {
    output_byte(out, '"');
    size_t start = 0;
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = (uint8_t)bytes[at];
        if (LIKELY(byte >= ' ' && byte != '"' && byte != '\\')) continue;
        output_write(out, bytes + start, at - start);
        put_escape(out, byte);
        start = at + 1;
    }
    output_write(out, bytes + start, length - start);
    output_byte(out, '"');
}

/* The spellings that number parsers accept, or NULL for a finite number. */
static const char *special_float(const vector *column, size_t row) {
    double number = column->storage == STORAGE_F32 ? ((const float *)column->values)[row]
                                                   : ((const double *)column->values)[row];
    if (isfinite(number)) return NULL;
    return isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
}

static void put_scalar(output *out, const vector *column, size_t row) {
    const char *special = type_is_float(column->type) ? special_float(column, row) : NULL;
    if (special) {
        output_text(out, special);
        return;
    }
    char text[VALUE_TEXT_BYTES_MAX];
    size_t length = printer_format_cell(text, column, row);
    if (!type_is_numeric(column->type) && column->type.id != TYPE_BOOLEAN) {
        put_string(out, text, length);
        return;
    }
    size_t sign = text[0] == '-';
    if (sign) output_byte(out, '-');
    if (text[sign] == '.') output_byte(out, '0'); /* A DECIMAL(2,2) has no whole digit. */
    output_write(out, text + sign, length - sign);
}

static void put_cell(output *out, const vector *column, size_t row) {
    if (!validity_get(column->validity, row)) {
        output_text(out, "null");
    } else if (column->storage == STORAGE_STRING) {
        const string_view *string = (const string_view *)column->values + row;
        put_string(out, string_data(string), string->length);
    } else {
        put_scalar(out, column, row);
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const field *const *)a)->name, (*(const field *const *)b)->name);
}

static int compare_names_then_places(const void *a, const void *b) {
    int order = compare_names(a, b);
    return order ? order : COMPARE(*(const field *const *)a, *(const field *const *)b);
}

/* Parsers keep one value per key, so a repeated name gets the first free suffix: a, a_1, a_2. */
static volley_status choose_keys(printer *self, volley_error *err) {
    size_t count = self->result->field_count;
    const char **keys = ALLOC(&self->memory, const char *, count);
    const field **sorted = ALLOC(&self->scratch, const field *, count);
    for (size_t i = 0; i < count; i++) sorted[i] = &self->result->fields[i];
    qsort(sorted, count, sizeof(field *), compare_names_then_places);
    for (size_t i = 0, suffix = 0; i < count; i++) {
        field key = *sorted[i];
        const field *wanted = &key;
        if (i == 0 || compare_names(&sorted[i - 1], &sorted[i]) != 0) {
            suffix = 0;
        } else {
            do key.name = NEED(arena_printf(&self->memory, "%s_%zu", sorted[i]->name, ++suffix));
            while (bsearch(&wanted, sorted, count, sizeof(field *), compare_names));
        }
        keys[sorted[i] - self->result->fields] = key.name;
    }
    self->state = keys;
    return VOLLEY_OK;
}

static volley_status put_rows(printer *self, const batch *rows, volley_error *err) {
    const char **keys = self->state;
    const vector *columns;
    TRY(printer_prepare(self, rows, &columns, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            output_byte(self->out, i ? ',' : '{');
            put_string(self->out, keys[i], strlen(keys[i]));
            output_byte(self->out, ':');
            put_cell(self->out, &columns[i], row);
        }
        output_text(self->out, "}\n");
    }
    return VOLLEY_OK;
}

const printer_format printer_jsonl = {.name = "jsonl", .begin = choose_keys, .rows = put_rows};
