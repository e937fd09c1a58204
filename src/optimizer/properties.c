#include "optimizer/properties.h"

#include "optimizer/predicates.h"

/* Proofs look at no more nodes than this, which keeps a pass that asks at every node linear. */
enum { PROOF_NODES_MAX = 64 };
enum { CHEAP_NODES_MAX = 12 };

const expr *opt_definition(const plan_node *node, const expr *column) {
    expr_list exprs = node->kind == PLAN_PROJECT ? node->project.exprs : node->aggregate.keys;
    uint32_t position = opt_position(node->columns, column);
    return position < exprs.count ? exprs.items[position] : NULL;
}

static bool any_rejects_null(expr_list conditions, const expr *column) {
    LIST_EACH (condition, conditions)
        if (opt_rejects_null(*condition, column)) return true;
    return false;
}

static bool is_never_null(const plan_node *node, const expr *tree, int *budget);

static bool join_is_never_null(const plan_node *node, const expr *column, int *budget) {
    join_kind kind = node->join.kind;
    if ((kind == JOIN_INNER || kind == JOIN_SEMI) &&
        any_rejects_null(node->join.conditions, column))
        return true;
    if ((kind == JOIN_INNER || kind == JOIN_RIGHT) && !node->join.is_dependent &&
        is_never_null(node->inputs.items[1], column, budget))
        return true;
    return kind != JOIN_RIGHT && kind != JOIN_FULL &&
           is_never_null(node->inputs.items[0], column, budget);
}

static bool is_never_null(const plan_node *node, const expr *tree, int *budget) {
    if (tree->kind == EXPR_CONSTANT) return !tree->constant.is_null;
    if (tree->kind == EXPR_CAST && !tree->is_try) return is_never_null(node, tree->args[0], budget);
    if (tree->kind != EXPR_COLUMN || --*budget < 0) return false;
    switch (node->kind) {
    case PLAN_FILTER:
        if (any_rejects_null(node->filter.conditions, tree)) return true;
        __attribute__((fallthrough));
    case PLAN_REPEAT:
    case PLAN_UNNEST:
    case PLAN_WINDOW:
    case PLAN_SORT:
    case PLAN_LIMIT: return is_never_null(node->inputs.items[0], tree, budget);
    case PLAN_PROJECT:
    case PLAN_AGGREGATE: {
        const expr *definition = opt_definition(node, tree);
        return definition && is_never_null(node->inputs.items[0], definition, budget);
    }
    case PLAN_JOIN: return join_is_never_null(node, tree, budget);
    default: return false;
    }
}

bool opt_is_never_null(const plan_node *node, const expr *tree) {
    return is_never_null(node, tree, &(int){PROOF_NODES_MAX});
}

/* A projection passes a column on under its id, so `columns` holds at every level. */
bool opt_is_unique(const plan_node *node, const column_map *columns) {
    for (int budget = PROOF_NODES_MAX; budget > 0; budget--, node = node->inputs.items[0]) {
        switch (node->kind) {
        case PLAN_AGGREGATE:
            for (uint32_t i = 0; i < node->aggregate.keys.count; i++)
                if (!opt_lookup(columns, node->columns.items[i])) return false;
            return true;
        case PLAN_LIMIT:
            if (node->limit.count <= 1) return true;
            break;
        case PLAN_SORT: {
            bool is_unique = node->sort.limit <= 1;
            for (uint32_t i = 0; i < node->sort.partition_key_count; i++)
                is_unique &= opt_lookup(columns, node->sort.keys.items[i].column) != NULL;
            if (is_unique) return true;
            break;
        }
        case PLAN_JOIN:
            if (plan_join_gives(node->join.kind, 1) && node->join.kind != JOIN_SINGLE &&
                node->join.kind != JOIN_ASOF)
                return false;
            break;
        case PLAN_WINDOW:
        case PLAN_FILTER:
        case PLAN_PROJECT: break;
        default: return false;
        }
    }
    return false;
}

plan_node *opt_scalar_aggregate(plan_node *node) {
    while (node->kind == PLAN_PROJECT) node = node->inputs.items[0];
    return node->kind == PLAN_AGGREGATE && !node->aggregate.keys.count ? node : NULL;
}

typedef struct effects {
    bool is_volatile, can_fail;
} effects;

static volley_status add_effects(void *context, const expr **slot, UNUSED volley_error *err) {
    effects *sum = context;
    sum->is_volatile |= (*slot)->is_volatile;
    sum->can_fail |= (*slot)->can_fail;
    return VOLLEY_OK;
}

static effects effects_of(const plan_node *node) {
    effects sum = {0};
    UNUSED volley_status status = plan_each_expr((plan_node *)node, add_effects, &sum, NULL);
    assert(status == VOLLEY_OK);
    return sum;
}

bool opt_node_is_volatile(const plan_node *node) {
    return effects_of(node).is_volatile;
}

bool opt_node_can_fail(const plan_node *node) {
    return effects_of(node).can_fail;
}

static bool is_cheap(const plan_node *node, int *budget) {
    bool streams = node->kind == PLAN_SCAN || node->kind == PLAN_FILTER ||
                   node->kind == PLAN_PROJECT || node->kind == PLAN_UNION_ALL;
    if (!streams || --*budget < 0 || opt_node_is_volatile(node)) return false;
    LIST_EACH (input, node->inputs)
        if (!is_cheap(*input, budget)) return false;
    return true;
}

bool opt_is_cheap_to_repeat(const plan_node *node) {
    return is_cheap(node, &(int){CHEAP_NODES_MAX});
}
