#include "optimizer/share/merge.h"

#include "expr/expr_map.h"

/* The trees are walked twice, so that `kept` changes only once they are known to be the same. */
typedef struct merger {
    opt_context *ctx;
    arena *scratch;
    column_map twins; /* From the other tree's columns to the kept one's. */
    int64_t budget;
    bool adds_columns, is_same;
} merger;

bool opt_can_merge(plan_kind kind) {
    return kind == PLAN_SCAN || kind == PLAN_SHARED || kind == PLAN_FILTER ||
           kind == PLAN_PROJECT || kind == PLAN_JOIN || kind == PLAN_AGGREGATE ||
           kind == PLAN_SORT || kind == PLAN_WINDOW || kind == PLAN_SHORTLIST ||
           kind == PLAN_LIMIT || kind == PLAN_UNION_ALL;
}

static volley_status pair(merger *self, const expr *kept, const expr *other, volley_error *err) {
    return opt_map(self->ctx, &self->twins, other, kept, err);
}

static bool same_sort_keys(sort_key_list a, sort_key_list b) {
    for (uint32_t i = 0; i < a.count && i < b.count; i++)
        if (!sort_key_equal(a.items[i], b.items[i])) return false;
    return a.count == b.count;
}

static bool same_window_calls(window_call_list a, window_call_list b) {
    for (uint32_t i = 0; i < a.count && i < b.count; i++)
        if (!window_call_equal(&a.items[i], &b.items[i])) return false;
    return a.count == b.count;
}

/* For a field in which the nodes have to agree exactly. */
static volley_status match_field(merger *self, const plan_node *kept, const plan_node *other,
                                 const plan_field *part, volley_error *err) {
#define BOTH(type) *PLAN_FIELD(type, kept, part), *PLAN_FIELD(type, other, part)
#define SAME(type) (*PLAN_FIELD(type, kept, part) == *PLAN_FIELD(type, other, part))
    switch (part->kind) {
    case FIELD_EXPR: self->is_same &= expr_equal_optional(BOTH(const expr *)); break;
    case FIELD_EXPRS:
    case FIELD_ASSIGNMENTS: self->is_same &= expr_lists_equal(BOTH(expr_list)); break;
    case FIELD_SORT_KEYS: self->is_same &= same_sort_keys(BOTH(sort_key_list)); break;
    case FIELD_WINDOWS: self->is_same &= same_window_calls(BOTH(window_call_list)); break;
    case FIELD_COUNT: self->is_same &= SAME(uint32_t); break;
    case FIELD_OFFSET:
    case FIELD_LIMIT: self->is_same &= SAME(uint64_t); break;
    /* The kind of a join, or the calls of a window, have shown that both define as many. */
    case FIELD_NEW_COLUMN:
        return *PLAN_FIELD(const expr *, other, part) ? pair(self, BOTH(const expr *), err)
                                                      : VOLLEY_OK;
    case FIELD_NEW_COLUMNS:
        return opt_map_all(self->ctx, &self->twins, *PLAN_FIELD(expr_list, other, part),
                           *PLAN_FIELD(expr_list, kept, part), err);
    default: self->is_same = false;
    }
    return VOLLEY_OK;
}

/* For a scan or a reader of a shared plan, whose column i is number indexes[i] of its source. */
static volley_status merge_reads(merger *self, expr_list *columns, index_list *indexes,
                                 expr_list other_columns, index_list other_indexes,
                                 volley_error *err) {
    id_map by_index = {0};
    for (uint32_t i = 0; i < columns->count; i++)
        TRY(id_map_put(self->scratch, &by_index, indexes->items[i], columns->items[i], err));
    for (uint32_t i = 0; i < other_columns.count; i++) {
        const expr *twin = id_map_get(&by_index, other_indexes.items[i]);
        if (twin) {
            TRY(pair(self, twin, other_columns.items[i], err));
        } else if (self->adds_columns) {
            LIST_PUSH(self->ctx->owner, columns, other_columns.items[i]);
            LIST_PUSH(self->ctx->owner, indexes, other_indexes.items[i]);
        }
    }
    return VOLLEY_OK;
}

static volley_status merge_projections(merger *self, plan_node *kept, const plan_node *other,
                                       volley_error *err) {
    expr_map columns = {.owner = self->scratch};
    for (uint32_t i = 0; i < kept->columns.count; i++)
        NEED(expr_map_enter(&columns, kept->project.exprs.items[i]))->item =
            (void *)kept->columns.items[i];
    for (uint32_t i = 0; i < other->columns.count; i++) {
        const expr *tree = other->project.exprs.items[i], *column = other->columns.items[i];
        expr_map_entry *twin = NEED(expr_map_enter(&columns, tree));
        if (!twin->item) {
            twin->item = (void *)(tree->kind == EXPR_COLUMN ? tree : column);
            if (self->adds_columns) TRY(opt_project_column(self->ctx, kept, twin->item, tree, err));
        }
        TRY(pair(self, twin->item, column, err));
    }
    return VOLLEY_OK;
}

/* Calls tend to come in the same order, so each search starts where the last one ended. */
static volley_status merge_aggregates(merger *self, plan_node *kept, const plan_node *other,
                                      volley_error *err) {
    uint32_t key_count = kept->aggregate.keys.count, call_count = kept->aggregate.calls.count;
    self->is_same &= expr_lists_equal(kept->aggregate.keys, other->aggregate.keys);
    if (!self->is_same) return VOLLEY_OK;
    for (uint32_t i = 0; i < key_count; i++)
        TRY(pair(self, kept->columns.items[i], other->columns.items[i], err));
    for (uint32_t i = 0, at = 0; i < other->aggregate.calls.count && self->budget > 0; i++) {
        const aggregate_call *call = &other->aggregate.calls.items[i];
        const expr *column = other->columns.items[key_count + i];
        uint32_t tried = 0;
        for (; tried < call_count && !aggregate_call_equal(&kept->aggregate.calls.items[at], call);
             tried++)
            at = (at + 1) % call_count;
        self->budget -= tried;
        if (tried < call_count) {
            TRY(pair(self, kept->columns.items[key_count + at], column, err));
        } else if (self->adds_columns) {
            LIST_PUSH(self->ctx->owner, &kept->aggregate.calls, *call);
            LIST_PUSH(self->ctx->owner, &kept->columns, column);
        }
    }
    return VOLLEY_OK;
}

/* What the descriptions of the fields leave out. */
static bool same_settings(const plan_node *a, const plan_node *b) {
    if (a->kind != b->kind || a->inputs.count != b->inputs.count) return false;
    switch (a->kind) {
    case PLAN_SCAN: return a->scan.source == b->scan.source;
    case PLAN_SHARED: return a->shared.plan == b->shared.plan;
    case PLAN_JOIN:
        return a->join.kind == b->join.kind &&
               a->join.is_greatest_nearest == b->join.is_greatest_nearest;
    case PLAN_UNION_ALL: return a->columns.count == b->columns.count;
    default: return opt_can_merge(a->kind);
    }
}

/* `other` is a copy that reads the columns of the kept tree. */
static NEVER_INLINE volley_status merge_node(merger *self, plan_node *kept, const plan_node *other,
                                             bool is_pin, volley_error *err) {
    switch (kept->kind) {
    case PLAN_SCAN:
        return merge_reads(self, &kept->scan.reads, &kept->scan.fields, other->scan.reads,
                           other->scan.fields, err);
    case PLAN_SHARED:
        return merge_reads(self, &kept->columns, &kept->shared.positions, other->columns,
                           other->shared.positions, err);
    case PLAN_AGGREGATE: return merge_aggregates(self, kept, other, err);
    case PLAN_UNION_ALL:
        return opt_map_all(self->ctx, &self->twins, other->columns, kept->columns, err);
    default: break;
    }
    if (kept->kind == PLAN_PROJECT && !is_pin) return merge_projections(self, kept, other, err);
    PLAN_EACH_FIELD (part, kept)
        if (self->is_same) TRY(match_field(self, kept, other, part, err));
    return VOLLEY_OK;
}

static volley_status merge_tree(merger *self, plan_node *kept, const plan_node *other, bool is_pin,
                                volley_error *err) {
    self->is_same &= --self->budget > 0 && same_settings(kept, other);
    for (uint32_t i = 0; self->is_same && i < kept->inputs.count; i++)
        TRY(merge_tree(self, kept->inputs.items[i], other->inputs.items[i],
                       plan_unites_inputs(kept), err));
    if (!self->is_same) return VOLLEY_OK;
    plan_node *renamed = NEED(arena_copy(self->scratch, other, sizeof *other));
    TRY(plan_detach(self->ctx->owner, renamed, err));
    TRY(opt_substitute_in(self->ctx, renamed, &self->twins, err));
    return merge_node(self, kept, renamed, is_pin, err);
}

volley_status opt_merge(opt_context *ctx, plan_node *kept, const plan_node *other, int64_t *budget,
                        column_map *twins, bool *is_merged, volley_error *err) {
    SCOPED(arena) scratch = arena_init(ctx->scratch->budget);
    merger trial = {ctx, &scratch, .budget = *budget, .is_same = true};
    TRY(merge_tree(&trial, kept, other, false, err));
    *budget = trial.budget;
    *is_merged = trial.is_same && trial.budget > 0;
    if (!*is_merged) return VOLLEY_OK;
    merger actual = {ctx, &scratch, .budget = INT64_MAX, .adds_columns = true, .is_same = true};
    TRY(merge_tree(&actual, kept, other, false, err));
    assert(actual.is_same);
    *twins = actual.twins;
    return VOLLEY_OK;
}
