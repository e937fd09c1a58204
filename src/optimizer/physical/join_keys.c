/* join_keys.c: finds the conditions of a join that can be hashed. */
#include "optimizer/passes.h"
#include "optimizer/predicates.h"

/* Puts the operand that reads the right side second. */
static const expr *oriented(opt_context *ctx, const expr *equality, uint32_t right_operand) {
    return right_operand
               ? equality
               : expr_compare(ctx->owner, equality->op, equality->args[1], equality->args[0]);
}

volley_status opt_find_join_keys(opt_context *ctx, plan_node *join, volley_error *err) {
    column_map right = {0};
    expr_list all = {0}, rest = {0};
    uint32_t inside;
    if (!join->join.conditions.count && !join->join.mark_test) return VOLLEY_OK;
    TRY(opt_output_set(ctx, join->inputs.items[1], &right, err));
    LIST_EACH (condition, join->join.conditions)
        TRY(opt_append(ctx, &all, opt_terms(condition, EXPR_AND), err));
    LIST_EACH (item, all) {
        const expr *condition = *item;
        /* A key is computed for every row. One that can fail passes a guard only to spare the join
         * from trying every pair. */
        bool is_guarded = condition->can_fail && rest.count && join->join.keys.count;
        if (!is_guarded && opt_is_equality_across(condition, &right, &inside) &&
            condition->args[!inside]->has_columns) {
            LIST_PUSH(ctx->owner, &join->join.keys, NEED(oriented(ctx, condition, inside)));
        } else {
            LIST_PUSH(ctx->owner, &rest, condition);
        }
    }
    join->join.conditions = rest;
    const expr *test = join->join.mark_test;
    if (test && opt_is_equality_across(test, &right, &inside))
        join->join.mark_test = NEED(oriented(ctx, test, inside));
    return VOLLEY_OK;
}
