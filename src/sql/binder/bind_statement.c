/* The binder's entry points. */
#include "sql/binder/binder.h"
#include "table/sources.h"

#include <time.h>

static binder start_binder(plan_context *context, const catalog *names) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (binder){.context = context,
                    .owner = context->owner,
                    .names = names,
                    .now_micros = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000};
}

volley_status sql_bind(plan_context *context, const catalog *names, const sql_statement *statement,
                       sql_bound_query *out, volley_error *err) {
    binder b = start_binder(context, names);
    plan_node *root;
    TRY(bind_query(&b, NULL, statement->query, &root, err));
    field *fields = ALLOC(b.owner, field, root->columns.count);
    for (uint32_t i = 0; i < root->columns.count; i++) {
        const expr *column = root->columns.items[i];
        fields[i] = (field){column->column.name, column->type};
    }
    *out = (sql_bound_query){root, fields, root->columns.count};
    return VOLLEY_OK;
}

static const char *kind_name(catalog_kind kind) {
    return kind == CATALOG_VIEW ? "view" : "table";
}

static volley_status check_kind(const catalog_entry *existing, catalog_kind wanted,
                                volley_error *err) {
    if (existing->kind == wanted) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "\"%s\" is a %s, not a %s", existing->name,
                     kind_name(existing->kind), kind_name(wanted));
}

static volley_status drop(arena *scratch, catalog *names, const ast_definition *definition,
                          volley_error *err) {
    const catalog_entry *wanted = &definition->entry, *existing = catalog_find(names, wanted->name);
    if (existing) {
        TRY(check_kind(existing, wanted->kind, err));
        catalog_remove(names, wanted->name);
    }
    if (existing || definition->may_skip) return VOLLEY_OK;
    name_suggestion nearest = {.wanted = wanted->name};
    TRY(bind_suggest_tables(scratch, names, &nearest, err));
    error_format(err, VOLLEY_NOT_FOUND, "%s \"%s\" does not exist", kind_name(wanted->kind),
                 wanted->name);
    return name_suggest(&nearest, err);
}

static volley_status check_view(arena *scratch, const catalog *names, const catalog_entry *view,
                                const ast_query *query, volley_error *err) {
    plan_context context = {.owner = scratch};
    binder b = start_binder(&context, names);
    b.views = &(view_stack){view->name};
    plan_node *root;
    TRY(bind_query(&b, NULL, query, &root, err));
    if (view->column_name_count <= root->columns.count) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "view \"%s\" is given %u column names, but has only %u",
                     view->name, view->column_name_count, root->columns.count);
}

static volley_status create(arena *scratch, catalog *names, const sql_statement *statement,
                            volley_error *err) {
    const ast_definition *definition = statement->definition;
    const catalog_entry *entry = &definition->entry, *existing = catalog_find(names, entry->name);
    if (existing && definition->may_skip) return VOLLEY_OK;
    if (existing && !definition->may_replace) {
        error_format(err, VOLLEY_INVALID, "%s \"%s\" already exists", kind_name(existing->kind),
                     existing->name);
        return error_hint(err, "Write CREATE OR REPLACE to replace it.");
    }
    if (existing) TRY(check_kind(existing, entry->kind, err));
    const table *opened;
    if (entry->kind == CATALOG_VIEW)
        TRY(check_view(scratch, names, entry, statement->query, err));
    else
        TRY_AT(definition->location_position,
               table_open_parquet(scratch, &entry->definition, 1, &opened, err));
    return catalog_put(names, entry, err);
}

volley_status sql_define(arena *scratch, catalog *names, const sql_statement *statement,
                         volley_error *err) {
    const ast_definition *definition = statement->definition;
    return sql_locate(definition->name_position,
                      definition->is_drop ? drop(scratch, names, definition, err)
                                          : create(scratch, names, statement, err),
                      err);
}
