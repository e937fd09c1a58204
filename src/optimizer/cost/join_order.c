/* join_order.c: walks a tree, estimating each node and putting each region of joins in order. A
 * region that is too large to search is first made smaller greedily. */
#include "base/cancel.h"
#include "optimizer/cost/join_graph.h"
#include "optimizer/passes.h"
#include <math.h>

/* In a region that is too large, further semi joins come last. */
enum { SEARCHED_SEMI_JOINS_MIN = 3 };

static uint32_t group_of(const join_graph *graph, uint32_t relation) {
    return graph->relations.items[relation].group;
}

static const expr *member_in(const join_graph *graph, const join_class *class, uint32_t group) {
    LIST_EACH (member, class->members)
        if (group_of(graph, member->relation) == group) return member->column;
    return NULL;
}

static bool is_within(const join_graph *graph, const join_edge *edge, uint32_t group) {
    LIST_EACH (relation, edge->relations)
        if (group_of(graph, *relation) != group) return false;
    return true;
}

volley_status opt_join_groups(join_graph *graph, uint32_t probe, uint32_t build,
                              volley_error *err) {
    opt_context *ctx = graph->ctx;
    join_relation *left = &graph->relations.items[probe], *right = &graph->relations.items[build];
    plan_node *join = NEED(opt_new_join(ctx, JOIN_INNER, left->node, right->node));
    LIST_EACH (class, graph->classes) {
        const expr *a = member_in(graph, class, probe),
                   *b = a ? member_in(graph, class, build) : NULL;
        if (b)
            LIST_PUSH(ctx->owner, &join->join.keys,
                      NEED(expr_compare(ctx->owner, COMPARE_EQ, a, b)));
    }
    LIST_EACH (relation, graph->relations)
        if (relation->group == build) relation->group = probe;
    LIST_EACH (edge, graph->edges) {
        if (edge->is_placed || !is_within(graph, edge, probe)) continue;
        edge->is_placed = true;
        LIST_PUSH(ctx->owner, &join->join.conditions, edge->predicate);
    }
    left->node = join;
    left->bytes += right->bytes;
    left->source_rows = fmax(left->source_rows, right->source_rows);
    TRY(opt_find_join_keys(ctx, join, err));
    TRY(cancel_poll(err));
    return opt_estimate(ctx, join, err);
}

volley_status opt_place_semi_join(join_graph *graph, uint32_t group, join_edge *edge,
                                  volley_error *err) {
    join_relation *left = &graph->relations.items[group];
    plan_node *join = edge->semi_join;
    join->inputs.items[0] = left->node;
    left->node = join;
    TRY(opt_estimate(graph->ctx, join, err));
    join_shape shapes[2];
    opt_join_shapes(graph->ctx, join, shapes);
    shapes[1].build_bytes = left->bytes;
    return opt_flip_if_cheaper(graph->ctx, join, shapes, err);
}

typedef struct candidate {
    uint32_t groups[2];
    double rows;
} candidate;

static void consider(const join_graph *graph, uint32_t a, uint32_t b, double selectivity,
                     candidate *best) {
    a = group_of(graph, a);
    b = group_of(graph, b);
    if (a == b) return;
    double a_rows = graph->relations.items[a].node->estimated_rows,
           b_rows = graph->relations.items[b].node->estimated_rows;
    double rows = a_rows * b_rows * selectivity;
    if (rows < best->rows)
        *best = a_rows >= b_rows ? (candidate){{a, b}, rows} : (candidate){{b, a}, rows};
}

/* Joins the two connected groups with the smallest result, building the smaller. */
static volley_status join_greedily(join_graph *graph, volley_error *err) {
    candidate best = {.rows = INFINITY};
    LIST_EACH (class, graph->classes)
        for (uint32_t i = 1; i < class->members.count; i++)
            consider(graph, class->members.items[i - 1].relation, class->members.items[i].relation,
                     1 / class->domain, &best);
    LIST_EACH (edge, graph->edges)
        if (edge->relations.count == 2)
            consider(graph, edge->relations.items[0], edge->relations.items[1], edge->selectivity,
                     &best);
    for (uint32_t i = 1, is_stuck = best.rows == INFINITY; is_stuck && i < graph->relations.count;
         i++)
        consider(graph, i - 1, i, 1, &best);
    return opt_join_groups(graph, best.groups[0], best.groups[1], err);
}

static volley_status order_region(opt_context *ctx, plan_node **slot, volley_error *err) {
    expr_list wanted = (*slot)->columns;
    join_graph graph;
    TRY(opt_build_join_graph(ctx, *slot, &graph, err));
    uint32_t group_count = graph.relations.count;
    uint32_t room =
        JOIN_SEARCH_UNITS_MAX - MIN(graph.semi_joins.count, (uint32_t)SEARCHED_SEMI_JOINS_MIN);
    for (; group_count > room; group_count--) TRY(join_greedily(&graph, err));

    index_list groups = {0};
    for (uint32_t i = 0; i < graph.relations.count; i++)
        if (group_of(&graph, i) == i) LIST_PUSH(ctx->scratch, &groups, i);
    uint32_t searched = MIN(graph.semi_joins.count, JOIN_SEARCH_UNITS_MAX - group_count);
    TRY(opt_search_joins(&graph, groups, searched, err));
    uint32_t group = group_of(&graph, 0);
    for (uint32_t i = searched; i < graph.semi_joins.count; i++)
        TRY(opt_place_semi_join(&graph, group, &graph.semi_joins.items[i], err));

    *slot = graph.relations.items[group].node;
    (*slot)->columns = wanted;
    /* Filter(p, Join(c, x, y)) => Join(c AND p, x, y), where the join may search by p. */
    bool has_inequality = false;
    LIST_EACH (condition, graph.late) has_inequality |= expr_is_inequality(*condition);
    if (has_inequality && (*slot)->kind == PLAN_JOIN && (*slot)->join.kind == JOIN_INNER) {
        TRY(opt_append(ctx, &(*slot)->join.conditions, graph.late, err));
    } else {
        TRY(opt_add_filter(ctx, slot, graph.late, err));
    }
    return graph.late.count ? opt_estimate(ctx, *slot, err) : VOLLEY_OK;
}

volley_status opt_order_joins(opt_context *ctx, plan_node **slot, volley_error *err) {
    plan_node *node = *slot;
    if (ctx->is_enabled && opt_is_reorderable(node)) return order_region(ctx, slot, err);
    LIST_EACH (input, node->inputs) TRY(opt_order_joins(ctx, input, err));
    if (node->kind == PLAN_JOIN) TRY(opt_find_join_keys(ctx, node, err));
    TRY(opt_estimate(ctx, node, err));
    if (!ctx->is_enabled || node->kind != PLAN_JOIN) return VOLLEY_OK;
    join_shape shapes[2];
    opt_join_shapes(ctx, node, shapes);
    return opt_flip_if_cheaper(ctx, node, shapes, err);
}
