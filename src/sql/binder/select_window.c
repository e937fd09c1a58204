/* The window calls of one SELECT, and the nodes that compute them.
 *
 * Calls share a node, and so a sort, where the keys of one begin those of another. The order of
 * partition keys is free, so PARTITION BY b, a rides on PARTITION BY a ORDER BY b, c. */
#include "sql/binder/select.h"

#include "vector/hash.h"

#include <stdlib.h>

static bool uses_equal(const window_use *a, const window_use *other) {
    if (a->keys.count != other->keys.count || !window_call_equal(&a->call, &other->call))
        return false;
    for (uint32_t i = 0; i < a->keys.count; i++)
        if (!sort_key_equal(a->keys.items[i], other->keys.items[i])) return false;
    return true;
}

volley_status select_each_window_expr(window_use *use, window_expr_visitor *visit, void *context,
                                      volley_error *err) {
    LIST_EACH (key, use->keys) TRY(visit(context, &key->column, err));
    return window_call_each_expr(&use->call, visit, context, err);
}

static volley_status add_hash(void *hash, const expr **slot, UNUSED volley_error *err) {
    *(uint64_t *)hash = hash_combine(*(uint64_t *)hash, (*slot)->hash);
    return VOLLEY_OK;
}

/* Sets *out to the column of this call, or of an equal one. */
static volley_status add_use(binder *b, select_binding *select, window_use use, const char *name,
                             const expr **out, volley_error *err) {
    uint64_t hash = name_hash(use.call.call.name);
    TRY(select_each_window_expr(&use, add_hash, &hash, err));
    HASH_INDEX_EACH (i, &select->window_index, hash) {
        *out = select->windows.items[i].result;
        if (uses_equal(&select->windows.items[i], &use)) return VOLLEY_OK;
    }
    *out = use.result = NEED(plan_new_column(b->context, name, use.call.call.type));
    LIST_PUSH(b->owner, &select->windows, use);
    return hash_index_add(b->owner, &select->window_index, hash, err);
}

volley_status select_bind_window(binder *b, scope *s, const ast_expr *node, const expr **out,
                                 volley_error *err) {
    clause saved = s->clause;
    select_binding *select = s->select;
    if (node->over && !saved.allows_windows)
        return error_set(err, VOLLEY_INVALID, "window function \"%s\" is not allowed in %s",
                         node->text, saved.name);
    window_use use;
    if (!node->over) return bind_window_use(b, s, node, &use, err); /* It says what is wrong. */

    /* An alias binds its item again, and must get the same column even for ORDER BY random(). */
    select->call_use_count++;
    uint64_t hash = hash_integer((uintptr_t)node);
    HASH_INDEX_EACH (i, &select->window_site_index, hash) {
        *out = select->window_sites.items[i].result;
        if (select->window_sites.items[i].syntax == node) return VOLLEY_OK;
    }
    size_t volatile_calls = b->volatile_calls;
    s->clause = (clause){.name = "another window function",
                         .attachments = &select->before_windows,
                         .uses = &select->item_uses,
                         .visible_aliases = saved.visible_aliases,
                         .is_after_grouping = saved.is_after_grouping};
    TRY(bind_window_use(b, s, node, &use, err));
    s->clause = saved;
    TRY(add_use(b, select, use, NEED(select_print(b, node)), out, err));
    if (b->volatile_calls == volatile_calls) return VOLLEY_OK;
    LIST_PUSH(b->owner, &select->window_sites, (window_site){node, *out});
    return hash_index_add(b->owner, &select->window_site_index, hash, err);
}

/* A column that the projection beneath the windows computes. */
typedef struct window_input {
    const expr *column;
    uint32_t partition_uses; /* The calls that partition by it. */
    uint32_t stamp;
} window_input;

typedef struct window_planner {
    binder *b;
    plan_node *project;
    expr_map inputs; /* From each expression, and from its column, to the window_input. */
    uint32_t stamp;
} window_planner;

static volley_status read_column(window_planner *self, const expr **slot, volley_error *err) {
    const expr *tree = *slot;
    window_input *input = expr_map_find(&self->inputs, tree);
    if (!input) {
        text_builder name = {.owner = self->b->owner};
        expr_print(&name, tree);
        TRY(bind_project(self->b, self->project, NEED(text_finish(&name)), tree, err));
        input = NEW(self->b->owner, window_input);
        input->column = self->project->columns.items[self->project->columns.count - 1];
        NEED(expr_map_enter(&self->inputs, tree))->item = input;
        NEED(expr_map_enter(&self->inputs, input->column))->item = input;
    }
    *slot = input->column;
    return VOLLEY_OK;
}

static volley_status read_operand(void *self, const expr **slot, volley_error *err) {
    return (*slot)->kind == EXPR_CONSTANT ? VOLLEY_OK : read_column(self, slot, err);
}

static window_input *input_of(const window_planner *self, const sort_key *key) {
    return expr_map_find(&self->inputs, key->column);
}

/* Makes the call read columns of the projection, with each partition key once. */
static volley_status read_inputs(window_planner *self, window_use *use, volley_error *err) {
    window_call *call = &use->call;
    sort_key_list keys = {0};
    uint32_t written_count = call->partition_key_count;
    self->stamp++;
    for (uint32_t i = 0; i < use->keys.count; i++) {
        sort_key *key = &use->keys.items[i];
        TRY(read_column(self, &key->column, err));
        window_input *input = input_of(self, key);
        if (i < written_count && input->stamp == self->stamp) {
            call->partition_key_count--;
            continue;
        }
        input->stamp = self->stamp;
        input->partition_uses += i < written_count;
        LIST_PUSH(self->b->owner, &keys, *key);
    }
    use->keys = keys;
    call->peer_key_count = keys.count;
    return window_call_each_expr(call, read_operand, self, err);
}

/* The keys that most calls partition by come first, so that more calls begin alike. */
static int compare_keys(const void *a, const void *other, void *self) {
    const window_input *x = input_of(self, a), *y = input_of(self, other);
    int order = COMPARE(y->partition_uses, x->partition_uses);
    return order ? order : COMPARE(x->column->column.id, y->column->column.id);
}

/* Calls without keys come first, since they follow the order of the input. Then the longest keys
 * do, for shorter ones to join. */
static int compare_uses(const void *a, const void *other) {
    const window_use *x = a, *y = other;
    if (!x->keys.count != !y->keys.count) return x->keys.count ? 1 : -1;
    int order = COMPARE(y->keys.count, x->keys.count);
    return order ? order : COMPARE(x->result->column.id, y->result->column.id);
}

/* The call's partition keys bear the current stamp. */
static bool serves(const window_planner *self, const plan_node *node, const window_use *use) {
    sort_key_list keys = node->window.keys;
    uint32_t partition_key_count = use->call.partition_key_count;
    if (keys.count < use->keys.count) return false;
    for (uint32_t i = 0; i < use->keys.count; i++) {
        if (i >= partition_key_count) {
            if (!sort_key_equal(keys.items[i], use->keys.items[i])) return false;
            continue;
        }
        if (input_of(self, &keys.items[i])->stamp != self->stamp) return false;
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (keys.items[earlier].column == keys.items[i].column) return false;
    }
    return true;
}

static volley_status place(window_planner *self, window_use *use, plan_node **top,
                           volley_error *err) {
    binder *b = self->b;
    self->stamp++;
    for (uint32_t i = 0; i < use->call.partition_key_count; i++)
        input_of(self, &use->keys.items[i])->stamp = self->stamp;
    plan_node *node = *top;
    while (node != self->project && !serves(self, node, use)) node = node->inputs.items[0];
    if (node == self->project) {
        if (use->call.partition_key_count)
            qsort_r(use->keys.items, use->call.partition_key_count, sizeof(sort_key), compare_keys,
                    self);
        TRY(bind_push_node(b, PLAN_WINDOW, top, err));
        node = *top;
        node->window.keys = use->keys;
    }
    LIST_PUSH(b->owner, &node->window.calls, use->call);
    LIST_PUSH(b->owner, &node->window.results, use->result);
    return VOLLEY_OK;
}

/* Only the last node lists its columns, since nothing is built on the others. */
volley_status bind_push_windows(binder *b, window_use_list uses, plan_node **top,
                                volley_error *err) {
    expr_list passed = (*top)->columns;
    TRY(bind_push_extension(b, top, err));
    window_planner self = {.b = b, .project = *top, .inputs.owner = b->owner};
    LIST_EACH (use, uses) TRY(read_inputs(&self, use, err));
    qsort(uses.items, uses.count, sizeof *uses.items, compare_uses);
    LIST_EACH (use, uses) TRY(place(&self, use, top, err));
    LIST_EACH (column, passed) LIST_PUSH(b->owner, &(*top)->columns, *column);
    LIST_EACH (use, uses) LIST_PUSH(b->owner, &(*top)->columns, use->result);
    return VOLLEY_OK;
}

volley_status select_push_windows(binder *b, select_binding *select, plan_node **top,
                                  volley_error *err) {
    if (!select->windows.count) return VOLLEY_OK;
    TRY(bind_attach(b, select->before_windows, top, err));
    TRY(bind_push_windows(b, select->windows, top, err));
    return bind_push_filters(b, select->qualify, top, err);
}

/* DISTINCT ON (k) ... ORDER BY o => QUALIFY row_number() OVER (PARTITION BY k ORDER BY o) = 1. */
volley_status select_push_distinct_on(binder *b, order_term_list keys, order_term_list order,
                                      plan_node **top, volley_error *err) {
    expr_list columns = (*top)->columns;
    sql_type type = type_of(TYPE_BIGINT);
    window_use use = {.call = window_row_number(keys.count),
                      .result = NEED(plan_new_column(b->context, "row_number", type))};
    bool *is_key = NEW_ARRAY(b->owner, bool, columns.count);
    LIST_EACH (term, keys) {
        is_key[term->item] = true;
        LIST_PUSH(b->owner, &use.keys, (sort_key){columns.items[term->item]});
    }
    LIST_EACH (term, order)
        if (!is_key[term->item])
            LIST_PUSH(b->owner, &use.keys,
                      (sort_key){columns.items[term->item], term->descending, term->nulls_first});
    TRY(bind_push_windows(b, (window_use_list){&use, 1}, top, err));
    TRY(bind_push_passing(b, PLAN_FILTER, top, err));
    const expr *one = NEED(expr_constant(b->owner, value_from_integer(type, 1)));
    LIST_PUSH(b->owner, &(*top)->filter.conditions,
              NEED(expr_compare(b->owner, COMPARE_EQ, use.result, one)));
    TRY(bind_push_node(b, PLAN_PROJECT, top, err));
    LIST_EACH (column, columns) TRY(bind_project(b, *top, (*column)->column.name, *column, err));
    return VOLLEY_OK;
}
