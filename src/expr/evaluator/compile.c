#include "expr/evaluator/step.h"

#include "base/cancel.h"
#include "expr/kernels/compare.h"

/* Whether this compares an integer with a constant, in a way that one range describes. */
static bool is_bound(const expr *term) {
    return term->kind == EXPR_COMPARE && term->op != COMPARE_NE && term->op <= COMPARE_GE &&
           compare_is_integral(type_storage(term->args[0]->type)) &&
           term->args[1]->kind == EXPR_CONSTANT && !term->args[1]->constant.is_null;
}

/* x >= a AND x < b is one test. */
static void fuse_range(step *conjunction) {
    integer_range range = {INT128_MIN, INT128_MAX};
    step **terms = conjunction->args;
    for (size_t i = 0; i < conjunction->arg_count; i++) {
        const expr *term = terms[i]->tree;
        if (!is_bound(term) || terms[i]->args[0] != terms[0]->args[0]) return;
        int128 bound = value_to_integer(&term->args[1]->constant);
        range = integer_range_intersect(range, compare_range(term->op, bound));
    }
    conjunction->is_range = true;
    conjunction->range = range;
    conjunction->args = terms[0]->args;
    conjunction->arg_count = 1;
}

/* Makes one step of the terms that read the same single column, so that a dictionary answers them
 * with one look-up. They move to the place of the first, which is safe as none of them can fail. */
static volley_status group_terms(expr_map *steps, step *junction, volley_error *err) {
    SCOPED(arena) scratch = arena_init(steps->owner->budget);
    expr_map by_column = {.owner = &scratch};
    expr_list *groups = NEW_ARRAY(&scratch, expr_list, junction->arg_count);
    uint32_t group_count = 0;
    for (size_t i = 0; i < junction->arg_count; i++) {
        const step *term = junction->args[i];
        expr_list *group = &groups[group_count];
        if (term->sole_column && !term->tree->can_fail) {
            expr_map_entry *entry = NEED(expr_map_enter(&by_column, term->sole_column->tree));
            group = entry->item = entry->item ?: group;
        }
        group_count += !group->count;
        LIST_PUSH(&scratch, group, term->tree);
    }
    if (group_count == 1 || group_count == junction->arg_count) return VOLLEY_OK;
    junction->arg_count = group_count;
    for (size_t i = 0; i < group_count; i++) {
        const expr *group =
            NEED(expr_make(steps->owner, junction->tree->kind, groups[i].items, groups[i].count));
        TRY(step_compile(steps, group, &junction->args[i], err));
    }
    return VOLLEY_OK;
}

static void inherit_traits(step *self) {
    bool has_several = self->tree->is_volatile;
    self->sole_column = self->tree->kind == EXPR_COLUMN ? self : NULL;
    for (size_t i = 0; i < self->arg_count; i++) {
        const step *arg = self->args[i];
        self->is_costly |= arg->is_costly || (storage_is_view(type_storage(arg->tree->type)) &&
                                              self->tree->kind != EXPR_IS_NULL);
        if (!arg->tree->has_columns) continue;
        has_several |=
            !arg->sole_column || (self->sole_column && self->sole_column != arg->sole_column);
        self->sole_column = arg->sole_column;
    }
    if (has_several) self->sole_column = NULL;
}

/* Cuts a large tree into parts, so that the memory of a run does not grow with the tree. The parts
 * share no results with each other, which a volatile step would show. */
static void weigh(step *self) {
    enum { PART_WEIGHT_MAX = 256 };
    size_t weight = self->arg_count > 0;
    for (size_t i = 0; i < self->arg_count; i++) weight += self->args[i]->weight;
    self->runs_apart = weight > PART_WEIGHT_MAX && !self->tree->is_volatile;
    self->weight = weight > PART_WEIGHT_MAX ? 1 : (uint16_t)weight;
}

volley_status step_compile(expr_map *steps, const expr *tree, step **out, volley_error *err) {
    *out = expr_map_find(steps, tree);
    if (*out) return VOLLEY_OK;
    if (expr_propagates_null(tree)) /* The other arguments must not get to fail. */
        return step_compile(steps, NEED(expr_constant(steps->owner, value_null(tree->type))), out,
                            err);
    TRY(cancel_poll(err));
    step *self = NEW(steps->owner, step);
    self->tree = tree;
    self->arg_count = tree->kind == EXPR_IN ? 1 : tree->arg_count;
    self->args = ALLOC(steps->owner, step *, self->arg_count);
    for (size_t i = 0; i < self->arg_count; i++)
        TRY(step_compile(steps, tree->args[i], &self->args[i], err));
    inherit_traits(self);
    if (tree->kind == EXPR_COLUMN) self->column_index = SIZE_MAX;
    if (tree->kind == EXPR_CONSTANT)
        TRY(vector_constant(&tree->constant, steps->owner, &self->constant, err));
    if (tree->kind == EXPR_AND || tree->kind == EXPR_OR) TRY(group_terms(steps, self, err));
    if (tree->kind == EXPR_AND) fuse_range(self);
    weigh(self);
    NEED(expr_map_enter(steps, tree))->item = self;
    *out = self;
    return VOLLEY_OK;
}
