/* Queries of every kind, with their WITH, ORDER BY and LIMIT. */
#include "sql/binder/select.h"

/* NULL leaves *count as it is. */
static volley_status bind_row_count(binder *b, scope *outer, const ast_expr *node,
                                    const char *clause_name, uint64_t *count, volley_error *err) {
    if (!node) return VOLLEY_OK;
    const expr *constant;
    value number;
    TRY(bind_constant(b, outer, node, clause_name, &constant, err));
    TRY_AT(node->position, bind_evaluate(b, constant, type_of(TYPE_BIGINT), &number, err));
    if (number.is_null) return VOLLEY_OK;
    if (number.as.i64 < 0)
        return sql_error(err, node->position, VOLLEY_INVALID, "%s cannot be negative", clause_name);
    *count = (uint64_t)number.as.i64;
    return VOLLEY_OK;
}

static volley_status bind_limit(binder *b, scope *outer, const ast_query *query, plan_node **top,
                                volley_error *err) {
    uint64_t count = LIMIT_NONE, offset = 0;
    TRY(bind_row_count(b, outer, query->limit, "LIMIT", &count, err));
    TRY(bind_row_count(b, outer, query->offset, "OFFSET", &offset, err));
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
