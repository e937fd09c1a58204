/* sample.c: tries predicates on the first rows of a table. That costs one page per column, where
 * rows from all over the table would cost a page each. */
#include "expr/evaluator.h"
#include "optimizer/cost/estimate.h"
#include "vector/selection.h"

typedef struct sampler {
    arena *memory;
    const plan_node *scan;
    column_map seen;
    expr_list layout;
    index_list fields;
} sampler;

static volley_status add_column(void *context, const expr *column, volley_error *err) {
    sampler *self = context;
    if (opt_lookup(&self->seen, column)) return VOLLEY_OK;
    LIST_PUSH(self->memory, &self->layout, column);
    LIST_PUSH(self->memory, &self->fields,
              self->scan->scan.fields.items[opt_position(self->scan->scan.reads, column)]);
    return id_map_put(self->memory, &self->seen, column->column.id, column, err);
}

static volley_status read_first_rows(const sampler *self, batch *out, volley_error *err) {
    const table *source = self->scan->scan.source;
    table_scan_request request = {
        .fields = self->fields.items, .field_count = self->fields.count, .worker_count = 1};
    table_scan *scan;
    table_reader *reader;
    table_morsel morsel;
    TRY(source->ops->open_scan(source, &request, self->memory, &scan, err));
    TRY(source->ops->open_reader(scan, self->memory, &reader, err));
    TRY(source->ops->claim(reader, &morsel, err));
    uint32_t count = (uint32_t)MIN(morsel.row_count,
                                   table_window_rows(source, request.fields, request.field_count));
    vector *columns = NEW_ARRAY(self->memory, vector, self->fields.count);
    for (uint32_t i = 0; count && i < self->fields.count; i++)
        TRY(source->ops->read(reader, i, (table_rows){.count = count, .selected_count = count},
                              self->memory, &columns[i], err));
    *out = (batch){.row_count = count, .column_count = self->fields.count, .columns = columns};
    return VOLLEY_OK;
}

volley_status opt_sample(opt_context *ctx, const plan_node *scan, expr_list conditions,
                         double *selectivity, volley_error *err) {
    SCOPED(arena) memory = arena_init(ctx->scratch->budget);
    sampler self = {.memory = &memory, .scan = scan};
    LIST_EACH (condition, conditions)
        TRY(plan_expr_each_column(*condition, add_column, &self, err));
    batch rows;
    TRY(read_first_rows(&self, &rows, err));
    if (!rows.row_count) return VOLLEY_OK;
    evaluator *predicates;
    size_t passed;
    uint32_t *selection = ALLOC(&memory, uint32_t, rows.row_count + SELECTION_SLACK);
    TRY(evaluator_create(&memory, conditions, self.layout, &predicates, err));
    TRY(evaluator_select(predicates, &rows, &memory, selection, &passed, err));
    *selectivity = (passed ? (double)passed : 0.5) / rows.row_count;
    return VOLLEY_OK;
}
