/* One JSON object per row. Numbers keep every digit; what JSON has no type for is a string. */
#include "cli/printer.h"
#include "vector/nested.h"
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

static volley_status put_nested(printer *self, const value *nested, volley_error *err);

static volley_status put_as_text(printer *self, const value *item, volley_error *err) {
    text_builder text = {.owner = &self->scratch};
    value_print(&text, item);
    const char *bytes = NEED(text_finish(&text));
    put_string(self->out, bytes, text.length);
    return VOLLEY_OK;
}

static volley_status put_item(printer *self, const nested_items *items, size_t index, sql_type type,
                              volley_error *err) {
    value item = nested_value(items, index, type);
    if (!item.is_null && type_is_nested(type)) return put_nested(self, &item, err);
    if (!item.is_null && type.id == TYPE_BLOB) return put_as_text(self, &item, err);
    vector column = vector_flat(type, &item.as, &(uint64_t){!item.is_null});
    put_cell(self->out, &column, 0);
    return VOLLEY_OK;
}

static volley_status put_entry(printer *self, const nested_items *entries, size_t index,
                               sql_type map, volley_error *err) {
    value entry = nested_value(entries, index, type_element(map));
    nested_items pair = nested_open(&entry.as.string);
    value key = nested_value(&pair, 0, map.members[0].type);
    TRY(put_as_text(self, &key, err));
    output_byte(self->out, ':');
    return put_item(self, &pair, 1, map.members[1].type, err);
}

/* Lists and tuples are arrays. Structs and maps are objects, whose keys are text. */
static volley_status put_nested(printer *self, const value *nested, volley_error *err) {
    sql_type type = nested->type;
    nested_items items = nested_open(&nested->as.string);
    bool is_array = type.id == TYPE_LIST || type_is_tuple(type);
    output_byte(self->out, is_array ? '[' : '{');
    for (size_t i = 0; i < items.count; i++) {
        if (i) output_byte(self->out, ',');
        if (type.id == TYPE_MAP) {
            TRY(put_entry(self, &items, i, type, err));
            continue;
        }
        const field *member = &type.members[type.id == TYPE_LIST ? 0 : i];
        if (!is_array) {
            put_string(self->out, member->name, strlen(member->name));
            output_byte(self->out, ':');
        }
        TRY(put_item(self, &items, i, member->type, err));
    }
    output_byte(self->out, is_array ? ']' : '}');
    return VOLLEY_OK;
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
    TRY(printer_prepare(self, rows, true, &columns, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            output_byte(self->out, i ? ',' : '{');
            put_string(self->out, keys[i], strlen(keys[i]));
            output_byte(self->out, ':');
            if (type_is_nested(columns[i].type) && validity_get(columns[i].validity, row)) {
                value nested = vector_get(&columns[i], row);
                TRY(put_nested(self, &nested, err));
            } else {
                put_cell(self->out, &columns[i], row);
            }
        }
        output_text(self->out, "}\n");
    }
    return VOLLEY_OK;
}

const printer_format printer_jsonl = {.name = "jsonl", .begin = choose_keys, .rows = put_rows};
