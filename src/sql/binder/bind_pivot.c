/* PIVOT. One grouping computes the aggregates for each group and each value of the keys. Joins with
 * the lists of values tell each such cell its place. A second grouping collects the cells of a
 * group, which are then spread over the new columns. */
#include "expr/nested/spread.h"
#include "plan/fields.h"
#include "sql/binder/select.h"
#include "table/sources.h"

#include <stdlib.h>

enum { PIVOT_COLUMNS_MAX = 100000 };

/* A value of a key, which gets columns of its own. */
typedef struct heading {
    const char *name;
    expr_list constants; /* More than one if the key is a row. */
    expr_list tests;     /* The comparisons with those. */
} heading;
typedef LIST(heading) heading_list;

typedef struct pivot_key {
    expr_list columns; /* Of the first grouping. */
    heading_list values;
} pivot_key;

typedef struct pivoting {
    binder *b;
    const ast_pivot *syntax;
    scope *source;
    plan_node *rows; /* Of the source. */
    bool is_correlated;
    plan_node *cells;     /* The first grouping. Its keys are the pivot's, then the groups. */
    uint32_t group_count; /* The last keys. */
    LIST(pivot_key) keys;
    name_list headings; /* Of each combination of the values. The last key varies fastest. */
    ast_select_item_list items;
    expr_list results; /* For each item, over the columns of the calls. */
} pivoting;

static volley_status check_column_count(size_t count, volley_error *err) {
    if (count <= PIVOT_COLUMNS_MAX) return VOLLEY_OK;
    return error_set(err, VOLLEY_LIMIT_EXCEEDED, "PIVOT would make more than %d columns",
                     PIVOT_COLUMNS_MAX);
}

static volley_status add_key(pivoting *self, const expr *key, const char *name, volley_error *err) {
    LIST_PUSH(self->b->owner, &self->cells->aggregate.keys, key);
    return bind_add_column(self->b, self->cells, name, key->type, err);
}

static volley_status join_names(binder *b, const char **name, const char *more, volley_error *err) {
    *name = *name ? NEED(arena_printf(b->owner, "%s_%s", *name, more)) : more;
    return VOLLEY_OK;
}

static volley_status add_value(binder *b, heading *out, const expr *key, const expr *constant,
                               volley_error *err) {
    value text;
    const expr *test;
    TRY(bind_evaluate(b, constant, type_of(TYPE_VARCHAR), &text, err));
    TRY(join_names(b, &out->name, text.is_null ? "NULL" : NEED(bind_text_of(b, &text)), err));
    TRY(bind_make_comparison(b, COMPARE_NOT_DISTINCT, key, constant, &test, err));
    LIST_PUSH(b->owner, &out->tests, test);
    LIST_PUSH(b->owner, &out->constants, constant);
    return VOLLEY_OK;
}

static ast_expr_list members_of(const ast_expr *const *node) {
    return (*node)->kind == AST_ROW ? (*node)->args : (ast_expr_list){(const ast_expr **)node, 1};
}

/* A bare name in the list stands for its own text. */
static volley_status bind_listed(pivoting *self, const ast_select_item *item, expr_list keys,
                                 heading *out, volley_error *err) {
    binder *b = self->b;
    ast_expr_list members = members_of(&item->value);
    if (members.count != keys.count)
        return error_set(err, VOLLEY_INVALID, "PIVOT has %u values for %u keys", members.count,
                         keys.count);
    for (uint32_t i = 0; i < members.count; i++) {
        ast_expr syntax = *members.items[i];
        if (syntax.kind == AST_COLUMN && !syntax.qualifier &&
            !bind_is_macro_parameter(self->source, &syntax))
            syntax.kind = AST_STRING;
        const expr *constant;
        TRY(bind_constant(b, self->source->outer, &syntax, "the values of PIVOT", &constant, err));
        TRY(add_value(b, out, keys.items[i], constant, err));
    }
    if (item->alias) out->name = item->alias;
    return VOLLEY_OK;
}

static volley_status list_written(pivoting *self, ast_select_item_list values, expr_list keys,
                                  heading_list *out, volley_error *err) {
    binder *b = self->b;
    expr_map seen = {.owner = b->owner};
    LIST_EACH (item, values) {
        heading next = {0};
        TRY_AT(item->value->position, bind_listed(self, item, keys, &next, err));
        const expr *test = NEED(expr_make(b->owner, EXPR_AND, next.tests.items, next.tests.count));
        expr_map_entry *entry = NEED(expr_map_enter(&seen, test));
        if (entry->item)
            return sql_error(err, item->value->position, VOLLEY_INVALID,
                             "PIVOT lists one value twice");
        entry->item = &seen;
        LIST_PUSH(b->owner, out, next);
    }
    return VOLLEY_OK;
}

/* Runs a plan of one column now, and makes a heading of each different value. */
static volley_status list_queried(pivoting *self, plan_node *query, const expr *key,
                                  heading_list *out, volley_error *err) {
    binder *b = self->b;
    value_list values = {0};
    TRY(bind_push_passing(b, PLAN_LIMIT, &query, err));
    query->limit.count = PIVOT_COLUMNS_MAX + 1;
    TRY(bind_compute_column(b, query, &values, err));
    TRY(check_column_count(values.count, err));
    expr_map seen = {.owner = b->owner};
    LIST_EACH (item, values) {
        const expr *constant = NEED(expr_constant(b->owner, *item));
        expr_map_entry *entry = NEED(expr_map_enter(&seen, constant));
        if (entry->item) continue;
        entry->item = &seen;
        heading next = {0};
        TRY(add_value(b, &next, key, constant, err));
        LIST_PUSH(b->owner, out, next);
    }
    return VOLLEY_OK;
}

static volley_status refuse_correlation(volley_error *err) {
    error_format(err, VOLLEY_INVALID, "the values of PIVOT cannot depend on an outer query");
    error_hint(err, "List them with IN.");
    return VOLLEY_INVALID;
}

static volley_status list_from_query(pivoting *self, const ast_query *query, const expr *key,
                                     heading_list *out, volley_error *err) {
    binder *b = self->b;
    scope *outer = self->source->outer;
    size_t outer_reads = bind_outer_reads(b, outer);
    plan_node *values;
    TRY(bind_query(b, outer, query, &values, err));
    if (bind_outer_reads(b, outer) != outer_reads) return refuse_correlation(err);
    if (values->columns.count != 1)
        return error_set(err, VOLLEY_INVALID, "the query for the values of PIVOT has %u columns",
                         values->columns.count);
    return list_queried(self, values, key, out, err);
}

static int compare_headings(const void *a, const void *other) {
    return strcmp(((const heading *)a)->name, ((const heading *)other)->name);
}

/* The values in the source but NULL, in the order of their text. */
static volley_status list_from_source(pivoting *self, const expr *computed, const expr *key,
                                      heading_list *out, volley_error *err) {
    binder *b = self->b;
    plan_node *values = self->rows;
    TRY(bind_attach(b, self->source->select->before_grouping, &values, err));
    TRY(bind_push_node(b, PLAN_PROJECT, &values, err));
    TRY(bind_project(b, values, "value", computed, err));
    TRY(bind_push_grouping(b, 1, &values, err));
    TRY(bind_push_passing(b, PLAN_FILTER, &values, err));
    const expr *is_null = NEED(expr_is_null(b->owner, values->columns.items[0]));
    LIST_PUSH(b->owner, &values->filter.conditions, NEED(expr_not(b->owner, is_null)));
    TRY(list_queried(self, values, key, out, err));
    if (out->count) qsort(out->items, out->count, sizeof *out->items, compare_headings);
    return VOLLEY_OK;
}

/* Combines each heading so far with each of `more`. */
static volley_status multiply(pivoting *self, heading_list more, volley_error *err) {
    binder *b = self->b;
    TRY(check_column_count((size_t)self->headings.count * more.count, err));
    name_list product = {0};
    LIST_EACH (first, self->headings) {
        LIST_EACH (second, more) {
            const char *both = *first;
            TRY(join_names(b, &both, second->name, err));
            TRY(bind_count_repeat(b, 1, err));
            LIST_PUSH(b->owner, &product, both);
        }
    }
    self->headings = product;
    return VOLLEY_OK;
}

static volley_status bind_key(pivoting *self, const ast_pivot_key *key, volley_error *err) {
    binder *b = self->b;
    uint32_t first = self->cells->columns.count;
    size_t outer_reads = bind_outer_reads(b, self->source->outer);
    ast_expr_list members = key->values.count ? members_of(&key->value)
                                              : (ast_expr_list){(const ast_expr **)&key->value, 1};
    const expr *computed = NULL;
    LIST_EACH (member, members) {
        TRY(bind_expr(b, self->source, *member, &computed, err));
        TRY(add_key(self, computed, NEED(select_print(b, *member)), err));
    }
    self->is_correlated |= bind_outer_reads(b, self->source->outer) != outer_reads;
    expr_list columns = {self->cells->columns.items + first, members.count};
    heading_list values = {0};
    if (key->values.count)
        TRY(list_written(self, key->values, columns, &values, err));
    else if (key->query)
        TRY(list_from_query(self, key->query, *columns.items, &values, err));
    else if (self->is_correlated)
        return refuse_correlation(err);
    else
        TRY(list_from_source(self, computed, *columns.items, &values, err));
    LIST_PUSH(b->owner, &self->keys, (pivot_key){columns, values});
    return multiply(self, values, err);
}

static volley_status bind_items(pivoting *self, volley_error *err) {
    static const ast_expr count_rows = {.kind = AST_CALL, .depth = 1, .text = "count"};
    binder *b = self->b;
    column_use_list uses = {0};
    LIST_EACH (item, self->syntax->items)
        TRY(select_expand_columns(b, self->source, *item, &self->items, err));
    if (!self->items.count && self->syntax->keys.count)
        LIST_PUSH(b->owner, &self->items, (ast_select_item){&count_rows});
    LIST_EACH (item, self->items) {
        const expr *result;
        size_t call_uses = self->source->select->call_use_count;
        self->source->clause = (clause){.name = "PIVOT", .uses = &uses, .is_after_grouping = true};
        volley_status status = bind_expr(b, self->source, item->value, &result, err);
        self->source->clause.uses = NULL;
        TRY(status);
        if (uses.count || self->source->select->call_use_count == call_uses)
            return sql_error(err, item->value->position, VOLLEY_INVALID,
                             "PIVOT needs an aggregate here, with no column outside it");
        LIST_PUSH(b->owner, &self->results, result);
    }
    self->cells->aggregate.calls = self->source->select->calls;
    return VOLLEY_OK;
}

typedef struct column_set {
    arena *owner;
    id_map members;
} column_set;

static volley_status add_to_set(void *context, const expr *column, volley_error *err) {
    column_set *set = context;
    return id_map_put(set->owner, &set->members, column->column.id, column, err);
}

static volley_status add_group(pivoting *self, const expr *key, const char *name,
                               volley_error *err) {
    self->group_count++;
    return add_key(self, key, name, err);
}

/* Without GROUP BY, they are the columns that neither the keys nor the aggregates read. */
static volley_status bind_groups(pivoting *self, volley_error *err) {
    binder *b = self->b;
    LIST_EACH (group, self->syntax->groups) {
        const expr *key;
        const char *name;
        TRY(bind_expr(b, self->source, *group, &key, err));
        TRY(select_name_item(b, self->source, *group, &name, err));
        TRY(add_group(self, key, name, err));
    }
    if (self->group_count || !self->syntax->keys.count) return VOLLEY_OK;
    column_set read = {b->owner};
    TRY(plan_each_column(self->cells, add_to_set, &read, err));
    LIST_EACH (column, self->source->columns)
        if (column->unqualified && !column->is_synonym &&
            !id_map_get(&read.members, column->unqualified->column.id))
            TRY(add_group(self, column->unqualified, column->name, err));
    return VOLLEY_OK;
}

/* A row per value: its number, and its members in the types in which they are compared. Sets
 * `compared` to the key's columns in those types. */
static volley_status scan_values(binder *b, const pivot_key *key, const expr **compared,
                                 plan_node **out, volley_error *err) {
    uint32_t count = key->values.count, width = key->columns.count + 1;
    field *fields = ALLOC(b->owner, field, width);
    value *cells = ALLOC(b->owner, value, (size_t)count * width);
    const expr **operands = ALLOC(b->owner, const expr *, count + 1);
    fields[0] = (field){"place", type_of(TYPE_BIGINT)};
    for (size_t row = 0; row < count; row++)
        cells[row * width] = value_from_integer(fields[0].type, row);
    for (uint32_t i = 1; i < width; i++) {
        operands[0] = key->columns.items[i - 1];
        for (uint32_t row = 0; row < count; row++)
            operands[row + 1] = key->values.items[row].constants.items[i - 1];
        TRY(expr_unify_operands(b->owner, operands, count + 1, false, err));
        compared[i - 1] = operands[0];
        fields[i] = (field){"value", operands[0]->type};
        for (size_t row = 0; row < count; row++)
            TRY(bind_evaluate(b, operands[row + 1], fields[i].type, &cells[row * width + i], err));
    }
    const table *source;
    TRY(table_open_values(b->owner, "values of PIVOT", fields, width, cells, count, &source, err));
    return bind_scan(b, source, out, err);
}

/* Sets *place to the index of each cell's heading. It is NULL for a value that is not listed. */
static volley_status push_places(pivoting *self, plan_node **top, const expr **place,
                                 volley_error *err) {
    binder *b = self->b;
    *place = NEED(bind_bigint(b, 0));
    LIST_EACH (key, self->keys) {
        const expr **compared = ALLOC(b->owner, const expr *, key->columns.count);
        plan_node *values;
        TRY(scan_values(b, key, compared, &values, err));
        TRY(bind_push_join(b, JOIN_LEFT, values, top, err));
        for (uint32_t i = 0; i < key->columns.count; i++)
            LIST_PUSH(b->owner, &(*top)->join.conditions,
                      NEED(expr_compare(b->owner, COMPARE_NOT_DISTINCT, compared[i],
                                        values->columns.items[i + 1])));
        TRY(bind_apply(b, "*", *place, bind_bigint(b, key->values.count), place, err));
        TRY(bind_apply(b, "+", *place, values->columns.items[0], place, err));
    }
    return VOLLEY_OK;
}

/* Gives the groups, and then for each call a list with its result for each heading. */
static volley_status push_spread(pivoting *self, const expr *const *groups, const expr *place,
                                 plan_node **top, volley_error *err) {
    binder *b = self->b;
    TRY(bind_push_node(b, PLAN_AGGREGATE, top, err));
    plan_node *grouping = *top;
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    for (uint32_t i = 0; i < self->group_count; i++) {
        LIST_PUSH(b->owner, &grouping->aggregate.keys, groups[i]);
        LIST_PUSH(b->owner, &grouping->columns, groups[i]);
        TRY(bind_project(b, *top, groups[i]->column.name, groups[i], err));
    }
    LIST_EACH (cell, self->source->select->call_columns) {
        const expr *pair, *spread;
        aggregate_call collect = {0};
        TRY(bind_apply(b, "row", place, *cell, &pair, err));
        TRY(aggregate_bind(b->owner, "list", &pair, 1, &collect, err));
        LIST_PUSH(b->owner, &grouping->aggregate.calls, collect);
        TRY(bind_add_column(b, grouping, "cells", collect.type, err));
        TRY(expr_spread(b->owner, grouping->columns.items[grouping->columns.count - 1],
                        self->headings.count, &spread, err));
        TRY(bind_project(b, *top, (*cell)->column.name, spread, err));
    }
    return VOLLEY_OK;
}

static const expr *find_picked(void *picked, const expr *column) {
    return id_map_get(picked, column->column.id);
}

/* Adds the columns of one heading to the projection above the lists. */
static volley_status pick(pivoting *self, uint32_t index, plan_node *output, id_map *picked,
                          volley_error *err) {
    binder *b = self->b;
    const select_binding *select = self->source->select;
    const expr **lists = output->inputs.items[0]->columns.items + self->group_count;
    for (uint32_t i = 0; i < select->calls.count; i++) {
        const expr *result;
        TRY(bind_apply(b, "list_extract", lists[i], bind_bigint(b, index + 1), &result, err));
        if (select->calls.items[i].counts) result = NEED(expr_or_zero(b->owner, result));
        TRY(id_map_put(b->owner, picked, select->call_columns.items[i]->column.id, result, err));
    }
    const char *title = self->headings.items[index];
    for (uint32_t i = 0; i < self->items.count; i++) {
        const ast_select_item *item = &self->items.items[i];
        const char *name = title && !*title ? "''" : title;
        if (item->alias || self->items.count > 1 || !name)
            TRY(join_names(b, &name, item->alias ?: NEED(select_print(b, item->value)), err));
        const expr *result = self->results.items[i];
        TRY(bind_count_repeat(b, result->size, err));
        TRY(bind_project(b, output, name,
                         NEED(expr_replace_columns(b->owner, result, find_picked, picked)), err));
    }
    return VOLLEY_OK;
}

static volley_status push_groupings(pivoting *self, plan_node **top, volley_error *err) {
    binder *b = self->b;
    const select_binding *select = self->source->select;
    plan_node *cells = self->cells;
    const expr **groups = cells->columns.items + cells->columns.count - self->group_count, *place;
    LIST_EACH (column, select->call_columns) LIST_PUSH(b->owner, &cells->columns, *column);
    TRY(bind_attach(b, select->before_grouping, top, err));
    LIST_PUSH(b->owner, &cells->inputs, *top);
    TRY(bind_note_depth(b, cells, *top, err));
    *top = cells;
    TRY(push_places(self, top, &place, err));
    TRY(push_spread(self, groups, place, top, err));

    groups = (*top)->columns.items;
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    for (uint32_t i = 0; i < self->group_count; i++)
        TRY(bind_project(b, *top, groups[i]->column.name, groups[i], err));
    id_map picked = {0};
    for (uint32_t i = 0; i < self->headings.count; i++) TRY(pick(self, i, *top, &picked, err));
    if ((*top)->columns.count) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID,
                     "PIVOT has no values and no groups, so it has no columns");
}

volley_status bind_pivot(binder *b, scope *outer, const ast_table *item, plan_node **out,
                         volley_error *err) {
    scope *source = NEW(b->owner, scope);
    source->outer = outer;
    size_t outer_reads = bind_outer_reads(b, outer);
    TRY(bind_from(b, source, item->first, out, err));
    source->select = NEW(b->owner, select_binding);
    pivoting self = {.b = b,
                     .syntax = item->pivot,
                     .source = source,
                     .rows = *out,
                     .is_correlated = bind_outer_reads(b, outer) != outer_reads,
                     .cells = NEED(plan_new_node(b->context, PLAN_AGGREGATE, NULL, NULL))};
    LIST_PUSH(b->owner, &self.headings, NULL);
    TRY(bind_items(&self, err));
    source->clause = (clause){.name = "PIVOT", .attachments = &source->select->before_grouping};
    LIST_EACH (key, item->pivot->keys) TRY_AT(key->value->position, bind_key(&self, key, err));
    TRY(check_column_count((size_t)self.headings.count * self.items.count, err));
    TRY(bind_groups(&self, err));
    return push_groupings(&self, out, err);
}
