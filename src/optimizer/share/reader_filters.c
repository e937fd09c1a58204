/* reader_filters.c: if the readers of Shared(x) are Filter(p), Filter(q), ..., and no others, then
 * x => Filter(p OR q OR ..., x). The readers keep their filters. MATERIALIZED is a fence. */
#include "expr/simplify.h"
#include "optimizer/passes.h"
#include "optimizer/predicates.h"

/* What is pushed into one plan may filter the next, so without a bound it could double each time.
 */
enum { TERM_NODES_MAX = 256, SPLIT_COLUMNS_MAX = 16 };

typedef struct readers {
    expr_list filters; /* One each, over the columns of the plan's root. */
    bool needs_all_rows;
} readers;

static volley_status note_reader(opt_context *ctx, id_map *by_plan, const plan_node *reader,
                                 expr_list conditions, volley_error *err) {
    const shared_plan *plan = reader->shared.plan;
    readers *all = id_map_get(by_plan, plan->id);
    if (!all) {
        all = NEW(ctx->scratch, readers);
        TRY(id_map_put(ctx->scratch, by_plan, plan->id, all, err));
    }
    column_map sources = {0};
    for (uint32_t i = 0; conditions.count && i < reader->columns.count; i++)
        TRY(opt_map(ctx, &sources, reader->columns.items[i],
                    plan->root->columns.items[reader->shared.positions.items[i]], err));
    expr_list terms = {0};
    LIST_EACH (term, conditions)
        if (!(*term)->can_fail && !(*term)->is_volatile && (*term)->size <= TERM_NODES_MAX &&
            opt_reads_of(*term, &sources) == READS_INSIDE)
            LIST_PUSH(ctx->scratch, &terms, NEED(opt_substitute(ctx, *term, &sources)));
    all->needs_all_rows |= !terms.count;
    LIST_PUSH(ctx->scratch, &all->filters,
              NEED(expr_make(ctx->owner, EXPR_AND, terms.items, terms.count)));
    return VOLLEY_OK;
}

static volley_status note_readers(opt_context *ctx, id_map *by_plan, const plan_node *node,
                                  volley_error *err) {
    LIST_EACH (input, node->inputs) {
        expr_list conditions = node->kind == PLAN_FILTER ? node->filter.conditions : (expr_list){0};
        TRY((*input)->kind == PLAN_SHARED ? note_reader(ctx, by_plan, *input, conditions, err)
                                          : note_readers(ctx, by_plan, *input, err));
    }
    return VOLLEY_OK;
}

typedef struct splitter {
    opt_context *ctx;
    const expr *either;
    column_map tried;
    expr_list parts;
} splitter;

static volley_status split_off_column(void *context, const expr *column, volley_error *err) {
    splitter *self = context;
    if (opt_lookup(&self->tried, column) || self->tried.count == SPLIT_COLUMNS_MAX)
        return VOLLEY_OK;
    column_map alone = {0};
    const expr *implied;
    TRY(opt_map(self->ctx, &self->tried, column, column, err));
    TRY(opt_map(self->ctx, &alone, column, column, err));
    TRY(opt_implied_by_or(self->ctx, self->either, &alone, &implied, err));
    return implied ? opt_split_conjuncts(self->ctx, implied, &self->parts, err) : VOLLEY_OK;
}

/* What the OR implies for single columns is pushed in its place, since that can reach the scans. */
static volley_status push_filters_of(opt_context *ctx, shared_plan *plan, expr_list filters,
                                     volley_error *err) {
    splitter self = {ctx, NEED(expr_make(ctx->owner, EXPR_OR, filters.items, filters.count))};
    TRY(plan_expr_each_column(filters.items[0], split_off_column, &self, err));
    if (!self.parts.count) {
        TRY(expr_simplify(ctx->owner, self.either, &self.either, err));
        TRY(opt_split_conjuncts(ctx, self.either, &self.parts, err));
    }
    plan->filters = self.parts;
    plan_node *pin = plan->root;
    column_map sources = {0};
    expr_list pushed = {0};
    TRY(opt_map_all(ctx, &sources, pin->columns, pin->project.exprs, err));
    LIST_EACH (part, self.parts)
        LIST_PUSH(ctx->owner, &pushed, NEED(opt_substitute(ctx, *part, &sources)));
    return opt_push_down(ctx, &pin->inputs.items[0], pushed, err);
}

volley_status opt_push_reader_filters(opt_context *ctx, plan_node **slot, volley_error *err) {
    id_map by_plan = {0};
    shared_plan_list plans;
    TRY(plan_list_shared(ctx->scratch, *slot, &plans, err));
    TRY(note_readers(ctx, &by_plan, *slot, err));
    for (uint32_t i = plans.count; i-- > 0;) { /* Readers before what they read. */
        shared_plan *plan = plans.items[i];
        const readers *all = id_map_get(&by_plan, plan->id);
        if (all && !all->needs_all_rows && !plan->must_materialize)
            TRY(push_filters_of(ctx, plan, all->filters, err));
        TRY(note_readers(ctx, &by_plan, plan->root, err));
    }
    return VOLLEY_OK;
}
