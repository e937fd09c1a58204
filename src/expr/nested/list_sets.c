/* Functions that treat a list as the set of its elements that are not NULL. */
#include "expr/nested/list_kernel.h"

/* A constant argument is hashed once for the batch. */
static volley_status fill_from_arg(item_set *set, const func_row *row, size_t n,
                                   volley_error *err) {
    if (set->slots && row->call->args[n].shape == VECTOR_CONSTANT) return VOLLEY_OK;
    nested_items list = LIST_ARG(n);
    return item_set_fill(set, &list, ELEMENT_TYPE(n), err);
}

static bool holds(const item_set *set, const value *item) {
    return item_set_find(set, item) < set->count;
}

/* With a second argument, only the elements that it has too. */
LIST_KERNEL(distinct) {
    item_set *own = &work->sets[0], *other = row->call->arg_count > 1 ? &work->sets[1] : NULL;
    if (ARG_IS_NULL(0)) func_return_null(row->call, row->at);
    TRY(fill_from_arg(own, row, 0, err));
    if (other) TRY(fill_from_arg(other, row, 1, err));
    for (const value *item = own->items; item < own->items + own->count; item++)
        if (!other || holds(other, item)) TRY(list_builder_add(&work->result, &item->as, err));
    return VOLLEY_OK;
}

static volley_status count_distinct(void *out, func_call *call, volley_error *err) {
    item_set set = {.scratch = call->scratch};
    for (func_row row = func_first_row(call); row.at < call->count; row.at++) {
        TRY(fill_from_arg(&set, &row, 0, err));
        ((int128 *)out)[row.at] = set.count;
    }
    return VOLLEY_OK;
}

typedef enum overlap { HAS_ANY, FIRST_HAS_ALL, SECOND_HAS_ALL } overlap;

static volley_status test_overlap(void *out, func_call *call, volley_error *err) {
    overlap test = (overlap)call->node->function->variant;
    size_t hashed =
        test == HAS_ANY ? call->args[1].shape == VECTOR_CONSTANT : test == SECOND_HAS_ALL;
    item_set set = {.scratch = call->scratch};
    for (func_row each = func_first_row(call), *row = &each; row->at < call->count; row->at++) {
        TRY(fill_from_arg(&set, row, hashed, err));
        nested_items sought = LIST_ARG(!hashed);
        TRY(list_poll(&sought, err));
        bool is_decided = false;
        for (size_t i = 0; !is_decided && i < sought.count; i++) {
            value item = nested_value(&sought, i, ELEMENT_TYPE(0));
            is_decided = !item.is_null && holds(&set, &item) == (test == HAS_ANY);
        }
        ((uint8_t *)out)[row->at] = is_decided == (test == HAS_ANY);
    }
    return VOLLEY_OK;
}

#define OVERLAP(test)                                                                              \
    .params = {TYPE_LIST, TYPE_LIST}, .result = TYPE_BOOLEAN, .flags = ROW_TOTAL,                  \
    .variant = (test), .bind = list_bind_common, .kernel = test_overlap

const func_def list_set_functions[] = {
    {.name = "list_distinct",
     .aliases = {"array_distinct"},
     .params = {TYPE_LIST},
     .result = PARAM_ANY,
     .flags = ROW_TOTAL,
     .kernel = distinct,
     .doc = "Each element once, without NULL, in the order in which they first occur.",
     .example = {"list_distinct([4, NULL, 4])", "[4]"}},
    {.name = "list_unique",
     .aliases = {"array_unique"},
     .params = {TYPE_LIST},
     .result = TYPE_UBIGINT,
     .flags = ROW_TOTAL,
     .kernel = count_distinct,
     .doc = "Counts the distinct elements that are not NULL.",
     .example = {"list_unique([4, NULL, 4, 5])", "2"}},
    {.name = "list_intersect",
     .aliases = {"array_intersect"},
     .params = {TYPE_LIST, TYPE_LIST},
     .result = PARAM_ANY,
     .flags = FUNC_TAKES_CONSTANTS,
     .bind = list_bind_common,
     .kernel = distinct,
     .doc = "The distinct elements of the first list that the second has. A second that is NULL "
            "has none.",
     .example = {"list_intersect([4, 5, 5], [5, 6])", "[5]"}},
    {.name = "list_has_any",
     .aliases = {"array_has_any", "&&"},
     OVERLAP(HAS_ANY),
     .doc = "Whether the lists share an element that is not NULL.",
     .example = {"list_has_any([4, 5], [5, 6])", "true"}},
    {.name = "list_has_all",
     .aliases = {"array_has_all", "@>"},
     OVERLAP(FIRST_HAS_ALL),
     .doc = "Whether the first list has each element of the second that is not NULL.",
     .example = {"list_has_all([4, 5], [5, 6])", "false"}},
    {.name = "<@",
     OVERLAP(SECOND_HAS_ALL),
     .doc = "The same the other way round.",
     .example = {"[5] <@ [4, 5]", "true"}},
    {0},
};
