/* UNION, INTERSECT and EXCEPT, in terms of UNION ALL, grouping and joins. */
#include "sql/binder/binder.h"

static const char *operation_name(const ast_query *query) {
    return query->kind == AST_UNION ? "UNION" : query->kind == AST_EXCEPT ? "EXCEPT" : "INTERSECT";
}

static volley_status cast_columns(binder *b, const sql_type *types, plan_node **top,
                                  volley_error *err) {
    expr_list columns = (*top)->columns;
    bool needs_cast = false;
    for (uint32_t i = 0; i < columns.count; i++)
        needs_cast |= !type_equal(columns.items[i]->type, types[i]);
    if (!needs_cast) return VOLLEY_OK;
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    for (uint32_t i = 0; i < columns.count; i++) {
        const expr *cast;
        TRY(expr_bind_cast(b->owner, columns.items[i], types[i], false, &cast, err));
        TRY(bind_project(b, *top, columns.items[i]->column.name, cast, err));
    }
    return VOLLEY_OK;
}

static volley_status unite_operands(binder *b, plan_node_list operands, const char *operation,
                                    volley_error *err) {
    uint32_t width = operands.items[0]->columns.count;
    sql_type *types = ALLOC(b->owner, sql_type, width);
    const expr **columns = ALLOC(b->owner, const expr *, operands.count);
    for (uint32_t i = 0; i < width; i++) {
        for (uint32_t j = 0; j < operands.count; j++)
            columns[j] = operands.items[j]->columns.items[i];
        TRY(expr_united_type(b->owner, columns, operands.count, operation, &types[i], err));
    }
    LIST_EACH (operand, operands) TRY(cast_columns(b, types, operand, err));
    return VOLLEY_OK;
}

/* Projects an operand to the columns of `names`, with NULL for those that it lacks. */
static volley_status align_operand(binder *b, const scope *names, plan_node **top,
                                   volley_error *err) {
    const expr **given = NEW_ARRAY(b->owner, const expr *, names->columns.count);
    LIST_EACH (column, (*top)->columns) {
        scope_column *known;
        TRY(scope_find(names, NULL, (*column)->column.name, &known, err));
        if (given[known - names->columns.items])
            return error_set(err, VOLLEY_INVALID,
                             "a query of UNION BY NAME has two columns named \"%s\"", known->name);
        given[known - names->columns.items] = *column;
    }
    const expr *null = NEED(expr_constant(b->owner, value_null(type_of(TYPE_NULL))));
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    for (uint32_t i = 0; i < names->columns.count; i++)
        TRY(bind_project(b, *top, names->columns.items[i].name, given[i] ? given[i] : null, err));
    return VOLLEY_OK;
}

/* Gives every operand every name, in the order in which the names first appear. */
static volley_status align_by_name(binder *b, plan_node_list operands, volley_error *err) {
    scope names = {0};
    LIST_EACH (operand, operands) {
        LIST_EACH (column, (*operand)->columns) {
            const char *name = (*column)->column.name;
            scope_column *known;
            TRY(scope_find(&names, NULL, name, &known, err));
            if (!known)
                TRY(scope_add_column(b, &names, (scope_column){NULL, name, *column, *column}, err));
        }
    }
    LIST_EACH (operand, operands) TRY(align_operand(b, &names, operand, err));
    return VOLLEY_OK;
}

static volley_status make_union_all(binder *b, plan_node_list operands, plan_node **out,
                                    volley_error *err) {
    plan_node *node = *out = NEED(plan_new_node(b->context, PLAN_UNION_ALL, NULL, NULL));
    node->inputs = operands;
    LIST_EACH (operand, operands) TRY(bind_note_depth(b, node, *operand, err));
    LIST_EACH (column, operands.items[0]->columns)
        TRY(bind_add_column(b, node, (*column)->column.name, (*column)->type, err));
    return VOLLEY_OK;
}

static volley_status push_match(binder *b, join_kind kind, plan_node *right, plan_node **top,
                                volley_error *err) {
    TRY(bind_push_join(b, kind, right, top, err));
    for (uint32_t i = 0; i < right->columns.count; i++) {
        LIST_PUSH(b->owner, &(*top)->join.conditions,
                  NEED(expr_compare(b->owner, COMPARE_NOT_DISTINCT, (*top)->columns.items[i],
                                    right->columns.items[i])));
    }
    return VOLLEY_OK;
}

/* Gives each distinct row once, followed by how often it is on the left and on the right. */
static volley_status count_sides(binder *b, plan_node_list operands, plan_node **out,
                                 volley_error *err) {
    uint32_t width = operands.items[0]->columns.count;
    for (uint32_t side = 0; side < 2; side++) {
        TRY(bind_push_extension(b, &operands.items[side], err));
        const expr *is_left = NEED(expr_boolean(b->owner, side == 0));
        TRY(bind_project(b, operands.items[side], "is_left", is_left, err));
    }
    TRY(make_union_all(b, operands, out, err));
    const expr *is_left = (*out)->columns.items[width];
    TRY(bind_push_grouping(b, width, out, err));
    for (uint32_t side = 0; side < 2; side++) {
        aggregate_call count = {0};
        TRY(aggregate_bind(b->owner, "count", NULL, 0, &count, err));
        count.filter = side == 0 ? is_left : NEED(expr_not(b->owner, is_left));
        LIST_PUSH(b->owner, &(*out)->aggregate.calls, count);
        TRY(bind_add_column(b, *out, side == 0 ? "left_count" : "right_count", count.type, err));
    }
    return VOLLEY_OK;
}

/* INTERSECT ALL keeps a row as often as the side with fewer has it, EXCEPT ALL as often as the
 * left has it more. */
static volley_status make_counted(binder *b, ast_query_kind kind, plan_node_list operands,
                                  plan_node **out, volley_error *err) {
    uint32_t width = operands.items[0]->columns.count;
    TRY(count_sides(b, operands, out, err));
    expr_list columns = (*out)->columns;
    TRY(bind_push_node(b, PLAN_REPEAT, out, err));
    for (uint32_t i = 0; i < width; i++) LIST_PUSH(b->owner, &(*out)->columns, columns.items[i]);
    return expr_bind_call(b->owner, kind == AST_EXCEPT ? "-" : "least", columns.items + width, 2,
                          &(*out)->repeat.times, err);
}

volley_status bind_add_operand(binder *b, const ast_query *query, const ast_query *syntax,
                               plan_node *operand, plan_node_list *operands, volley_error *err) {
    LIST_PUSH(b->owner, operands, operand);
    uint32_t width = operands->items[0]->columns.count;
    if (operand->columns.count == width || query->is_by_name) return VOLLEY_OK;
    return sql_error(err, syntax->position, VOLLEY_INVALID,
                     "the queries of %s have %u and %u columns", operation_name(query), width,
                     operand->columns.count);
}

volley_status bind_combine(binder *b, const ast_query *query, plan_node_list operands,
                           plan_node **out, volley_error *err) {
    assert(operands.count >= 2);
    if (query->is_by_name) TRY(align_by_name(b, operands, err));
    TRY(unite_operands(b, operands, operation_name(query), err));
    if (query->kind == AST_UNION) {
        TRY(make_union_all(b, operands, out, err));
    } else if (query->is_distinct) {
        *out = operands.items[0];
        TRY(push_match(b, query->kind == AST_EXCEPT ? JOIN_ANTI : JOIN_SEMI, operands.items[1], out,
                       err));
    } else {
        return make_counted(b, query->kind, operands, out, err);
    }
    return query->is_distinct ? bind_push_grouping(b, (*out)->columns.count, out, err) : VOLLEY_OK;
}

volley_status bind_set_operation(binder *b, scope *outer, const ast_query *query, plan_node **out,
                                 volley_error *err) {
    if (b->recursion && b->recursion->query == query)
        return bind_recursion(b, outer, b->recursion, out, err);
    plan_node_list operands = {0};
    LIST_EACH (syntax, query->operands) {
        plan_node *operand;
        TRY(bind_query(b, outer, *syntax, &operand, err));
        TRY(bind_add_operand(b, query, *syntax, operand, &operands, err));
    }
    return bind_combine(b, query, operands, out, err);
}
