/* UNPIVOT: each row makes lists of its entries' names and values, which are then unnested. */
#include "sql/binder/select.h"

typedef struct unpivoting {
    binder *b;
    scope *source;
    uint32_t width;   /* The values of one entry. */
    expr_list names;  /* By entry. */
    expr_list values; /* The entries one after another. */
    id_map column_names;
    id_map consumed; /* The columns that they read. */
} unpivoting;

/* A value reads one column, and has its name. A string is the name of a column here. */
static volley_status add_value(unpivoting *self, const ast_expr *node, text_builder *name,
                               volley_error *err) {
    binder *b = self->b;
    ast_expr syntax = *node;
    if (syntax.kind == AST_STRING) syntax.kind = AST_COLUMN;
    column_use_list *uses = NEW(b->owner, column_use_list);
    const expr *computed;
    self->source->clause = (clause){.name = "UNPIVOT", .uses = uses};
    TRY(bind_expr(b, self->source, &syntax, &computed, err));
    bool reads_one = uses->count > 0;
    LIST_EACH (use, *uses) reads_one &= use->column == uses->items[0].column;
    if (!reads_one)
        return sql_error(err, node->position, VOLLEY_INVALID,
                         "a value of UNPIVOT must read exactly one column");
    const expr *column = uses->items[0].column;
    text_printf(name, "%s%s", name->length ? "_" : "",
                (const char *)id_map_get(&self->column_names, column->column.id));
    LIST_PUSH(b->owner, &self->values, computed);
    return id_map_put(b->owner, &self->consumed, column->column.id, column, err);
}

static volley_status add_entry(unpivoting *self, const ast_select_item *entry, volley_error *err) {
    const ast_expr *node = entry->value;
    ast_expr_list members = node->kind == AST_ROW ? node->args : (ast_expr_list){&node, 1};
    if (members.count != self->width)
        return sql_error(err, node->position, VOLLEY_INVALID,
                         "UNPIVOT has %u columns for its values, but this entry has %u",
                         self->width, members.count);
    text_builder name = {.owner = self->b->owner};
    LIST_EACH (member, members) TRY(add_value(self, *member, &name, err));
    LIST_PUSH(self->b->owner, &self->names,
              NEED(bind_text(self->b, entry->alias ?: NEED(text_finish(&name)))));
    return VOLLEY_OK;
}

static volley_status add_entries(unpivoting *self, ast_select_item_list written,
                                 volley_error *err) {
    ast_select_item_list entries = {0};
    LIST_EACH (source, written) {
        ast_select_item item = *source;
        ast_expr chosen = {
            .kind = AST_COLUMNS, .position = item.value->position, .selector = item.value};
        if (item.value->kind == AST_STAR) item.value = &chosen;
        TRY(select_expand_columns(self->b, self->source, item, &entries, err));
    }
    LIST_EACH (entry, entries) TRY(add_entry(self, entry, err));
    for (uint32_t i = 0; i < self->width; i++)
        TRY(bind_unify(self->b, self->values.items + i, self->names.count, self->width, "UNPIVOT",
                       err));
    return VOLLEY_OK;
}

/* Adds the list of `count` items, `stride` apart, and the column of its elements. */
static volley_status add_list(binder *b, plan_node *unnest, const char *name, const expr **first,
                              uint32_t count, uint32_t stride, volley_error *err) {
    const expr **items = ALLOC(b->owner, const expr *, count), *list;
    for (size_t i = 0; i < count; i++) items[i] = first[i * stride];
    TRY(expr_bind_call(b->owner, "list_value", items, count, &list, err));
    const expr *element = NEED(plan_new_column(b->context, name, type_element(list->type)));
    LIST_PUSH(b->owner, &unnest->unnest.lists, list);
    LIST_PUSH(b->owner, &unnest->unnest.elements, element);
    LIST_PUSH(b->owner, &unnest->columns, element);
    return VOLLEY_OK;
}

static volley_status push_entries(unpivoting *self, const ast_pivot *syntax, plan_node **top,
                                  volley_error *err) {
    binder *b = self->b;
    TRY(bind_push_passing(b, PLAN_UNNEST, top, err));
    plan_node *unnest = *top;
    uint32_t count = self->names.count;
    TRY(add_list(b, unnest, syntax->name, self->names.items, count, 1, err));
    for (uint32_t i = 0; i < self->width; i++)
        TRY(add_list(b, unnest, syntax->value_names.items[i], self->values.items + i, count,
                     self->width, err));

    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    LIST_EACH (column, self->source->columns)
        if (column->unqualified && !column->is_synonym &&
            !id_map_get(&self->consumed, column->unqualified->column.id))
            TRY(bind_project(b, *top, column->name, column->unqualified, err));
    LIST_EACH (element, unnest->unnest.elements)
        TRY(bind_project(b, *top, (*element)->column.name, *element, err));
    return VOLLEY_OK;
}

volley_status bind_unpivot(binder *b, scope *outer, const ast_table *item, plan_node **out,
                           volley_error *err) {
    const ast_pivot *syntax = item->pivot;
    unpivoting self = {b, NEW(b->owner, scope), syntax->value_names.count};
    self.source->outer = outer;
    TRY(bind_from(b, self.source, item->first, out, err));
    LIST_EACH (column, self.source->columns) {
        if (column->is_synonym) continue;
        const expr *own[] = {column->column, column->unqualified ?: column->column};
        for (size_t i = 0; i < COUNT_OF(own); i++)
            TRY(id_map_put(b->owner, &self.column_names, own[i]->column.id, column->name, err));
    }
    TRY(add_entries(&self, syntax->items, err));
    TRY(push_entries(&self, syntax, out, err));
    if (syntax->keeps_nulls) return VOLLEY_OK;
    TRY(bind_push_passing(b, PLAN_FILTER, out, err));
    expr_list columns = (*out)->columns;
    for (uint32_t i = columns.count - self.width; i < columns.count; i++)
        LIST_PUSH(b->owner, &(*out)->filter.conditions,
                  NEED(expr_not(b->owner, NEED(expr_is_null(b->owner, columns.items[i])))));
    return VOLLEY_OK;
}
