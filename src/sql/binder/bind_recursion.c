/* The UNION of a CTE under WITH RECURSIVE. Its last query may read the CTE, and then sees the rows
 * that the round before has added. The queries before it give the first rows, and the types. */
#include "sql/binder/binder.h"

static volley_status new_node(binder *b, plan_kind kind, const recursion_binding *self,
                              plan_node **out, volley_error *err) {
    plan_node *node = *out = NEED(plan_new_node(b->context, kind, NULL, NULL));
    node->recursion.id = self->id;
    node->recursion.depth = self->depth;
    LIST_EACH (column, self->first->columns)
        TRY(bind_add_column(b, node, (*column)->column.name, (*column)->type, err));
    return VOLLEY_OK;
}

volley_status bind_working_table(binder *b, recursion_binding *self, plan_node **out,
                                 volley_error *err) {
    self->read_count++;
    b->working_reads++;
    return new_node(b, PLAN_WORKING, self, out, err);
}

static volley_status bind_first_rows(binder *b, scope *outer, const ast_query *query,
                                     plan_node **out, volley_error *err) {
    if (query->operands.count == 2) return bind_query(b, outer, query->operands.items[0], out, err);
    ast_query shorter = *query;
    shorter.operands.count--;
    return bind_set_operation(b, outer, &shorter, out, err);
}

static volley_status cast_to_first(binder *b, const plan_node *first, plan_node **top,
                                   volley_error *err) {
    expr_list columns = (*top)->columns;
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    for (uint32_t i = 0; i < columns.count; i++) {
        const expr *wanted = first->columns.items[i], *cast;
        if (wanted->type.id == TYPE_NULL && columns.items[i]->type.id != TYPE_NULL) {
            error_format(err, VOLLEY_INVALID, "column %u of a recursive CTE has no type", i + 1);
            return error_hint(err, "Cast the NULL in its first query to %s.",
                              type_name(columns.items[i]->type).text);
        }
        TRY(expr_bind_cast(b->owner, columns.items[i], wanted->type, false, &cast, err));
        TRY(bind_project(b, *top, wanted->column.name, cast, err));
    }
    return VOLLEY_OK;
}

volley_status bind_recursion(binder *b, scope *outer, recursion_binding *self, plan_node **out,
                             volley_error *err) {
    const ast_query *query = self->query;
    plan_node *first, *step;
    TRY(bind_first_rows(b, outer, query, &first, err));
    if (b->recursion_depth == RECURSION_DEPTH_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED,
                         "recursive CTEs are nested more than %d levels deep", RECURSION_DEPTH_MAX);
    self->first = first;
    self->id = b->context->node_count++;
    self->depth = b->recursion_depth++;
    const ast_query *last = query->operands.items[query->operands.count - 1];
    TRY(bind_query(b, outer, last, &step, err));
    b->recursion_depth--;
    b->working_reads -= self->read_count;

    plan_node_list operands = {0};
    LIST_PUSH(b->owner, &operands, first);
    TRY(bind_add_operand(b, query, last, step, &operands, err));
    if (!self->read_count) return bind_combine(b, query, operands, out, err);
    TRY_AT(last->position, cast_to_first(b, first, &operands.items[1], err));
    TRY(new_node(b, PLAN_RECURSION, self, out, err));
    (*out)->recursion.is_distinct = query->is_distinct;
    (*out)->inputs = operands;
    LIST_EACH (operand, operands) TRY(bind_note_depth(b, *out, *operand, err));
    return VOLLEY_OK;
}
