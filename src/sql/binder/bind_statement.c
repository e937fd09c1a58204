/* The binder's entry points. */
#include "sql/binder/binder.h"
#include "table/sources.h"

#include <time.h>

static binder start_binder(plan_context *context, const sql_host *host) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (binder){.context = context,
                    .owner = context->owner,
                    .names = host->names,
                    .host = host,
                    .now_micros = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000};
}

volley_status sql_bind(plan_context *context, const sql_host *host, const sql_statement *statement,
                       sql_bound_query *out, volley_error *err) {
    binder b = start_binder(context, host);
    b.text_bytes = statement->query ? statement->query->source_bytes : 0;
    plan_node *root;
    TRY_AT(statement->position,
           bind_set_parameters(&b, &statement->parameters, host->arguments, err));
    if (statement->execution)
        TRY_AT(statement->execution->position, bind_execute(&b, statement->execution, &root, err));
    else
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
    static const char *const names[] = {[CATALOG_VIEW] = "view",
                                        [CATALOG_EXTERNAL_TABLE] = "table",
                                        [CATALOG_MACRO] = "macro",
                                        [CATALOG_TABLE_MACRO] = "table macro",
                                        [CATALOG_PREPARED] = "prepared statement"};
    return names[kind];
}

static volley_status check_kind(const catalog_entry *existing, catalog_kind wanted,
                                volley_error *err) {
    if (existing->kind == wanted) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "\"%s\" is a %s, not a %s", existing->name,
                     kind_name(existing->kind), kind_name(wanted));
}

static volley_status drop(arena *scratch, catalog *names, const ast_definition *definition,
                          volley_error *err) {
    const catalog_entry *wanted = &definition->entry;
    catalog_entry_list entries;
    if (!wanted->name) {
        TRY(catalog_list(names, wanted->kind, scratch, &entries, err));
        LIST_EACH (entry, entries) catalog_remove(names, *entry);
        return VOLLEY_OK;
    }
    const catalog_entry *existing = catalog_find_kind(names, wanted->kind, wanted->name);
    if (existing) TRY(check_kind(existing, wanted->kind, err));
    if (!existing && wanted->kind == CATALOG_MACRO)
        existing = catalog_find_kind(names, CATALOG_TABLE_MACRO, wanted->name);
    if (existing) catalog_remove(names, existing);
    if (existing || definition->may_skip) return VOLLEY_OK;
    name_suggestion nearest = {.wanted = wanted->name};
    TRY(catalog_list(names, wanted->kind, scratch, &entries, err));
    LIST_EACH (entry, entries) name_consider(&nearest, (*entry)->name);
    error_format(err, VOLLEY_NOT_FOUND, "%s \"%s\" does not exist", kind_name(wanted->kind),
                 wanted->name);
    return name_suggest(&nearest, err);
}

static volley_status check_view(binder *b, const catalog_entry *view, const ast_query *query,
                                volley_error *err) {
    b->views = NEED(arena_copy(b->owner, &(view_stack){view->name}, sizeof(view_stack)));
    b->text_bytes = query->source_bytes;
    plan_node *root;
    TRY(bind_query(b, NULL, query, &root, err));
    if (view->column_name_count <= root->columns.count) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "view \"%s\" is given %u column names, but has only %u",
                     view->name, view->column_name_count, root->columns.count);
}

static volley_status check_definition(arena *scratch, const sql_host *host,
                                      const sql_statement *statement, volley_error *err) {
    const ast_definition *definition = statement->definition;
    const catalog_entry *entry = &definition->entry;
    plan_context context = {.owner = scratch};
    binder b = start_binder(&context, host);
    b.is_trial = definition->forms.count || statement->parameters.count;
    switch (entry->kind) {
    case CATALOG_VIEW: return check_view(&b, entry, statement->query, err);
    case CATALOG_EXTERNAL_TABLE:
        return sql_locate(
            definition->location_position,
            table_open_parquet(scratch, &entry->definition, 1, &(const table *){NULL}, err), err);
    case CATALOG_MACRO:
    case CATALOG_TABLE_MACRO: return bind_check_macro(&b, definition, err);
    case CATALOG_PREPARED: {
        volley_status status = bind_query(&b, NULL, statement->query, &(plan_node *){NULL}, err);
        return statement->parameters.count ? bind_ignore_types(status) : status;
    }
    }
    UNREACHABLE();
}

static volley_status create(arena *scratch, const sql_host *host, const sql_statement *statement,
                            volley_error *err) {
    const ast_definition *definition = statement->definition;
    const catalog_entry *entry = &definition->entry;
    const catalog_entry *existing = catalog_find_kind(host->names, entry->kind, entry->name);
    if (existing && definition->may_skip) return VOLLEY_OK;
    if (existing && !definition->may_replace) {
        error_format(err, VOLLEY_INVALID, "%s \"%s\" already exists", kind_name(existing->kind),
                     existing->name);
        return error_hint(err, "Write CREATE OR REPLACE to replace it.");
    }
    if (existing) TRY(check_kind(existing, entry->kind, err));
    TRY(check_definition(scratch, host, statement, err));
    return catalog_put(host->names, entry, err);
}

volley_status sql_define(arena *scratch, const sql_host *host, const sql_statement *statement,
                         volley_error *err) {
    const ast_definition *definition = statement->definition;
    return sql_locate(definition->name_position,
                      definition->is_drop ? drop(scratch, host->names, definition, err)
                                          : create(scratch, host, statement, err),
                      err);
}
