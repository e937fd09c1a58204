/* list_kernel.h: what the functions of lists, structs and maps share. A kernel that gives lists can
 * be written as the work for one row, which adds elements to work->result:
 *
 *     LIST_KERNEL(first_element) {
 *         nested_items list = LIST_ARG(0);
 *         return list_builder_add_from(&work->result, &list, 0, MIN(list.count, 1), err);
 *     }
 *
 * The body of a strict function sees no NULL argument. */
#pragma once
#include "base/cancel.h"
#include "expr/bind.h"
#include "expr/functions/row_kernel.h"
#include "expr/nested/item_set.h"
#include "vector/nested_build.h"

/* The items of an argument. A NULL has none. */
#define LIST_ARG(n) nested_open(nested_at(&row->call->args[n], row->at))
#define ELEMENT_TYPE(n) type_element(row->call->args[n].type)
#define ARG_IS_NULL(n) (!vector_is_valid(&row->call->args[n], row->at))

/* For the work on one row, which takes as long as its list is. */
static ALWAYS_INLINE MUST_USE volley_status list_poll(const nested_items *list, volley_error *err) {
    return UNLIKELY(list->count > 256) ? cancel_poll(err) : VOLLEY_OK;
}

/* The stored value of an argument, or NULL. */
static ALWAYS_INLINE const void *func_item(const func_row *row, size_t n) {
    const vector *arg = &row->call->args[n];
    if (!vector_is_valid(arg, row->at)) return NULL;
    return (const char *)arg->values + vector_slot(arg, row->at) * storage_width(arg->storage);
}

typedef struct list_work {
    list_builder result;
    item_set sets[2];
    arena *row_memory; /* Reset after each row. */
} list_work;

typedef volley_status list_row_kernel(list_work *work, const func_row *row, volley_error *err);
MUST_USE volley_status list_kernel_run(string_view *out, func_call *call, list_row_kernel *kernel,
                                       volley_error *err);
#define LIST_KERNEL(name)                                                                          \
    static list_row_kernel name##_row;                                                             \
    static volley_status name(void *out, func_call *call, volley_error *err) {                     \
        return list_kernel_run(out, call, name##_row, err);                                        \
    }                                                                                              \
    static volley_status name##_row(list_work *work, const func_row *row, volley_error *err)

/* Counts from 1, and from the end if negative. Returns an index, which may lie outside the list. */
static ALWAYS_INLINE int64_t list_index(int64_t position, size_t count) {
    return position < 0 ? position + (int64_t)count : position - 1;
}

/* The index of the first element that equals a stored value, or is NULL for NULL; or the count. */
size_t list_find(const nested_items *list, const void *item);

/* Tools for bind hooks. */

/* Stands for the elements of a list where types are chosen. NULL without memory. */
MUST_USE const expr *list_element_column(arena *owner, sql_type element);
MUST_USE volley_status list_cast_elements(arena *owner, const expr **list, sql_type element,
                                          volley_error *err);
/* Casts *item to the type in which it is compared with values of *type, and sets that. */
MUST_USE volley_status list_unify_item(arena *owner, sql_type *type, const expr **item,
                                       bool is_ordering, volley_error *err);
/* Hooks. The first casts all arguments to one type, which the result has if its row says ANY. The
 * second compares the second argument with the elements of the first. */
volley_status list_bind_common(func_binding *call, volley_error *err);
volley_status list_bind_search(func_binding *call, volley_error *err);
/* The text of an argument that must be a constant. `meaning` names it in the error. */
MUST_USE volley_status func_constant_text(const func_binding *call, size_t n, const char *meaning,
                                          const char **out, volley_error *err);
