/* One JSON object per row. */
#include "cli/printer.h"
#include "format/json/writer.h"
#include <stdlib.h>

typedef struct jsonl_state {
    text_builder *labels; /* What goes before each column's value. */
    json_parser *parser;
} jsonl_state;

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
    jsonl_state *state = self->state = NEW(&self->memory, jsonl_state);
    state->labels = ALLOC(&self->memory, text_builder, count);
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
        text_builder *label = &state->labels[sorted[i] - self->result->fields];
        *label = (text_builder){.owner = &self->memory};
        text_put(label, label == state->labels ? "{" : ",");
        json_write_string(label, key.name, strlen(key.name));
        text_put(label, ":");
        NEED(text_finish(label));
    }
    return json_parser_new(&self->memory, &state->parser, err);
}

static volley_status put_rows(printer *self, const batch *rows, volley_error *err) {
    const jsonl_state *state = self->state;
    const vector *columns;
    TRY(printer_prepare(self, rows, true, &columns, err));
    text_builder line = {.owner = &self->scratch};
    for (uint32_t row = 0; row < rows->row_count; row++) {
        line.length = 0;
        for (uint32_t i = 0; i < rows->column_count; i++) {
            text_append(&line, state->labels[i].data, state->labels[i].length);
            value item = vector_get(&columns[i], row);
            TRY(json_write_value(&line, &item, state->parser, err));
        }
        text_put(&line, "}\n");
        const char *bytes = NEED(text_finish(&line));
        output_write(self->out, bytes, line.length);
    }
    return VOLLEY_OK;
}

const printer_format printer_jsonl = {.name = "jsonl", .begin = choose_keys, .rows = put_rows};
