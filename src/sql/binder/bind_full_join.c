/* A FULL JOIN whose condition has a subquery that reads both sides. Such a subquery filters one
 * side for each row of the other, which a join that keeps the rows of both cannot do:
 *
 *     FullJoin(p, x, y) => Union(LeftJoin(x, Filter(p, y)), AntiJoin(y, Filter(p, x)))
 *
 * Each side is computed once. The union takes over the ids of their columns, so all that is put
 * beneath it is a copy. */
#include "plan/fields.h"
#include "sql/binder/binder.h"

enum { COPIED_NODE_SIZE = 256 }; /* What the copy of an operator counts as. */

static volley_status copy_plan(binder *b, const plan_node *original, plan_node **out,
                               volley_error *err) {
    uint32_t first_id = b->context->node_count;
    TRY(plan_copy(b->context, original, out, err));
    TRY(bind_count_repeat(b, (size_t)(b->context->node_count - first_id) * COPIED_NODE_SIZE, err));
    return bind_note_depth(b, *out, original, err);
}

/* Replaces *side with a reader of it that has the same columns. */
static volley_status share_side(binder *b, plan_node **side, volley_error *err) {
    expr_list columns = (*side)->columns;
    TRY(copy_plan(b, *side, side, err));
    TRY(bind_read_shared(b, NEED(bind_share(b, "side of a full join", *side)), side, err));
    for (uint32_t i = 0; i < columns.count; i++) (*side)->columns.items[i] = columns.items[i];
    return VOLLEY_OK;
}

static volley_status add_half(binder *b, join_kind kind, plan_node *const sides[2],
                              conjunct_list conjuncts, plan_node *whole, volley_error *err) {
    bool is_anti = kind == JOIN_ANTI;
    plan_node *top = sides[is_anti], *filtered = sides[!is_anti];
    TRY(bind_push_filters(b, conjuncts, &filtered, err));
    TRY(bind_push_join(b, kind, filtered, &top, err));
    top->join.is_dependent = true;
    TRY(bind_push_node(b, PLAN_PROJECT, &top, err));
    for (uint32_t i = 0; i < whole->columns.count; i++) {
        const expr *column = whole->columns.items[i], *given = column;
        if (is_anti && i < sides[0]->columns.count)
            given = NEED(expr_constant(b->owner, value_null(column->type)));
        TRY(bind_project(b, top, column->column.name, given, err));
    }
    TRY(copy_plan(b, top, &top, err));
    LIST_PUSH(b->owner, &whole->inputs, top);
    return bind_note_depth(b, whole, top, err);
}

volley_status bind_full_join(binder *b, plan_node *left, plan_node *right, conjunct_list conjuncts,
                             plan_node **out, volley_error *err) {
    plan_node *sides[] = {left, right};
    plan_node *whole = *out = NEED(plan_new_node(b->context, PLAN_UNION_ALL, NULL, NULL));
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        LIST_EACH (column, sides[i]->columns) LIST_PUSH(b->owner, &whole->columns, *column);
        TRY(share_side(b, &sides[i], err));
    }
    TRY(add_half(b, JOIN_LEFT, sides, conjuncts, whole, err));
    return add_half(b, JOIN_ANTI, sides, conjuncts, whole, err);
}
