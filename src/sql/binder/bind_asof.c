/* ASOF JOIN: of the right rows that match a left row, it takes the one that comes nearest to
 * failing the join's one inequality. */
#include "plan/id_map.h"
#include "sql/binder/binder.h"

static bool is_on_right(void *right_ids, const expr *column) {
    return id_map_get(right_ids, column->column.id);
}

static bool is_not_on_right(void *right_ids, const expr *column) {
    return !is_on_right(right_ids, column);
}

static bool is_across(const expr *right, const expr *left, id_map *right_ids) {
    return right->has_columns && left->has_columns &&
           expr_each_column(right, is_on_right, right_ids) &&
           expr_each_column(left, is_not_on_right, right_ids);
}

/* Turns the inequality so that its right operand comes second. */
static volley_status find_inequality(binder *b, expr_list conditions, id_map *right_ids,
                                     const expr ***out, volley_error *err) {
    *out = NULL;
    LIST_EACH (condition, conditions) {
        if (!expr_is_inequality(*condition)) continue;
        const expr *first = (*condition)->args[0], *second = (*condition)->args[1];
        if (is_across(first, second, right_ids)) {
            *condition =
                NEED(expr_compare(b->owner, compare_op_mirror((*condition)->op), second, first));
        } else if (!is_across(second, first, right_ids)) {
            continue;
        }
        if (*out) {
            error_format(err, VOLLEY_INVALID, "ASOF JOIN has two inequalities between its sides");
            error_hint(err, "Limit the distance with a difference, as in a.t - b.t < 5.");
            return VOLLEY_INVALID;
        }
        *out = condition;
    }
    if (*out) return VOLLEY_OK;
    error_format(err, VOLLEY_INVALID, "ASOF JOIN needs an inequality between its sides");
    error_hint(err, "Add one such as a.t >= b.t.");
    return VOLLEY_INVALID;
}

volley_status bind_asof_join(binder *b, join_kind kind, plan_node *right, expr_list conditions,
                             plan_node **top, volley_error *err) {
    const expr **inequality;
    id_map right_ids = {0};
    LIST_EACH (column, right->columns)
        TRY(id_map_put(b->owner, &right_ids, (*column)->column.id, *column, err));
    TRY(find_inequality(b, conditions, &right_ids, &inequality, err));
    const expr *nearest = (*inequality)->args[1];
    compare_op op = (*inequality)->op;
    if (nearest->kind != EXPR_COLUMN) {
        TRY(bind_push_extension(b, &right, err));
        TRY(bind_project(b, right, "nearest", nearest, err));
        nearest = right->columns.items[right->columns.count - 1];
        *inequality = NEED(expr_compare(b->owner, op, (*inequality)->args[0], nearest));
    }
    /* There is a nearest match if there is any. */
    bool tests_existence = kind == JOIN_SEMI || kind == JOIN_ANTI;
    TRY(bind_push_join(b, tests_existence ? kind : JOIN_ASOF, right, top, err));
    (*top)->join.conditions = conditions;
    if (tests_existence) return VOLLEY_OK;
    (*top)->join.nearest = nearest;
    (*top)->join.is_greatest_nearest = op == COMPARE_GT || op == COMPARE_GE;
    return VOLLEY_OK;
}
