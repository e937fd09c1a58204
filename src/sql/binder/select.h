/* select.h: the state of one SELECT while it is bound.
 *
 * Every clause is first bound over the columns of FROM, with a new column for each aggregate call.
 * Only then is it known whether the query groups. If it does, what follows the grouping is
 * rewritten to read the keys. A key that is a plain column keeps its id, so subqueries that read it
 * need no rewriting. */
#pragma once
#include "expr/expr_map.h"
#include "plan/id_map.h"
#include "sql/binder/nested.h"

typedef struct select_item {
    const ast_expr *syntax;     /* NULL for a column of `*`. */
    const scope_column *source; /* That column, until its scope changes. */
    const char *name;
    bool is_alias; /* The user gave the name. */
    size_t position, text_bytes;
    const expr *value;
    const expr *key; /* The key column, if GROUP BY names this item. */
} select_item;

typedef struct key_text {
    const char *text;
    const expr *column;
} key_text;

typedef struct grouping_set {
    bool *has_key; /* By key. */
    uint32_t key_count;
} grouping_set;

/* A call of GROUPING. */
typedef struct grouping_mask {
    const expr *column;
    int64_t *by_set;
} grouping_mask;

/* A window call. Its keys are any expressions, until it is put in the plan. */
typedef struct window_use {
    window_call call;
    sort_key_list keys;
    const expr *result;
} window_use;
typedef LIST(window_use) window_use_list;

/* A call with something volatile in it. */
typedef struct window_site {
    const ast_expr *syntax;
    const expr *result;
} window_site;

struct select_binding {
    column_id input_first, input_end; /* The ids that FROM defines. */

    LIST(select_item) items; /* The result, then the keys that only ORDER BY has. */
    uint32_t result_count;
    hash_index item_index; /* By name, for the result. */

    expr_list keys, key_columns;
    expr_map key_map;        /* From each key to its column. */
    expr_list junction_keys; /* Those that are an AND or an OR. */
    /* A key with a subquery binds to another tree each time, so it is matched as text. */
    LIST(key_text) key_texts;
    hash_index key_text_index;

    /* With grouping sets a key can be NULL where its column is not, so it never keeps the id. */
    bool has_sets;
    LIST(grouping_set) sets;
    LIST(grouping_mask) masks;
    id_map key_numbers; /* From each key's column to its place, counted from 1. */
    const scope *outer;
    size_t outer_reads; /* Before FROM was bound. */

    aggregate_list calls;
    expr_list call_columns;
    hash_index call_index;
    size_t call_use_count;

    attachment_list before_grouping; /* For the keys and the arguments of aggregates. */
    attachment_list after_grouping;  /* For the items. */
    unnest_set key_unnests, item_unnests;
    column_use_list item_uses;
    conjunct_list having;

    window_use_list windows;
    LIST(window_site) window_sites;
    hash_index window_index, window_site_index;
    attachment_list before_windows; /* For their keys and arguments. */
    conjunct_list qualify;
};

/* bind_select.c */

MUST_USE volley_status bind_select(binder *b, scope *outer, const ast_query *query, plan_node **out,
                                   volley_error *err);
/* Starts a clause that comes after the grouping. */
void select_enter_output_clause(scope *s, const char *name);
/* Applies the ORDER BY of a query that is not a SELECT to its result. */
MUST_USE volley_status bind_order_of_result(binder *b, scope *outer, const ast_query *query,
                                            plan_node **top, volley_error *err);

/* select_list.c */

/* Lists the items and expands stars, but binds nothing. */
MUST_USE volley_status select_list_items(binder *b, scope *s, const ast_query *query,
                                         volley_error *err);
MUST_USE volley_status select_add_item(binder *b, select_binding *select, select_item item,
                                       volley_error *err);
MUST_USE volley_status select_expand_star(binder *b, scope *own, const ast_select_item *source,
                                          volley_error *err);
/* For an item without an alias. A column of FROM keeps the case in which its table spells it. */
MUST_USE volley_status select_name_item(binder *b, const scope *s, const ast_expr *node,
                                        const char **out, volley_error *err);
/* The item that has this alias and that the current clause may name, or NULL. */
select_item *select_find_alias(const scope *s, const char *name);
/* Binds an item in the current clause. */
MUST_USE volley_status select_bind_item(binder *b, scope *s, const select_item *item,
                                        const expr **out, volley_error *err);
/* The same where an alias stands for it. */
MUST_USE volley_status select_bind_alias(binder *b, scope *s, const select_item *item,
                                         const expr **out, volley_error *err);
/* The item that a whole number in GROUP BY or ORDER BY counts to. NULL for any other expression. */
MUST_USE volley_status select_find_ordinal(const scope *s, const ast_expr *node, select_item **out,
                                           volley_error *err);
MUST_USE const char *select_print(binder *b, const ast_expr *node);
/* `table.column` for one column of `table.*`. NULL without memory. */
MUST_USE const ast_expr *select_reference(binder *b, const ast_expr *star,
                                          const scope_column *column);

/* select_columns.c */

/* Appends the item, or if it has a COLUMNS(...), a copy of it for each column. */
MUST_USE volley_status select_expand_columns(binder *b, scope *s, ast_select_item item,
                                             ast_select_item_list *out, volley_error *err);
/* Replaces a SELECT with one in which that has been done wherever it is allowed. */
MUST_USE volley_status select_expand_query(binder *b, scope *s, const ast_query **query,
                                           volley_error *err);

/* select_group.c */

MUST_USE volley_status select_bind_keys(binder *b, scope *s, const ast_query *query,
                                        volley_error *err);
/* Sets *column to the key's column. */
MUST_USE volley_status select_add_key(binder *b, select_binding *select, const expr *key,
                                      const char *name, const expr **column, volley_error *err);
/* The column of the key that equals this expression, or NULL. */
const expr *select_find_key(const select_binding *select, const expr *tree);
/* The same for a key with a subquery. */
MUST_USE volley_status select_find_key_text(binder *b, const select_binding *select,
                                            const ast_expr *node, const expr **out,
                                            volley_error *err);
MUST_USE volley_status select_bind_aggregate(binder *b, scope *s, const ast_expr *node,
                                             const expr **out, volley_error *err);
/* Binds the arguments, ORDER BY, DISTINCT and FILTER of a call, in the scope's current clause. */
MUST_USE volley_status select_bind_aggregate_call(binder *b, scope *s, const ast_expr *node,
                                                  aggregate_call *out, volley_error *err);
/* The innermost scope that the expression names a column of outside its subqueries, or NULL. */
scope *select_innermost_named(scope *s, const ast_expr *node);
/* The query that an aggregate belongs to: an outer one, if it names only that query's columns. */
scope *select_aggregating_scope(scope *s, const ast_expr *call);
/* Adds the grouping to the plan, and rewrites the items and HAVING to read its columns. */
MUST_USE volley_status select_push_grouping(binder *b, select_binding *select, plan_node **top,
                                            volley_error *err);

/* select_sets.c */

/* `group_columns` has the key's column for each expression of GROUP BY. */
MUST_USE volley_status select_bind_sets(binder *b, select_binding *select, ast_grouping_sets sets,
                                        const expr *const *group_columns, volley_error *err);
MUST_USE volley_status select_bind_grouping(binder *b, scope *s, const ast_expr *node,
                                            const expr **out, volley_error *err);
MUST_USE volley_status select_push_sets(binder *b, const select_binding *select, plan_node **top,
                                        volley_error *err);

/* select_order.c */

/* Finds or adds the item for each key of ORDER BY, or of DISTINCT ON. */
typedef struct order_term {
    uint32_t item;
    bool descending, nulls_first;
} order_term;
typedef LIST(order_term) order_term_list;
MUST_USE volley_status select_bind_order(binder *b, scope *s, const ast_query *query,
                                         ast_order_list keys, order_term_list *out,
                                         volley_error *err);
/* *top has a column per item. Only the first `result_count` stay. */
MUST_USE volley_status select_push_sort(binder *b, order_term_list terms, uint32_t result_count,
                                        plan_node **top, volley_error *err);

/* bind_window.c and select_window.c */

/* Whether the call has OVER, or something that needs it. */
bool bind_is_window_call(const ast_expr *call);
/* Binds the parts of such a call in the current clause. */
MUST_USE volley_status bind_window_use(binder *b, scope *s, const ast_expr *node, window_use *out,
                                       volley_error *err);
MUST_USE volley_status select_bind_window(binder *b, scope *s, const ast_expr *node,
                                          const expr **out, volley_error *err);
MUST_USE volley_status select_each_window_expr(window_use *use, window_expr_visitor *visit,
                                               void *context, volley_error *err);
/* Adds a column for each use, after those of *top. Reorders `uses`. */
MUST_USE volley_status bind_push_windows(binder *b, window_use_list uses, plan_node **top,
                                         volley_error *err);
/* Adds the windows and QUALIFY to the plan. */
MUST_USE volley_status select_push_windows(binder *b, select_binding *select, plan_node **top,
                                           volley_error *err);
/* *top has a column per item, before and after. */
MUST_USE volley_status select_push_distinct_on(binder *b, order_term_list keys,
                                               order_term_list order, plan_node **top,
                                               volley_error *err);
