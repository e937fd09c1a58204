#include "exec/join/bounds.h"

#include "expr/bind.h"
#include "expr/cast/cast.h"
#include <float.h>
#include <math.h>

enum { BOUNDS_MAX = 16 }; /* Pairs of them are compared. */

/* right op left */
typedef struct bound {
    const expr *right, *left;
    compare_op op;
} bound;

typedef struct finder {
    exec_builder *builder; /* Uses the right side's layout. */
    bound items[BOUNDS_MAX];
    size_t count;
} finder;

static bool is_on_right(void *builder, const expr *column) {
    return exec_position(builder, column) != POSITION_NONE;
}

static bool is_on_left(void *builder, const expr *column) {
    return !is_on_right(builder, column);
}

static bool is_across(const finder *self, const expr *right, const expr *left) {
    return right->has_columns && left->has_columns &&
           expr_each_column(right, is_on_right, self->builder) &&
           expr_each_column(left, is_on_left, self->builder);
}

static void add_bound(finder *self, const expr *right, compare_op op, const expr *left) {
    if (self->count < BOUNDS_MAX) self->items[self->count++] = (bound){right, left, op};
}

static bool is_lower(compare_op op) {
    return op == COMPARE_GT || op == COMPARE_GE;
}

static bool is_call_of(const expr *node, const char *name, uint32_t arg_count) {
    return node->kind == EXPR_CALL && node->arg_count == arg_count &&
           !strcmp(node->function->name, name);
}

/* Makes `gap` such that a - b compares with the given one as a does with b + gap. */
static bool can_move_across(sql_type operand, value *gap) {
    if (gap->is_null) return false;
    if (gap->type.id != TYPE_INTERVAL) return cast_is_exact_number(gap->type);
    /* Months and days are added by the calendar, but compared by a fixed length. In a time zone,
     * even a difference has days of 23 or 25 hours. */
    int128 micros = interval_length_micros(gap->as.span);
    int128 limit = type_is_zoned(operand.id) ? MICROS_PER_DAY / 2 : INT64_MAX;
    gap->as.span = (interval){.micros = (int64_t)micros};
    return cast_is_instant(operand) && !type_counts_nanos(operand.id) && micros > -limit &&
           micros < limit;
}

/* Adds right op (left sign gap), unless those types have no such operation. */
static volley_status add_shifted(finder *self, bound shifted, const char *sign, value gap,
                                 volley_error *err) {
    arena *owner = self->builder->owner;
    if (shifted.left->type.id == TYPE_DATE && type_is_integer(gap.type)) {
        int128 days = value_to_integer(&gap);
        if (days != (int32_t)days) return VOLLEY_OK;
        gap = value_from_integer(type_of(TYPE_INTEGER), days);
    }
    const expr *terms[] = {shifted.left, NEED(expr_constant(owner, gap))},
               *sides[] = {shifted.right, NULL};
    volley_status status = expr_bind_call(owner, sign, terms, 2, &sides[1], err);
    if (status == VOLLEY_OK) status = expr_unify_operands(owner, sides, 2, true, err);
    if (status == VOLLEY_OK && type_is_float(sides[0]->type) == type_is_float(gap.type))
        add_bound(self, sides[0], shifted.op, sides[1]);
    return status == VOLLEY_INVALID ? VOLLEY_OK : status;
}

/* a - b op gap, and abs(a - b) < gap. */
static volley_status add_difference(finder *self, const expr *difference, compare_op op, value gap,
                                    volley_error *err) {
    bool is_distance = is_call_of(difference, "abs", 1) && !is_lower(op);
    if (is_distance) difference = difference->args[0];
    if (!is_call_of(difference, "-", 2)) return VOLLEY_OK;
    const expr *a = difference->args[0], *b = difference->args[1];
    bool is_right_first = is_across(self, a, b);
    if ((!is_right_first && !is_across(self, b, a)) || !type_equal(a->type, b->type))
        return VOLLEY_OK;
    if (is_distance && gap.type.id == TYPE_DOUBLE && !gap.is_null && isfinite(gap.as.f64)) {
        gap.as.f64 *= 1 + 2 * DBL_EPSILON; /* The difference may have been rounded down. */
    } else if (!can_move_across(a->type, &gap)) {
        return VOLLEY_OK;
    }
    op = is_lower(op) ? COMPARE_GE : COMPARE_LE; /* A shift may leave a value as it is. */
    const expr *right = is_right_first ? a : b, *left = is_right_first ? b : a;
    if (is_right_first || is_distance)
        TRY(add_shifted(self, (bound){right, left, op}, "+", gap, err));
    if (is_right_first && !is_distance) return VOLLEY_OK;
    return add_shifted(self, (bound){right, left, compare_op_mirror(op)}, "-", gap, err);
}

static volley_status add_condition(finder *self, const expr *condition, volley_error *err) {
    if (!expr_is_inequality(condition) || condition->is_volatile) return VOLLEY_OK;
    for (size_t side = 0; side < 2; side++) {
        const expr *own = condition->args[side], *other = condition->args[!side];
        compare_op op = side ? compare_op_mirror(condition->op) : condition->op;
        if (is_across(self, own, other)) add_bound(self, own, op, other);
        if (other->kind == EXPR_CONSTANT) TRY(add_difference(self, own, op, other->constant, err));
    }
    return VOLLEY_OK;
}

/* Two bounds select least if they close a band around one expression of either side. */
static int pair_merit(const bound *a, const bound *b) {
    if (is_lower(a->op) == is_lower(b->op)) return !expr_equal(a->right, b->right);
    return expr_equal(a->right, b->right) ? 4 : expr_equal(a->left, b->left) ? 3 : 2;
}

static void apply_bound(join_axis *axis, const bound *limit) {
    bool is_strict = limit->op == COMPARE_LT || limit->op == COMPARE_GT;
    if (is_lower(limit->op) != axis->key.descending) {
        axis->from = limit->left;
        axis->skips_from = is_strict;
    } else {
        axis->to = limit->left;
        axis->skips_to = is_strict;
    }
}

static void start_at_bound(join_axis *axis, const bound *limit) {
    axis->key = (sort_key){limit->right, .descending = !is_lower(limit->op)};
    apply_bound(axis, limit);
}

static void choose_axes(const finder *self, join_axis *axes) {
    const bound *first = self->items, *second = NULL;
    int best = 0;
    for (const bound *a = self->items; a < self->items + self->count; a++) {
        for (const bound *b = a + 1; b < self->items + self->count; b++) {
            if (pair_merit(a, b) <= best) continue;
            best = pair_merit(a, b);
            first = a;
            second = b;
        }
    }
    axes[0].key.column = first->right;
    apply_bound(&axes[0], first);
    if (second && expr_equal(first->right, second->right)) {
        apply_bound(&axes[0], second);
        second = NULL;
        for (const bound *other = self->items; other < self->items + self->count; other++)
            if (!expr_equal(other->right, first->right)) second = other;
    }
    if (second) start_at_bound(&axes[1], second);
}

/* x < ANY (SELECT y ...) */
static bool choose_mark_axes(const finder *self, const expr *test, join_axis *axes) {
    if (!test || !expr_is_inequality(test) || test->is_volatile) return false;
    bound limit = {test->args[0], test->args[1], test->op};
    if (!is_across(self, limit.right, limit.left))
        limit = (bound){limit.left, limit.right, compare_op_mirror(limit.op)};
    if (!is_across(self, limit.right, limit.left)) return false;
    start_at_bound(&axes[0], &limit);
    axes[0].keeps_nulls = true;
    if (self->count) start_at_bound(&axes[1], self->items);
    return true;
}

volley_status join_find_bounds(exec_builder *builder, const plan_node *plan,
                               join_axis axes[JOIN_AXIS_COUNT], volley_error *err) {
    finder self = {.builder = builder};
    exec_use_layout(builder, plan->inputs.items[1]->columns);
    LIST_EACH (condition, plan->join.conditions) TRY(add_condition(&self, *condition, err));
    if (plan->join.kind != JOIN_ASOF) {
        if (!choose_mark_axes(&self, plan->join.mark_test, axes) && self.count)
            choose_axes(&self, axes);
        return VOLLEY_OK;
    }
    axes[0].key = (sort_key){plan->join.nearest, .descending = plan->join.is_greatest_nearest};
    for (size_t i = self.count; i-- > 0;)
        if (expr_equal(self.items[i].right, plan->join.nearest)) apply_bound(axes, &self.items[i]);
    return VOLLEY_OK;
}
