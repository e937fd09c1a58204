/* Functions that make a list from values or from the elements of other lists. */
#include "base/name.h"
#include "expr/nested/list_kernel.h"
#include "expr/order.h"
#include "vector/selection.h"

static volley_status add_all(list_work *work, const nested_items *list, volley_error *err) {
    return list_builder_add_from(&work->result, list, 0, list->count, err);
}

/* Adds NULL for an index outside the list. */
static volley_status add_element(list_work *work, const nested_items *list, size_t index,
                                 volley_error *err) {
    value_payload item;
    return list_builder_add(&work->result, nested_get(list, index, &item) ? &item : NULL, err);
}

static volley_status bind_list_value(func_binding *call, volley_error *err) {
    call->type = type_of(TYPE_NULL);
    if (call->count) TRY(list_bind_common(call, err));
    return type_list(call->owner, call->count ? call->args[0]->type : call->type, &call->type, err);
}

LIST_KERNEL(list_row_by_row) {
    for (size_t n = 0; n < row->call->arg_count; n++)
        TRY(list_builder_add(&work->result, func_item(row, n), err));
    return VOLLEY_OK;
}

static volley_status list_value(void *out, func_call *call, volley_error *err) {
    bool is_dense = call->arg_count > 0;
    for (size_t n = 0; n < call->arg_count; n++) is_dense &= !call->args[n].validity;
    if (!is_dense) return list_row_by_row(out, call, err);
    return list_pack_columns(out, call->args, call->arg_count, call->count, call->scratch, err);
}

static volley_status bind_join_operator(func_binding *call, volley_error *err) {
    for (size_t n = 0; n < call->count; n++) {
        if (call->args[n]->type.id == TYPE_LIST || call->args[n]->type.id == TYPE_NULL) continue;
        error_format(err, VOLLEY_INVALID, "cannot concatenate %s and %s",
                     type_name(call->args[0]->type).text, type_name(call->args[1]->type).text);
        return error_hint(err, "To add an element, call list_append or list_prepend.");
    }
    return list_bind_common(call, err);
}

LIST_KERNEL(concatenate) {
    for (size_t n = 0; n < row->call->arg_count; n++) {
        nested_items list = LIST_ARG(n);
        TRY(add_all(work, &list, err));
    }
    return VOLLEY_OK;
}

/* Casts the elements of one argument and the value of another to a common type. */
static volley_status unify_with_elements(func_binding *call, size_t list, size_t item,
                                         volley_error *err) {
    sql_type element = type_element(call->args[list]->type);
    const expr *pair[] = {NEED(list_element_column(call->owner, element)), call->args[item]};
    if (pair[1]->type.id != TYPE_VARCHAR) /* A number keeps its type even as a literal. */
        TRY(expr_bind_cast(call->owner, pair[1], pair[1]->type, false, &pair[1], err));
    TRY(expr_common_type(call->owner, pair, 2, call->function->name, &element, err));
    TRY(expr_bind_cast(call->owner, pair[1], element, false, &call->args[item], err));
    TRY(list_cast_elements(call->owner, &call->args[list], element, err));
    call->type = call->args[list]->type;
    return VOLLEY_OK;
}

enum { ITEM_IS_FIRST_ARG = 1, ADDS_IN_FRONT = 2 };

static volley_status bind_insert(func_binding *call, volley_error *err) {
    size_t list = call->function->variant & ITEM_IS_FIRST_ARG;
    return unify_with_elements(call, list, !list, err);
}

LIST_KERNEL(insert) {
    size_t n = row->variant & ITEM_IS_FIRST_ARG;
    nested_items list = LIST_ARG(n);
    if (!(row->variant & ADDS_IN_FRONT)) TRY(add_all(work, &list, err));
    TRY(list_builder_add(&work->result, func_item(row, !n), err));
    return row->variant & ADDS_IN_FRONT ? add_all(work, &list, err) : VOLLEY_OK;
}

LIST_KERNEL(reverse) {
    nested_items list = LIST_ARG(0);
    for (size_t i = list.count; i-- > 0;) TRY(add_element(work, &list, i, err));
    return VOLLEY_OK;
}

static volley_status bind_flatten(func_binding *call, volley_error *err) {
    sql_type element = type_element(call->type);
    if (element.id == TYPE_NULL)
        return list_cast_elements(call->owner, call->args, call->type, err);
    call->type = element;
    if (element.id == TYPE_LIST) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "flatten() takes a list of lists, not %s",
                     type_name(call->args[0]->type).text);
}

LIST_KERNEL(flatten) {
    nested_items lists = LIST_ARG(0);
    for (size_t i = 0; i < lists.count; i++) {
        string_view inner = {0};
        nested_get(&lists, i, &inner);
        nested_items list = nested_open(&inner);
        TRY(add_all(work, &list, err));
    }
    return VOLLEY_OK;
}

LIST_KERNEL(repeat) {
    nested_items list = LIST_ARG(0);
    size_t times = list.count ? (size_t)MAX(ARG(int64_t, 1), 0) : 0;
    TRY(list_check_count((uint128)times * list.count, err));
    TRY(list_builder_reserve(&work->result, times * list.count, err));
    while (times-- > 0) TRY(add_all(work, &list, err));
    return VOLLEY_OK;
}

static volley_status bind_resize(func_binding *call, volley_error *err) {
    sql_type element = type_element(call->type);
    if (element.id == TYPE_NULL) return unify_with_elements(call, 0, 2, err);
    return expr_bind_cast(call->owner, call->args[2], element, false, &call->args[2], err);
}

LIST_KERNEL(resize) {
    if (ARG_IS_NULL(0)) func_return_null(row->call, row->at);
    if (ARG_IS_NULL(0) || ARG_IS_NULL(1)) return VOLLEY_OK;
    if (ARG(int64_t, 1) < 0) return REFUSE_ROW("negative size");
    nested_items list = LIST_ARG(0);
    size_t size = (size_t)ARG(int64_t, 1);
    TRY(list_builder_reserve(&work->result, size, err));
    TRY(list_builder_add_from(&work->result, &list, 0, MIN(size, list.count), err));
    const void *filler = row->call->arg_count > 2 ? func_item(row, 2) : NULL;
    while (work->result.count < size) TRY(list_builder_add(&work->result, filler, err));
    return VOLLEY_OK;
}

/* The variant is the type of the second list's elements: positions, or a mask. */
static volley_status bind_pick(func_binding *call, volley_error *err) {
    return list_cast_elements(call->owner, &call->args[1], type_of(call->function->variant), err);
}

LIST_KERNEL(pick) {
    nested_items list = LIST_ARG(0), choices = LIST_ARG(1);
    for (size_t i = 0; i < choices.count; i++) {
        value_payload choice;
        if (!nested_get(&choices, i, &choice)) return REFUSE_ROW("NULL among the choices");
        if (row->variant == TYPE_BIGINT) {
            TRY(add_element(work, &list, (size_t)choice.i64 - 1, err));
        } else if (choice.boolean) {
            TRY(add_element(work, &list, i, err));
        }
    }
    return VOLLEY_OK;
}

/* A last BOOLEAN argument says whether to stop at the end of the shortest list. */
static volley_status bind_zip(func_binding *call, volley_error *err) {
    size_t count =
        call->count - (call->count > 1 && call->args[call->count - 1]->type.id == TYPE_BOOLEAN);
    field *fields = ALLOC(call->owner, field, count);
    for (size_t n = 0; n < count; n++) {
        sql_type type = call->args[n]->type;
        if (type.id != TYPE_LIST && type.id != TYPE_NULL)
            return error_set(err, VOLLEY_INVALID, "list_zip() takes lists, not %s",
                             type_name(type).text);
        fields[n] = (field){"", type.id == TYPE_LIST ? type_element(type) : type};
        TRY(list_cast_elements(call->owner, &call->args[n], fields[n].type, err));
    }
    TRY(type_struct(fields, count, &call->type, err));
    return type_list(call->owner, call->type, &call->type, err);
}

LIST_KERNEL(zip) {
    sql_type tuple = work->result.element;
    size_t width = tuple.member_count;
    const uint8_t *truncates = row->call->arg_count > width ? func_item(row, width) : NULL;
    nested_items *lists = ALLOC(work->row_memory, nested_items, width);
    value *fields = ALLOC(work->row_memory, value, width);
    size_t shortest = SIZE_MAX, longest = 0;
    for (size_t n = 0; n < width; n++) {
        lists[n] = LIST_ARG(n);
        shortest = MIN(shortest, lists[n].count);
        longest = MAX(longest, lists[n].count);
    }
    for (size_t i = 0; i < (truncates && *truncates ? shortest : longest); i++) {
        for (size_t n = 0; n < width; n++)
            fields[n] = nested_value(&lists[n], i, tuple.members[n].type);
        string_view zipped;
        TRY(struct_make(fields, width, work->row_memory, &zipped, err));
        TRY(list_builder_add(&work->result, &zipped, err));
    }
    return VOLLEY_OK;
}

enum { SORTS_BACKWARDS = 1, GIVES_POSITIONS = 2 };

static volley_status read_option(func_binding *call, size_t n, const char *const words[2],
                                 bool *out, volley_error *err) {
    const char *given;
    TRY(func_constant_text(call, n, "the order", &given, err));
    *out = name_equal(given, words[1]);
    if (*out || name_equal(given, words[0])) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "%s() takes '%s' or '%s', not '%.50s'",
                     call->function->name, words[0], words[1], given);
}

/* Leaves the list and two booleans: whether to descend, and whether NULLs come first. */
static volley_status bind_sort(func_binding *call, volley_error *err) {
    static const char *const directions[] = {"ASC", "DESC"}, *const nulls[] = {"NULLS LAST",
                                                                               "NULLS FIRST"};
    bool descends = call->function->variant & SORTS_BACKWARDS, nulls_first = false;
    size_t n = 1;
    if (n < call->count && !descends) TRY(read_option(call, n++, directions, &descends, err));
    if (n < call->count) TRY(read_option(call, n, nulls, &nulls_first, err));
    const expr *args[] = {call->args[0], NEED(expr_boolean(call->owner, descends)),
                          NEED(expr_boolean(call->owner, nulls_first))};
    call->args = NEED(arena_copy(call->owner, args, sizeof args));
    call->count = COUNT_OF(args);
    if (!(call->function->variant & GIVES_POSITIONS)) return VOLLEY_OK;
    return type_list(call->owner, type_of(TYPE_BIGINT), &call->type, err);
}

LIST_KERNEL(sort) {
    nested_items list = LIST_ARG(0);
    list_builder elements = list_builder_init(ELEMENT_TYPE(0), work->row_memory);
    TRY(list_builder_add_from(&elements, &list, 0, list.count, err));
    vector column = list_builder_elements(&elements);
    sort_key key = {.descending = ARG(uint8_t, 1), .nulls_first = ARG(uint8_t, 2)};
    uint32_t *order = ALLOC(work->row_memory, uint32_t, list.count);
    selection_fill(order, 0, list.count);
    TRY(sort_rows(&(sort_input){&key, &column, 1}, order, list.count, work->row_memory, err));
    for (size_t i = 0; i < list.count; i++) {
        if (row->variant & GIVES_POSITIONS) {
            TRY(list_builder_add(&work->result, &(value_payload){.i64 = order[i] + 1}, err));
        } else {
            TRY(add_element(work, &list, order[i], err));
        }
    }
    return VOLLEY_OK;
}

#define MAKES_LIST(function, function_flags, ...)                                                  \
    .params = {__VA_ARGS__}, .result = PARAM_ANY, .flags = (function_flags), .kernel = function
#define LIST_VALUE(function_flags, ...)                                                            \
    .name = "list_value", .aliases = {"list_pack"}, .bind = bind_list_value,                       \
    MAKES_LIST(list_value, function_flags, __VA_ARGS__)
#define JOIN_OPERATOR(...)                                                                         \
    .name = "||", MAKES_LIST(concatenate, ROW_TOTAL, __VA_ARGS__), .bind = bind_join_operator
#define INSERT(how, ...)                                                                           \
    MAKES_LIST(insert, FUNC_TAKES_CONSTANTS, __VA_ARGS__), .variant = (how), .bind = bind_insert
#define RESIZE(...)                                                                                \
    .name = "list_resize", .aliases = {"array_resize"},                                            \
    MAKES_LIST(resize, FUNC_TAKES_CONSTANTS | FUNC_CAN_FAIL, __VA_ARGS__)
#define PICK(type)                                                                                 \
    MAKES_LIST(pick, ROW_PARTIAL, TYPE_LIST, TYPE_LIST), .variant = (type), .bind = bind_pick
#define SORT(suffix, how, ...)                                                                     \
    .name = "list_" suffix, .aliases = {"array_" suffix}, .variant = (how), .bind = bind_sort,     \
    MAKES_LIST(sort, ROW_TOTAL, __VA_ARGS__)

const func_def list_make_functions[] = {
    {LIST_VALUE(FUNC_VARIADIC | FUNC_TAKES_CONSTANTS, PARAM_ANY),
     .doc = "`[a, b]`: the list of the arguments, NULLs too.",
     .example = {"list_value(4, NULL)", "[4, NULL]"}},
    {LIST_VALUE(0, 0)},
    {JOIN_OPERATOR(TYPE_LIST, PARAM_ANY), .doc = "Joins two lists.",
     .example = {"[4] || [5, 6]", "[4, 5, 6]"}},
    {JOIN_OPERATOR(PARAM_ANY, TYPE_LIST)},
    {.name = "list_concat",
     .aliases = {"list_cat", "array_concat", "array_cat", "concat"},
     MAKES_LIST(concatenate, FUNC_VARIADIC | FUNC_TAKES_CONSTANTS, TYPE_LIST),
     .bind = list_bind_common,
     .doc = "Joins lists, skipping NULLs.",
     .example = {"list_concat([4], NULL, [5])", "[4, 5]"}},
    {.name = "list_append",
     .aliases = {"array_append", "array_push_back"},
     INSERT(0, TYPE_LIST, PARAM_ANY),
     .doc = "Adds an element at the end. A NULL list counts as empty.",
     .example = {"list_append([4], 5)", "[4, 5]"}},
    {.name = "list_prepend",
     .aliases = {"array_prepend"},
     INSERT(ADDS_IN_FRONT | ITEM_IS_FIRST_ARG, PARAM_ANY, TYPE_LIST),
     .doc = "Adds an element at the start. A NULL list counts as empty.",
     .example = {"list_prepend(3, [4])", "[3, 4]"}},
    {.name = "array_push_front",
     INSERT(ADDS_IN_FRONT, TYPE_LIST, PARAM_ANY),
     .doc = "The same, with the list first.",
     .example = {"array_push_front([4], 3)", "[3, 4]"}},
    {.name = "list_reverse",
     .aliases = {"array_reverse"},
     MAKES_LIST(reverse, ROW_TOTAL, TYPE_LIST),
     .doc = "The elements from last to first.",
     .example = {"list_reverse([4, 5])", "[5, 4]"}},
    {.name = "flatten",
     MAKES_LIST(flatten, ROW_TOTAL, TYPE_LIST),
     .bind = bind_flatten,
     .doc = "Joins the lists in a list, skipping NULLs.",
     .example = {"flatten([[4], [5, 6]])", "[4, 5, 6]"}},
    {.name = "repeat",
     MAKES_LIST(repeat, ROW_PARTIAL, TYPE_LIST, TYPE_BIGINT),
     .doc = "The elements n times over.",
     .example = {"repeat([4, 5], 2)", "[4, 5, 4, 5]"}},
    {RESIZE(TYPE_LIST, TYPE_BIGINT),
     .doc = "Cuts the list to a length, or fills it up with NULL or a value.",
     .example = {"list_resize([4], 3, 0)", "[4, 0, 0]"}},
    {RESIZE(TYPE_LIST, TYPE_BIGINT, PARAM_ANY), .bind = bind_resize},
    {.name = "list_select",
     .aliases = {"array_select"},
     PICK(TYPE_BIGINT),
     .doc = "The elements at the positions in the second list.",
     .example = {"list_select([4, 5, 6], [3, 1])", "[6, 4]"}},
    {.name = "list_where",
     .aliases = {"array_where"},
     PICK(TYPE_BOOLEAN),
     .doc = "The elements for which the second list has true.",
     .example = {"list_where([4, 5], [false, true])", "[5]"}},
    {.name = "list_zip",
     .aliases = {"array_zip"},
     MAKES_LIST(zip, FUNC_VARIADIC | FUNC_TAKES_CONSTANTS, PARAM_ANY),
     .bind = bind_zip,
     .doc = "A tuple for each position of the longest list or, after a last argument of true, the "
            "shortest.",
     .example = {"list_zip([4, 5], ['a'])", "[(4, a), (5, NULL)]"}},
    {SORT("sort", 0, TYPE_LIST),
     .doc =
         "Sorts the elements. The options are 'ASC' or 'DESC', and 'NULLS LAST' or 'NULLS FIRST'.",
     .example = {"list_sort([5, NULL, 6], 'DESC')", "[6, 5, NULL]"}},
    {SORT("sort", 0, TYPE_LIST, TYPE_VARCHAR)},
    {SORT("sort", 0, TYPE_LIST, TYPE_VARCHAR, TYPE_VARCHAR)},
    {SORT("reverse_sort", SORTS_BACKWARDS, TYPE_LIST),
     .doc = "Sorts from the greatest down. The option is 'NULLS LAST' or 'NULLS FIRST'.",
     .example = {"list_reverse_sort([4, 6, 5])", "[6, 5, 4]"}},
    {SORT("reverse_sort", SORTS_BACKWARDS, TYPE_LIST, TYPE_VARCHAR)},
    {SORT("grade_up", GIVES_POSITIONS, TYPE_LIST),
     .doc = "The positions of the elements, in the order of `list_sort`.",
     .example = {"list_grade_up([6, 4, 5])", "[2, 3, 1]"}},
    {SORT("grade_up", GIVES_POSITIONS, TYPE_LIST, TYPE_VARCHAR)},
    {SORT("grade_up", GIVES_POSITIONS, TYPE_LIST, TYPE_VARCHAR, TYPE_VARCHAR)},
    {0},
};
