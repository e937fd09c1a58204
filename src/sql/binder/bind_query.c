/* Queries of every kind, with their WITH, ORDER BY and LIMIT. */
#include "sql/binder/select.h"

/* Subqueries in it are run now. */
static volley_status compute_bound(binder *b, scope *outer, const ast_expr *node,
                                   const char *clause_name, type_id type, value *out,
                                   volley_error *err) {
    attachment_list attachments = {0};
    scope empty = {.outer = outer, .clause = {.name = clause_name, .attachments = &attachments}};
    size_t outer_reads = bind_outer_reads(b, outer);
    const expr *bound;
    TRY(bind_expr(b, &empty, node, &bound, err));
    if (!bound->has_columns) return bind_evaluate(b, bound, type_of(type), out, err);
    if (bind_outer_reads(b, outer) != outer_reads)
        return error_set(err, VOLLEY_UNSUPPORTED, "a column in %s is not supported", clause_name);
    plan_node *row;
    value_list values = {0};
    TRY(expr_bind_cast(b->owner, bound, type_of(type), false, &bound, err));
    TRY(bind_single_row(b, &row, err));
    TRY(bind_attach(b, attachments, &row, err));
    TRY(bind_push_node(b, PLAN_PROJECT, &row, err));
    TRY(bind_project(b, row, clause_name, bound, err));
    TRY(bind_compute_column(b, row, &values, err));
    assert(values.count == 1);
    *out = values.items[0];
    return VOLLEY_OK;
}

/* NULL leaves *count as it is. */
static volley_status bind_row_count(binder *b, scope *outer, const ast_expr *node,
                                    const char *clause_name, uint64_t *count, volley_error *err) {
    if (!node) return VOLLEY_OK;
    value number;
    TRY_AT(node->position, compute_bound(b, outer, node, clause_name, TYPE_BIGINT, &number, err));
    if (number.is_null) return VOLLEY_OK;
    if (number.as.i64 < 0)
        return sql_error(err, node->position, VOLLEY_INVALID, "%s cannot be negative", clause_name);
    *count = (uint64_t)number.as.i64;
    return VOLLEY_OK;
}

static volley_status bind_percentage(binder *b, scope *outer, const ast_expr *node, uint64_t offset,
                                     plan_node **top, volley_error *err) {
    value share;
    TRY(compute_bound(b, outer, node, "LIMIT", TYPE_DOUBLE, &share, err));
    double percentage = share.is_null ? 100 : share.as.f64;
    if (!(percentage >= 0 && percentage <= 100))
        return error_set(err, VOLLEY_INVALID, "a percentage in LIMIT must be between 0 and 100");
    expr_list columns = (*top)->columns;
    TRY(bind_leading_share(b, percentage, offset, top, err));
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    LIST_EACH (column, columns) TRY(bind_project(b, *top, (*column)->column.name, *column, err));
    return VOLLEY_OK;
}

static volley_status bind_limit(binder *b, scope *outer, const ast_query *query, plan_node **top,
                                volley_error *err) {
    uint64_t count = LIMIT_NONE, offset = 0;
    TRY(bind_row_count(b, outer, query->offset, "OFFSET", &offset, err));
    if (query->is_limit_percentage)
        TRY_AT(query->limit->position, bind_percentage(b, outer, query->limit, offset, top, err));
    else
        TRY(bind_row_count(b, outer, query->limit, "LIMIT", &count, err));
    if (count == LIMIT_NONE && !offset) return VOLLEY_OK;
    TRY(bind_push_passing(b, PLAN_LIMIT, top, err));
    (*top)->limit.count = count;
    (*top)->limit.offset = offset;
    return VOLLEY_OK;
}

static volley_status bind_body(binder *b, scope *outer, const ast_query *query, plan_node **out,
                               volley_error *err) {
    switch (query->kind) {
    case AST_SELECT: return bind_select(b, outer, query, out, err);
    case AST_VALUES: return bind_values(b, outer, query, out, err);
    case AST_UNION:
    case AST_INTERSECT:
    case AST_EXCEPT: return bind_set_operation(b, outer, query, out, err);
    case AST_NESTED: return bind_query(b, outer, query->operands.items[0], out, err);
    case AST_DESCRIBE: return bind_describe(b, outer, query->operands.items[0], out, err);
    case AST_SUMMARIZE: return bind_summarize(b, outer, query->operands.items[0], out, err);
    case AST_SHOW: return bind_show(b, outer, query, out, err);
    }
    UNREACHABLE();
}

static volley_status bind_clauses(binder *b, scope *outer, const ast_query *query, plan_node **out,
                                  volley_error *err) {
    if (query->ctes.count) {
        scope *with = NEW(b->owner, scope);
        with->outer = outer;
        TRY(bind_declare_ctes(b, with, query, err));
        outer = with;
    }
    TRY(bind_body(b, outer, query, out, err));
    if (query->kind != AST_SELECT && query->order.count)
        TRY(bind_order_of_result(b, outer, query, out, err));
    return bind_limit(b, outer, query, out, err);
}

volley_status bind_query(binder *b, scope *outer, const ast_query *query, plan_node **out,
                         volley_error *err) {
    TRY(bind_descend(b, query->position, err));
    TRY_AT(query->position, bind_clauses(b, outer, query, out, err));
    b->nesting--;
    return VOLLEY_OK;
}
