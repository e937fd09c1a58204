/* normalize.c: one walk from the leaves up, which simplifies expressions, replaces each renamed
 * column by its source, and applies the rules that look at a single node. */
#include "expr/simplify.h"
#include "optimizer/passes.h"
#include "optimizer/predicates.h"
#include "optimizer/properties.h"
#include "table/sources.h"

typedef struct normalizer {
    opt_context *ctx;
    column_map sources;      /* Of the renamed columns. */
    uint32_t subquery_depth; /* The dependent joins whose right side the walk is in. */
} normalizer;

/* RightJoin(x, y) => LeftJoin(y, x), so that later passes know one form. Cost decides again. */
static volley_status right_to_left(opt_context *ctx, plan_node **slot, volley_error *err) {
    return (*slot)->join.kind == JOIN_RIGHT ? opt_flip_join(ctx, *slot, err) : VOLLEY_OK;
}

/* a IS NOT DISTINCT FROM b => a = b, as a join condition, if either is never NULL. */
static volley_status tighten_equalities(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *join = *slot;
    LIST_EACH (condition, join->join.conditions) {
        if (!opt_is_comparison(*condition, COMPARE_NOT_DISTINCT)) continue;
        const expr *const *args = (*condition)->args;
        bool has_value = false;
        LIST_EACH (input, join->inputs)
            has_value = has_value || opt_is_never_null(*input, args[0]) ||
                        opt_is_never_null(*input, args[1]);
        if (has_value) *condition = NEED(expr_compare(ctx->owner, COMPARE_EQ, args[0], args[1]));
    }
    return VOLLEY_OK;
}

/* SingleJoin(x, y) => LeftJoin(x, y), if the conditions fix a unique key of y. */
static volley_status single_to_left(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *join = *slot;
    if (join->join.kind != JOIN_SINGLE) return VOLLEY_OK;
    column_map right = {0}, fixed = {0};
    TRY(opt_output_set(ctx, join->inputs.items[1], &right, err));
    LIST_EACH (condition, join->join.conditions) {
        uint32_t inside;
        if (!opt_is_equality_across(*condition, &right, &inside)) continue;
        const expr *operand = (*condition)->args[inside];
        if (operand->kind == EXPR_COLUMN) TRY(opt_map(ctx, &fixed, operand, operand, err));
    }
    if (opt_is_unique(join->inputs.items[1], &fixed)) join->join.kind = JOIN_LEFT;
    return VOLLEY_OK;
}

/* LeftJoin(x, y) => InnerJoin(x, y), if there is no condition and y always has a row. */
static volley_status left_to_inner(UNUSED opt_context *ctx, plan_node **slot,
                                   UNUSED volley_error *err) {
    plan_node *join = *slot;
    if (join->join.kind == JOIN_LEFT && !join->join.conditions.count &&
        opt_scalar_aggregate(join->inputs.items[1]))
        join->join.kind = JOIN_INNER;
    return VOLLEY_OK;
}

/* Join(x, y) => InnerJoin(x, Join(OneRow, y)), for a single or left join without a condition in
 * which y gives one row at most. That lets the value of a subquery meet any table of x. */
static volley_status isolate_value(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *join = *slot, *left = join->inputs.items[0];
    const column_map none = {0};
    bool gives_value =
        join->join.kind == JOIN_SINGLE ||
        (join->join.kind == JOIN_LEFT && opt_is_unique(join->inputs.items[1], &none));
    bool is_isolated = left->kind == PLAN_SCAN && left->scan.source->row_count == 1;
    if (!gives_value || is_isolated || join->join.conditions.count || join->join.is_dependent)
        return VOLLEY_OK;
    plan_node *one_row = NEED(plan_new_node(ctx->plan, PLAN_SCAN, NULL, NULL));
    TRY(table_open_values(ctx->owner, "one row", NULL, 0, NULL, 1, &one_row->scan.source, err));
    join->inputs.items[1] =
        NEED(opt_new_join(ctx, join->join.kind, one_row, join->inputs.items[1]));
    join->join.kind = JOIN_INNER;
    return VOLLEY_OK;
}

static const struct {
    plan_kind matches;
    opt_pass *apply;
} rules[] = {
    {PLAN_JOIN, right_to_left},
    {PLAN_JOIN, tighten_equalities},
    {PLAN_JOIN, single_to_left},
    {PLAN_JOIN, left_to_inner},
};

static volley_status rewrite_expr(void *context, const expr **slot, volley_error *err) {
    normalizer *self = context;
    return expr_simplify(self->ctx->owner, NEED(opt_substitute(self->ctx, *slot, &self->sources)),
                         slot, err);
}

/* Makes a projection pass its input's columns on under their own ids, and drops it if that is all.
 * A copy of an outer query's column is no mere rename, since a join may pad it with NULL. */
static volley_status remove_renames(normalizer *self, plan_node **slot, volley_error *err) {
    plan_node *project = *slot;
    column_map passed = {0}, local = {0};
    if (self->subquery_depth) TRY(opt_output_set(self->ctx, project->inputs.items[0], &local, err));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < project->columns.count; i++) {
        const expr *column = project->columns.items[i], *tree = project->project.exprs.items[i];
        if (tree->kind == EXPR_COLUMN && (!self->subquery_depth || opt_lookup(&local, tree))) {
            TRY(opt_map(self->ctx, &self->sources, column, tree, err));
            if (opt_lookup(&passed, tree)) continue;
            TRY(opt_map(self->ctx, &passed, tree, tree, err));
            column = tree;
        }
        project->columns.items[kept] = column;
        project->project.exprs.items[kept++] = tree;
    }
    project->columns.count = project->project.exprs.count = kept;
    if (passed.count == kept) *slot = project->inputs.items[0];
    return VOLLEY_OK;
}

static volley_status normalize_node(normalizer *self, plan_node **slot, bool is_pin,
                                    volley_error *err) {
    plan_node *node = *slot;
    for (uint32_t i = 0; i < node->inputs.count; i++) {
        bool is_subquery = i == 1 && node->kind == PLAN_JOIN && node->join.is_dependent;
        self->subquery_depth += is_subquery;
        TRY(normalize_node(self, &node->inputs.items[i], plan_unites_inputs(node), err));
        self->subquery_depth -= is_subquery;
    }
    TRY(plan_each_expr(node, rewrite_expr, self, err));
    /* A key that kept the id of a renamed column is the source of that id from here on. */
    for (uint32_t i = 0; plan_is_positional(node) && i < node->columns.count; i++)
        if (opt_lookup(&self->sources, node->columns.items[i]))
            TRY(opt_map(self->ctx, &self->sources, node->columns.items[i], NULL, err));
    if (node->kind == PLAN_PROJECT && !is_pin) return remove_renames(self, slot, err);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].matches == (*slot)->kind) TRY(rules[i].apply(self->ctx, slot, err));
    /* Inside a correlated subquery, the value may differ by outer row. */
    if ((*slot)->kind == PLAN_JOIN && !self->subquery_depth)
        TRY(isolate_value(self->ctx, slot, err));
    return VOLLEY_OK;
}

volley_status opt_normalize(opt_context *ctx, plan_node **slot, volley_error *err) {
    return normalize_node(&(normalizer){.ctx = ctx}, slot, true, err);
}
