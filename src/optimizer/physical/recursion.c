/* recursion.c: takes out of the rounds of a recursion what is the same in each. A join indexes its
 * unchanging side once, and any other unchanging part becomes a shared plan. So a round costs in
 * proportion to its own rows. */
#include "optimizer/passes.h"
#include "optimizer/properties.h"

/* What makes a node's rows vary: bit n for the working table at depth n, and the last for chance.
 */
typedef uint64_t variation;
#define VARIES_BY_CHANCE ((variation)1 << RECURSION_DEPTH_MAX)

typedef struct hoister {
    opt_context *ctx;
    id_map variations; /* By node id. Absent for the nodes that do not vary. */
    id_map visitors;   /* For each shared plan, the recursion that last searched it. */
    id_map planned;    /* The shared plans whose recursions have been planned. */
    bool has_recursion;
} hoister;

static variation variation_of(const hoister *self, const plan_node *node) {
    const variation *known = id_map_get(&self->variations, node->id);
    return known ? *known : 0;
}

/* The inputs, and the shared plan that the node reads, have been classified. */
static volley_status classify_node(hoister *self, const plan_node *node, volley_error *err) {
    variation found = opt_node_is_volatile(node) ? VARIES_BY_CHANCE : 0;
    LIST_EACH (input, node->inputs) found |= variation_of(self, *input);
    if (node->kind == PLAN_SHARED)
        found = variation_of(self, node->shared.plan->root) & ~VARIES_BY_CHANCE;
    if (node->kind == PLAN_WORKING) found = (variation)1 << node->recursion.depth;
    if (node->kind == PLAN_RECURSION) found &= ~((variation)1 << node->recursion.depth);
    self->has_recursion |= node->kind == PLAN_RECURSION;
    if (!found) return VOLLEY_OK;
    return id_map_put(self->ctx->scratch, &self->variations, node->id,
                      NEED(arena_copy(self->ctx->scratch, &found, sizeof found)), err);
}

static volley_status classify(hoister *self, const plan_node *node, volley_error *err) {
    LIST_EACH (input, node->inputs) TRY(classify(self, *input, err));
    return classify_node(self, node, err);
}

/* The working tables of the recursions around this one stand still while it runs. */
static bool varies(const hoister *self, const plan_node *loop, const plan_node *node) {
    return variation_of(self, node) >> loop->recursion.depth;
}

static volley_status share(hoister *self, plan_node **slot, volley_error *err) {
    opt_context *ctx = self->ctx;
    shared_plan *plan = NEW(ctx->owner, shared_plan);
    *plan = (shared_plan){.id = ctx->plan->node_count++, .name = "for all rounds", .root = *slot};
    plan_node *reader = *slot = NEED(plan_new_node(ctx->plan, PLAN_SHARED, NULL, NULL));
    reader->shared.plan = plan;
    reader->estimated_rows = plan->root->estimated_rows;
    reader->columns = plan->root->columns;
    for (uint32_t i = 0; i < reader->columns.count; i++)
        LIST_PUSH(ctx->owner, &reader->shared.positions, i);
    return classify_node(self, reader, err);
}

/* RightSemiJoin(k = j, x, y) => Join(k = j, Distinct(k, x), y), which marks no rows of y. */
static volley_status semi_to_inner(hoister *self, plan_node *join, volley_error *err) {
    opt_context *ctx = self->ctx;
    plan_node *distinct = NEED(plan_new_node(ctx->plan, PLAN_AGGREGATE, *join->inputs.items, NULL));
    distinct->estimated_rows = join->inputs.items[0]->estimated_rows;
    LIST_EACH (key, join->join.keys) {
        const expr *column = NEED(opt_fresh_column(ctx, (*key)->args[0]));
        LIST_PUSH(ctx->owner, &distinct->aggregate.keys, (*key)->args[0]);
        LIST_PUSH(ctx->owner, &distinct->columns, column);
        *key = NEED(expr_compare(ctx->owner, (*key)->op, column, (*key)->args[1]));
    }
    join->join.kind = JOIN_INNER;
    join->inputs.items[0] = distinct;
    return classify_node(self, distinct, err);
}

/* Leaves on the right the side that does not vary, if there is one and the kind allows. */
static volley_status orient_join(hoister *self, const plan_node *loop, plan_node *join,
                                 volley_error *err) {
    if (!varies(self, loop, join->inputs.items[0]) && opt_can_flip(join->join.kind))
        TRY(opt_flip_join(self->ctx, join, err));
    if (join->join.kind == JOIN_RIGHT_SEMI && join->join.keys.count &&
        !join->join.conditions.count && !varies(self, loop, join->inputs.items[1]))
        return semi_to_inner(self, join, err);
    return VOLLEY_OK;
}

/* The other kinds note which right rows have matched, and must start anew in each round. */
static bool only_reads_index(join_kind kind) {
    return kind != JOIN_RIGHT && kind != JOIN_FULL && kind != JOIN_RIGHT_SEMI &&
           kind != JOIN_RIGHT_ANTI;
}

static volley_status hoist(hoister *self, plan_node *loop, plan_node **slot, volley_error *err) {
    opt_context *ctx = self->ctx;
    plan_node *node = *slot;
    if (node->kind == PLAN_WORKING) return VOLLEY_OK;
    if (!varies(self, loop, node)) {
        if (node->kind != PLAN_SHARED) TRY(share(self, slot, err));
        LIST_PUSH(ctx->owner, &loop->recursion.kept, *slot);
        return VOLLEY_OK;
    }
    if (node->kind == PLAN_SHARED) {
        if (id_map_get(&self->visitors, node->shared.plan->id) == loop) return VOLLEY_OK;
        TRY(id_map_put(ctx->scratch, &self->visitors, node->shared.plan->id, loop, err));
        return hoist(self, loop, &node->shared.plan->root, err);
    }
    if (node->kind == PLAN_JOIN && !node->join.kept_id) {
        TRY(orient_join(self, loop, node, err));
        if (only_reads_index(node->join.kind) && !varies(self, loop, node->inputs.items[1])) {
            node->join.kept_id = ctx->plan->node_count++;
            LIST_PUSH(ctx->owner, &loop->recursion.kept, node);
        }
    }
    if (node->kind == PLAN_JOIN && node->join.kept_id)
        return hoist(self, loop, &node->inputs.items[0], err);
    LIST_EACH (input, node->inputs) TRY(hoist(self, loop, input, err));
    return VOLLEY_OK;
}

/* Outer recursions first, so that each part leaves as many loops as it can. */
static volley_status plan_recursions(hoister *self, plan_node *node, volley_error *err) {
    if (node->kind == PLAN_RECURSION) TRY(hoist(self, node, &node->inputs.items[1], err));
    LIST_EACH (input, node->inputs) TRY(plan_recursions(self, *input, err));
    if (node->kind != PLAN_SHARED || id_map_get(&self->planned, node->shared.plan->id))
        return VOLLEY_OK;
    TRY(id_map_put(self->ctx->scratch, &self->planned, node->shared.plan->id, node, err));
    return plan_recursions(self, node->shared.plan->root, err);
}

volley_status opt_plan_recursions(opt_context *ctx, plan_node **slot, volley_error *err) {
    hoister self = {.ctx = ctx};
    shared_plan_list plans;
    TRY(plan_list_shared(ctx->scratch, *slot, &plans, err));
    LIST_EACH (plan, plans) TRY(classify(&self, (*plan)->root, err));
    TRY(classify(&self, *slot, err));
    return self.has_recursion ? plan_recursions(&self, *slot, err) : VOLLEY_OK;
}
