/* Lays out a join's stages, and collects its right input. */
#include "exec/join/join.h"
#include "expr/evaluator.h"

typedef struct collect_local {
    exec_local base;
    evaluator *columns;
} collect_local;

static volley_status collect_open(exec_local *base, volley_error *err) {
    const join *self = base->op->state;
    return evaluator_create(base->memory, self->right.exprs, self->plan->inputs.items[1]->columns,
                            &((collect_local *)base)->columns, err);
}

static volley_status collect_process(exec_local *base, const batch *input, batch *output UNUSED,
                                     volley_error *err) {
    const join *self = base->op->state;
    vector *columns = ALLOC(base->scratch, vector, self->right.layout.count);
    TRY(evaluator_run(((collect_local *)base)->columns, input, base->scratch, columns, err));
    batch rows = *input;
    rows.columns = columns;
    rows.column_count = self->right.layout.count;
    return row_store_append(self->store, base->worker, &rows, err);
}

static bool has_null(const vector *column, size_t count) {
    for (size_t row = 0; column->validity && row < count; row++)
        if (!bitmap_get(column->validity, row)) return true;
    return false;
}

static volley_status prepare_probing(void *state, size_t *task_count UNUSED, volley_error *err) {
    join *self = state;
    arena *memory = self->store->owner;
    self->dictionary_ids = ALLOC(memory, uint64_t, self->right.layout.count);
    for (uint32_t i = 0; i < self->right.layout.count; i++)
        self->dictionary_ids[i] = vector_new_dictionary_id();
    if (join_tracks_right_rows(self->kind))
        self->is_right_matched = NEW_ARRAY(memory, uint8_t, self->store->row_count);
    if (self->is_key_the_test)
        self->has_null_key =
            has_null(&self->store->columns[self->right.key_positions[0]], self->store->row_count);
    bool needs_a_match = self->kind == JOIN_INNER || self->kind == JOIN_SEMI ||
                         (self->is_right_matched && self->kind != JOIN_FULL);
    self->probe->is_satisfied = needs_a_match && self->store->row_count == 0;
    return VOLLEY_OK;
}

static volley_status append_all(arena *owner, expr_list *list, expr_list more, volley_error *err) {
    LIST_EACH (item, more) LIST_PUSH(owner, list, *item);
    return VOLLEY_OK;
}

static bool is_in_layout(void *builder, const expr *column) {
    return exec_position(builder, column) != POSITION_NONE;
}

static bool reads_only(exec_builder *builder, const expr *tree, const plan_node *input) {
    exec_use_layout(builder, input->columns);
    return !tree->is_volatile && expr_each_column(tree, is_in_layout, builder);
}

/* An uncorrelated IN can hash its test, since only whether either side has a NULL decides the rest.
 */
static bool is_test_hashable(exec_builder *builder, const plan_node *plan) {
    const expr *test = plan->join.mark_test;
    return test && !plan->join.keys.count && !plan->join.conditions.count &&
           test->kind == EXPR_COMPARE && test->op == COMPARE_EQ &&
           reads_only(builder, test->args[0], plan->inputs.items[0]) &&
           reads_only(builder, test->args[1], plan->inputs.items[1]);
}

static volley_status describe_side(exec_builder *builder, const plan_node *plan, expr_list keys,
                                   size_t side, join_side *out, volley_error *err) {
    expr_list columns = plan->inputs.items[side]->columns;
    TRY(append_all(builder->owner, &out->exprs, columns, err));
    TRY(append_all(builder->owner, &out->layout, columns, err));
    out->key_positions = ALLOC(builder->owner, uint32_t, keys.count);
    exec_use_layout(builder, columns);
    for (uint32_t i = 0; i < keys.count; i++) {
        const expr *key = keys.items[i]->args[side];
        out->key_positions[i] =
            key->kind == EXPR_COLUMN ? exec_position(builder, key) : out->layout.count;
        if (key->kind == EXPR_COLUMN) continue;
        LIST_PUSH(builder->owner, &out->exprs, key);
        LIST_PUSH(builder->owner, &out->layout, NEED(exec_new_column(builder, key->type)));
    }
    return VOLLEY_OK;
}

static volley_status describe_matching(exec_builder *builder, join *self, volley_error *err) {
    const plan_node *plan = self->plan;
    arena *owner = builder->owner;
    expr_list keys = {0};
    TRY(append_all(owner, &keys, plan->join.keys, err));
    self->is_key_the_test = is_test_hashable(builder, plan);
    if (plan->join.mark_test)
        LIST_PUSH(owner, self->is_key_the_test ? &keys : &self->mark_tests, plan->join.mark_test);
    TRY(describe_side(builder, plan, keys, 0, &self->left, err));
    TRY(describe_side(builder, plan, keys, 1, &self->right, err));
    for (uint32_t i = 0; i < keys.count; i++) {
        const expr *left = self->left.layout.items[self->left.key_positions[i]];
        const expr *right = self->right.layout.items[self->right.key_positions[i]];
        LIST_PUSH(owner, &self->keys, NEED(expr_compare(owner, keys.items[i]->op, left, right)));
    }
    TRY(append_all(owner, &self->checks, self->keys, err));
    return append_all(owner, &self->checks, plan->join.conditions, err);
}

static volley_status describe_pairs(exec_builder *builder, join *self, volley_error *err) {
    TRY(append_all(builder->owner, &self->pair_layout, self->left.layout, err));
    TRY(append_all(builder->owner, &self->pair_layout, self->right.layout, err));
    if (self->kind == JOIN_MARK)
        LIST_PUSH(builder->owner, &self->pair_layout, self->plan->join.mark);
    exec_use_layout(builder, self->pair_layout);
    LIST_EACH (check, self->checks)
        TRY(exec_positions_read(builder, *check, &self->checked_columns, err));
    LIST_EACH (test, self->mark_tests)
        TRY(exec_positions_read(builder, *test, &self->checked_columns, err));
    LIST_EACH (column, self->plan->columns)
        LIST_PUSH(builder->owner, &self->output_columns, exec_position(builder, *column));
    return VOLLEY_OK;
}

static volley_status add_index(exec_builder *builder, exec_node *node, join *self,
                               volley_error *err) {
    self->index = (join_index){
        .store = self->store,
        .keys = self->keys,
        .key_positions = self->right.key_positions,
        .is_membership_enough = join_tests_existence(self->kind) &&
                                !self->plan->join.conditions.count && !self->mark_tests.count,
    };
    node->sieves = NEW_ARRAY(builder->owner, sieve *, self->keys.count);
    for (uint32_t i = 0; i < self->keys.count; i++) {
        if (self->keys.items[i]->op != COMPARE_EQ) continue;
        key_set *values;
        TRY(key_set_create(builder, node, self->store, self->right.key_positions[i], &values, err));
        node->sieves[i] = &values->base;
        values->is_index_wanted = self->keys.count == 1;
        if (values->is_index_wanted) self->index.bitmap = values;
    }
    return join_index_add_steps(builder, node, &self->index, err);
}

volley_status exec_build_join(exec_builder *builder, exec_node *node, exec_operator *consumer,
                              volley_error *err) {
    static const exec_operator_ops collect_ops = {sizeof(collect_local), collect_open,
                                                  collect_process};
    static const exec_step preparing = {prepare_probing};
    const plan_node *plan = node->plan;
    assert(!plan->join.is_dependent);
    join *self = node->state = NEW(builder->owner, join);
    self->plan = plan;
    self->kind = plan->join.kind;
    TRY(describe_matching(builder, self, err));
    TRY(describe_pairs(builder, self, err));
    TRY(row_store_create(&node->memory, self->right.layout, builder->options->thread_count,
                         &self->store, err));
    self->probe = NEED(exec_new_operator(builder, node, &join_probe_ops, consumer));

    TRY(exec_build(builder, plan->inputs.items[1],
                   NEED(exec_new_operator(builder, node, &collect_ops, NULL)), err));
    TRY(row_store_add_concatenation(builder, node, self->store, err));
    TRY(add_index(builder, node, self, err));
    TRY(exec_add_step(builder, node, &preparing, self, err));
    TRY(exec_build(builder, plan->inputs.items[0], self->probe, err));
    if (!join_tracks_right_rows(self->kind)) return VOLLEY_OK;
    return exec_add_pipeline(
        builder, NEED(exec_new_operator(builder, node, &join_leftover_ops, consumer)), err);
}
