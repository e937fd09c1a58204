/* unnest.c: removes dependent joins, outermost first. Where the right side reads the left only in
 * predicates that can rise to the join, they become its conditions:
 *
 *     DependentJoin(x, Filter(p(x), y)) => Join(p(x), x, y)
 *
 * Every other case goes to decorrelate.c. */
#include "expr/bind.h"
#include "optimizer/passes.h"
#include "optimizer/predicates.h"
#include "optimizer/properties.h"
#include "optimizer/rewrite/correlation.h"

typedef struct column_search {
    correlation *self;
    column_map found;
    bool is_hit;
} column_search;

static volley_status note_outer_column(void *context, const expr *column, volley_error *err) {
    column_search *search = context;
    correlation *self = search->self;
    if (!opt_lookup(&self->left, column)) return VOLLEY_OK;
    search->is_hit = true;
    if (opt_lookup(&search->found, column)) return VOLLEY_OK;
    LIST_PUSH(self->ctx->owner, &self->outer, column);
    return opt_map(self->ctx, &search->found, column, column, err);
}

static bool computes_what_can_fail(const plan_node *node) {
    if (node->kind == PLAN_JOIN) return node->join.kind == JOIN_SINGLE;
    return node->kind != PLAN_FILTER && opt_node_can_fail(node);
}

static volley_status find_correlation(column_search *search, const plan_node *node,
                                      volley_error *err) {
    correlation *self = search->self;
    LIST_EACH (input, node->inputs) TRY(find_correlation(search, *input, err));
    search->is_hit = false;
    TRY(plan_each_column(node, note_outer_column, search, err));
    LIST_EACH (input, node->inputs) search->is_hit |= opt_is_correlated(self, *input);
    if (!search->is_hit) return VOLLEY_OK;
    self->needs_domain |= computes_what_can_fail(node);
    return id_map_put(self->ctx->scratch, &self->correlated, node->id, node, err);
}

static bool any_reads_left(const correlation *self, expr_list exprs) {
    LIST_EACH (tree, exprs)
        if (opt_reads_of(*tree, &self->left) & READS_INSIDE) return true;
    return false;
}

static bool can_lift_predicates(const correlation *self, const plan_node *node) {
    if (!opt_is_correlated(self, node)) return true;
    if (opt_node_is_volatile(node) || computes_what_can_fail(node)) return false;
    switch (node->kind) {
    case PLAN_FILTER: break;
    case PLAN_PROJECT:
        if (any_reads_left(self, node->project.exprs)) return false;
        break;
    case PLAN_JOIN: {
        if (node->join.kind == JOIN_INNER && !node->join.is_dependent) break;
        const expr *test = node->join.mark_test;
        if (node->join.kind == JOIN_FULL || node->join.kind == JOIN_RIGHT ||
            opt_is_correlated(self, node->inputs.items[1]) ||
            any_reads_left(self, node->join.conditions) ||
            (test && opt_reads_of(test, &self->left) & READS_INSIDE))
            return false;
        break;
    }
    default: return false;
    }
    LIST_EACH (input, node->inputs)
        if (!can_lift_predicates(self, *input)) return false;
    return true;
}

/* A predicate that can fail rises with any before it, which may be its guards. */
static volley_status lift_from(correlation *self, expr_list *conditions, expr_list *lifted,
                               volley_error *err) {
    expr_list all = {0}, kept = {0};
    LIST_EACH (condition, *conditions) TRY(opt_split_conjuncts(self->ctx, *condition, &all, err));
    LIST_EACH (condition, all) {
        bool rises = opt_reads_of(*condition, &self->left) & READS_INSIDE ||
                     ((*condition)->can_fail && lifted->count);
        LIST_PUSH(self->ctx->owner, rises ? lifted : &kept, *condition);
    }
    *conditions = kept;
    return VOLLEY_OK;
}

/* Makes a projection also pass on the rest of what its input offers. */
static volley_status widen(opt_context *ctx, plan_node *project, volley_error *err) {
    column_map given = {0};
    expr_list offered = {0};
    TRY(opt_output_set(ctx, project, &given, err));
    TRY(opt_outputs(ctx, project->inputs.items[0], &offered, err));
    LIST_EACH (column, offered)
        if (!opt_lookup(&given, *column))
            TRY(opt_project_column(ctx, project, *column, *column, err));
    return VOLLEY_OK;
}

static volley_status lift_predicates(correlation *self, plan_node **slot, expr_list *lifted,
                                     volley_error *err) {
    plan_node *node = *slot;
    if (!opt_is_correlated(self, node)) return VOLLEY_OK;
    LIST_EACH (input, node->inputs) TRY(lift_predicates(self, input, lifted, err));
    if (node->kind == PLAN_PROJECT) return widen(self->ctx, node, err);
    if (node->kind == PLAN_JOIN)
        return node->join.kind == JOIN_INNER ? lift_from(self, &node->join.conditions, lifted, err)
                                             : VOLLEY_OK;
    TRY(lift_from(self, &node->filter.conditions, lifted, err));
    if (!node->filter.conditions.count) *slot = node->inputs.items[0];
    return VOLLEY_OK;
}

/* Join(x, Project(e, y)) => Project(e, Join(x, y)), since y gives one row for each row of x.
 * Yields the slot that then holds the join. */
static volley_status lift_projections(opt_context *ctx, plan_node ***slot, volley_error *err) {
    plan_node *join = **slot;
    while (join->inputs.items[1]->kind == PLAN_PROJECT) {
        plan_node *project = join->inputs.items[1];
        join->inputs.items[1] = project->inputs.items[0];
        TRY(opt_add_project(ctx, *slot, join->inputs.items[0], err));
        for (uint32_t i = 0; i < project->columns.count; i++) {
            const expr *column = project->columns.items[i];
            if (opt_position((**slot)->columns, column) == (**slot)->columns.count)
                TRY(opt_project_column(ctx, **slot, column, project->project.exprs.items[i], err));
        }
        *slot = &(**slot)->inputs.items[0];
    }
    return VOLLEY_OK;
}

/* What tells apart the values of a column that are equal and yet give different results: 0.0 and
 * -0.0, or a month and 30 days. NULL for a type that has none. */
static volley_status make_distinction(arena *owner, const expr *column, const expr **out,
                                      volley_error *err) {
    *out = NULL;
    if (column->type.id == TYPE_INTERVAL)
        return expr_bind_cast(owner, column, type_of(TYPE_VARCHAR), false, out, err);
    if (!type_is_float(column->type)) return VOLLEY_OK;
    const expr *one = NEED(expr_constant(owner, value_from_integer(type_of(TYPE_INTEGER), 1)));
    TRY(expr_bind_call(owner, "/", (const expr *[]){one, column}, 2, out, err));
    return expr_bind_call(owner, "sign", (const expr *[]){*out}, 1, out, err);
}

/* The right side is computed once for outer values that are equal, so these must count too. */
static volley_status add_distinctions(correlation *self, volley_error *err) {
    opt_context *ctx = self->ctx;
    plan_node **left = &self->join->inputs.items[0];
    for (uint32_t i = 0, count = self->outer.count; i < count; i++) {
        const expr *tree;
        TRY(make_distinction(ctx->owner, self->outer.items[i], &tree, err));
        if (!tree) continue;
        if (self->outer.count == count) TRY(opt_add_project(ctx, left, *left, err));
        const expr *column = NEED(plan_new_column(ctx->plan, "distinction", tree->type));
        TRY(opt_project_column(ctx, *left, column, tree, err));
        LIST_PUSH(ctx->owner, &self->outer, column);
    }
    return VOLLEY_OK;
}

static volley_status remove_dependence(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *join = *slot;
    join->join.is_dependent = false;
    bool is_scalar = plan_join_gives(join->join.kind, 1) && !join->join.conditions.count &&
                     opt_scalar_aggregate(join->inputs.items[1]);
    if (is_scalar) TRY(lift_projections(ctx, &slot, err));

    correlation self = {.ctx = ctx, .join = join};
    TRY(opt_output_set(ctx, join->inputs.items[0], &self.left, err));
    TRY(find_correlation(&(column_search){.self = &self}, join->inputs.items[1], err));
    if (can_lift_predicates(&self, join->inputs.items[1])) {
        expr_list lifted = {0};
        TRY(lift_predicates(&self, &join->inputs.items[1], &lifted, err));
        TRY(opt_append(ctx, &lifted, join->join.conditions, err));
        join->join.conditions = lifted;
        return VOLLEY_OK;
    }
    TRY(add_distinctions(&self, err));
    return is_scalar ? opt_decorrelate_scalar(&self, slot, err) : opt_decorrelate(&self, err);
}

/* The slot of the one row without columns under a chain of row-wise nodes that has an UNNEST. */
static plan_node **find_unnested_row(plan_node **slot) {
    bool has_unnest = false;
    for (;; slot = &(*slot)->inputs.items[0]) {
        plan_kind kind = (*slot)->kind;
        if (kind != PLAN_UNNEST && kind != PLAN_PROJECT && kind != PLAN_FILTER) break;
        has_unnest |= kind == PLAN_UNNEST;
    }
    const table *source = (*slot)->kind == PLAN_SCAN ? (*slot)->scan.source : NULL;
    return has_unnest && source && !source->field_count && source->row_count == 1 ? slot : NULL;
}

static bool is_always_true(expr_list conditions) {
    LIST_EACH (condition, conditions) {
        const value *truth = &(*condition)->constant;
        if ((*condition)->kind != EXPR_CONSTANT || truth->is_null || !truth->as.boolean)
            return false;
    }
    return true;
}

static volley_status widen_chain(opt_context *ctx, plan_node *node, const plan_node *end,
                                 volley_error *err) {
    if (node == end) return VOLLEY_OK;
    TRY(widen_chain(ctx, node->inputs.items[0], end, err));
    return node->kind == PLAN_PROJECT ? widen(ctx, node, err) : VOLLEY_OK;
}

/* DependentJoin(p, x, Unnest(one row)) => Filter(p, Unnest(x)), which streams x in its order. A
 * left join without conditions does the same, and keeps the rows that have no elements. */
static volley_status unnest_in_place(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *join = *slot, *left = join->inputs.items[0];
    plan_node **right = &join->inputs.items[1], **row = find_unnested_row(right);
    if (!row) return VOLLEY_OK;
    if (join->join.kind == JOIN_LEFT && is_always_true(join->join.conditions) &&
        (*right)->kind == PLAN_UNNEST && row == (*right)->inputs.items) {
        (*right)->unnest.keeps_empty = true;
    } else if (join->join.kind != JOIN_INNER) {
        return VOLLEY_OK;
    }
    *row = left;
    *slot = *right;
    TRY(widen_chain(ctx, *slot, left, err));
    return opt_add_filter(ctx, slot, join->join.conditions, err);
}

volley_status opt_unnest(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    if (node->kind != PLAN_JOIN || !node->join.is_dependent) {
        LIST_EACH (input, node->inputs) TRY(opt_unnest(ctx, input, err));
        return VOLLEY_OK;
    }
    TRY(opt_unnest(ctx, &node->inputs.items[0], err));
    TRY(unnest_in_place(ctx, slot, err));
    if (*slot != node) return VOLLEY_OK;
    TRY(remove_dependence(ctx, slot, err));
    if (ctx->is_enabled) TRY(opt_push_filters(ctx, &node->inputs.items[1], err));
    return opt_unnest(ctx, &node->inputs.items[1], err);
}
