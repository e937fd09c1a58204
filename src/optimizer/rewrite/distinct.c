/* distinct.c: computes DISTINCT aggregates in two levels. The lower one also groups by the
 * arguments, which leaves each of their values once per group:
 *
 *     Aggregate(k; f(DISTINCT a), x) => Aggregate(k; f(a), Aggregate(k, a; x))
 *
 * If the calls differ in their arguments or filters, each row is first given once per set of
 * arguments, with a tag that tells the calls which copies are theirs. Plain calls are finished at
 * the lower level, on the copies with tag 0, and the upper level picks up their results. */
#include "expr/expr_map.h"
#include "optimizer/passes.h"

/* The arguments and filter that some distinct calls have in common. */
typedef struct distinct_set {
    expr_list args;
    const expr *filter;
    int64_t tag;
    index_list slots;          /* The column of the expansion that carries each argument. */
    struct distinct_set *next; /* With the same first argument. */
} distinct_set;

typedef struct splitter {
    opt_context *ctx;
    plan_node *upper, *lower;
    LIST(distinct_set *) sets;
    distinct_set **set_of_call; /* NULL for a plain call. */
    bool has_plain_calls;
} splitter;

static bool set_serves(const distinct_set *set, const aggregate_call *call) {
    if (set->args.count != call->args.count || !set->filter != !call->filter) return false;
    for (uint32_t i = 0; i < set->args.count; i++)
        if (!expr_equal(set->args.items[i], call->args.items[i])) return false;
    return !set->filter || expr_equal(set->filter, call->filter);
}

static volley_status find_sets(splitter *self, volley_error *err) {
    arena *scratch = self->ctx->scratch;
    aggregate_list calls = self->upper->aggregate.calls;
    expr_map by_first_argument = {.owner = scratch};
    self->set_of_call = NEW_ARRAY(scratch, distinct_set *, calls.count);
    LIST_EACH (call, calls) {
        bool is_distinct = call->is_distinct && !call->ignores_duplicates && call->args.count;
        call->is_distinct = false;
        self->has_plain_calls |= !is_distinct;
        if (!is_distinct) continue;
        expr_map_entry *entry = NEED(expr_map_enter(&by_first_argument, call->args.items[0]));
        distinct_set *set = entry->item;
        while (set && !set_serves(set, call)) set = set->next;
        if (!set) {
            set = NEW(scratch, distinct_set);
            *set = (distinct_set){
                .filter = call->filter, .tag = self->sets.count + 1, .next = entry->item};
            TRY(opt_append(self->ctx, &set->args, call->args, err));
            LIST_PUSH(scratch, &self->sets, set);
            entry->item = set;
        }
        self->set_of_call[call - calls.items] = set;
    }
    return VOLLEY_OK;
}

/* Makes the lower level group by *tree, and replaces it by the column that results. */
static volley_status group_below(splitter *self, const expr **tree, volley_error *err) {
    LIST_PUSH(self->ctx->owner, &self->lower->aggregate.keys, *tree);
    *tree = NEED(opt_fresh_column(self->ctx, *tree));
    LIST_PUSH(self->ctx->owner, &self->lower->columns, *tree);
    return VOLLEY_OK;
}

static volley_status split_one_set(splitter *self, volley_error *err) {
    distinct_set *set = self->sets.items[0];
    LIST_EACH (key, self->upper->aggregate.keys) TRY(group_below(self, key, err));
    LIST_EACH (arg, set->args) TRY(group_below(self, arg, err));
    LIST_EACH (call, self->upper->aggregate.calls)
        for (uint32_t i = 0; i < set->args.count; i++) call->args.items[i] = set->args.items[i];
    return VOLLEY_OK;
}

/* The columns of an expansion under construction. Sets share the columns for their arguments, so
 * the width does not grow with their number. */
typedef struct expansion {
    plan_node *node;
    expr_list common; /* The keys, which every copy has. The tag follows them. */
    expr_list plain;  /* What the plain calls read, from column `plain_start`. */
    uint32_t plain_start;
} expansion;

static volley_status add_column(opt_context *ctx, expansion *expand, const expr **tree,
                                volley_error *err) {
    *tree = NEED(opt_fresh_column(ctx, *tree));
    LIST_PUSH(ctx->owner, &expand->node->columns, *tree);
    return VOLLEY_OK;
}

static volley_status assign_slots(opt_context *ctx, expansion *expand, distinct_set *set,
                                  volley_error *err) {
    expr_list *columns = &expand->node->columns;
    uint32_t slot = expand->common.count + 1;
    LIST_EACH (arg, set->args) {
        while (slot < columns->count && !type_equal(columns->items[slot]->type, (*arg)->type))
            slot++;
        if (slot == columns->count) TRY(add_column(ctx, expand, &(const expr *){*arg}, err));
        LIST_PUSH(ctx->scratch, &set->slots, slot++);
    }
    return VOLLEY_OK;
}

/* Adds the copy for a set, or for the plain calls if that is NULL. */
static volley_status add_projection(opt_context *ctx, expansion *expand, const distinct_set *set,
                                    volley_error *err) {
    plan_node *node = expand->node;
    expr_list *exprs = &node->expand.exprs;
    uint32_t start = exprs->count;
    sql_type tag_type = type_of(TYPE_INTEGER);
    const expr *tag = NEED(opt_integer(ctx, tag_type, set ? set->tag : 0));
    if (set && set->filter) {
        const expr *branches[] = {set->filter, tag, opt_integer(ctx, tag_type, -1)};
        tag = NEED(expr_make(ctx->owner, EXPR_CASE, branches, COUNT_OF(branches)));
    }
    TRY(opt_append(ctx, exprs, expand->common, err));
    LIST_PUSH(ctx->owner, exprs, tag);
    for (uint32_t i = exprs->count - start; i < node->columns.count; i++)
        LIST_PUSH(ctx->owner, exprs,
                  NEED(expr_constant(ctx->owner, value_null(node->columns.items[i]->type))));
    expr_list args = set ? set->args : expand->plain;
    for (uint32_t i = 0; i < args.count; i++)
        exprs->items[start + (set ? set->slots.items[i] : expand->plain_start + i)] = args.items[i];
    node->expand.projection_count++;
    return VOLLEY_OK;
}

static const expr *tag_is(opt_context *ctx, const expr *tag, int64_t number) {
    return expr_compare(ctx->owner, COMPARE_EQ, tag, opt_integer(ctx, tag->type, number));
}

/* Moves a plain call to the lower level, and leaves in its place one that picks up the result. */
static volley_status move_plain_call(splitter *self, expansion *expand, aggregate_call *call,
                                     const expr *result, volley_error *err) {
    opt_context *ctx = self->ctx;
    uint32_t tag_at = expand->common.count;
    LIST_EACH (arg, call->args) {
        LIST_PUSH(ctx->scratch, &expand->plain, *arg);
        TRY(add_column(ctx, expand, arg, err));
    }
    if (call->filter) {
        LIST_PUSH(ctx->scratch, &expand->plain, call->filter);
        TRY(add_column(ctx, expand, &call->filter, err));
    } else {
        call->filter = NEED(tag_is(ctx, expand->node->columns.items[tag_at], 0));
    }
    const expr *partial = NEED(opt_fresh_column(ctx, result));
    LIST_PUSH(ctx->owner, &self->lower->aggregate.calls, *call);
    LIST_PUSH(ctx->owner, &self->lower->columns, partial);
    TRY(aggregate_bind(ctx->owner, "any_value", &partial, 1, call, err));
    call->filter = NEED(tag_is(ctx, self->lower->columns.items[tag_at], 0));
    return VOLLEY_OK;
}

/* All copies of a row must agree on its keys, so keys are computed before the expansion. */
static volley_status compute_keys(splitter *self, volley_error *err) {
    plan_node **input = &self->lower->inputs.items[0];
    TRY(opt_add_project(self->ctx, input, *input, err));
    LIST_EACH (key, self->upper->aggregate.keys) {
        if ((*key)->kind == EXPR_COLUMN) continue;
        const expr *column = NEED(opt_fresh_column(self->ctx, *key));
        TRY(opt_project_column(self->ctx, *input, column, *key, err));
        *key = column;
    }
    return VOLLEY_OK;
}

static volley_status split_by_expansion(splitter *self, volley_error *err) {
    opt_context *ctx = self->ctx;
    plan_node *upper = self->upper, *lower = self->lower;
    TRY(compute_keys(self, err));
    expansion expand = {
        .node = NEED(plan_new_node(ctx->plan, PLAN_EXPAND, lower->inputs.items[0], NULL))};
    lower->inputs.items[0] = expand.node;
    TRY(opt_append(ctx, &expand.common, upper->aggregate.keys, err));
    LIST_EACH (key, upper->aggregate.keys) TRY(add_column(ctx, &expand, key, err));
    LIST_PUSH(ctx->owner, &expand.node->columns,
              NEED(plan_new_column(ctx->plan, "tag", type_of(TYPE_INTEGER))));
    LIST_EACH (set, self->sets) TRY(assign_slots(ctx, &expand, *set, err));
    LIST_EACH (column, expand.node->columns) TRY(group_below(self, &(const expr *){*column}, err));
    expand.plain_start = expand.node->columns.count;

    uint32_t key_count = upper->aggregate.keys.count;
    for (uint32_t i = 0; i < key_count; i++)
        upper->aggregate.keys.items[i] = lower->columns.items[i];
    for (uint32_t i = 0; i < upper->aggregate.calls.count; i++) {
        aggregate_call *call = &upper->aggregate.calls.items[i];
        const distinct_set *set = self->set_of_call[i];
        if (!set) {
            TRY(move_plain_call(self, &expand, call, upper->columns.items[key_count + i], err));
            continue;
        }
        for (uint32_t arg = 0; arg < call->args.count; arg++)
            call->args.items[arg] = lower->columns.items[set->slots.items[arg]];
        call->filter = NEED(tag_is(ctx, lower->columns.items[key_count], set->tag));
    }
    if (self->has_plain_calls) TRY(add_projection(ctx, &expand, NULL, err));
    LIST_EACH (set, self->sets) TRY(add_projection(ctx, &expand, *set, err));
    return VOLLEY_OK;
}

/* Without keys or input there is no lower row, and a plain count must still be 0. */
static volley_status restore_counts(splitter *self, plan_node **slot, volley_error *err) {
    opt_context *ctx = self->ctx;
    plan_node *upper = self->upper;
    TRY(opt_add_project(ctx, slot, upper, err));
    const aggregate_call *plain = self->lower->aggregate.calls.items;
    for (uint32_t i = 0; i < upper->columns.count; i++) {
        if (self->set_of_call[i] || !plain++->counts) continue;
        const expr *picked = upper->columns.items[i] =
            NEED(opt_fresh_column(ctx, upper->columns.items[i]));
        (*slot)->project.exprs.items[i] =
            NEED(opt_coalesce(ctx, picked, opt_integer(ctx, picked->type, 0)));
    }
    return VOLLEY_OK;
}

volley_status opt_expand_distinct(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    LIST_EACH (input, node->inputs) TRY(opt_expand_distinct(ctx, input, err));
    if (node->kind != PLAN_AGGREGATE) return VOLLEY_OK;
    splitter self = {.ctx = ctx, .upper = node};
    TRY(find_sets(&self, err));
    if (!self.sets.count) return VOLLEY_OK;
    self.lower = NEED(plan_new_node(ctx->plan, PLAN_AGGREGATE, node->inputs.items[0], NULL));
    node->inputs.items[0] = self.lower;
    if (self.sets.count == 1 && !self.has_plain_calls && !self.sets.items[0]->filter)
        return split_one_set(&self, err);
    TRY(split_by_expansion(&self, err));
    return self.has_plain_calls && !node->aggregate.keys.count ? restore_counts(&self, slot, err)
                                                               : VOLLEY_OK;
}
