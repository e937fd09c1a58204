/* context.h: what the optimizer's passes share. One thread optimizes a statement.
 *
 * Between passes, two things differ from a finished plan:
 * - Only nodes that define their columns by position have meaningful `columns`. Any other node
 *   offers all that it has, so moving a node never means repairing its ancestors. Pruning fills
 *   the lists in.
 * - Whatever is read by position (the root, a shared plan, an input of a union) is a "pin": a
 *   projection of plain columns that no pass removes or covers. */
#pragma once
#include "plan/fields.h"
#include "plan/id_map.h"

typedef struct opt_context {
    plan_context *plan;
    arena *owner;   /* For all that the plan keeps. */
    arena *scratch; /* For maps, and other things that end with the optimizer. */
    bool is_enabled;
    bool should_sample; /* There is a join, so estimates are worth reading some rows for. */
    id_map facts;       /* The column_facts of each column that has been estimated. */
} opt_context;

/* A pass rewrites the tree in *slot, and not the shared plans that it reads. */
typedef volley_status opt_pass(opt_context *ctx, plan_node **slot, volley_error *err);

/* Maps column ids to expressions. As a set, it maps each column to itself. */
typedef id_map column_map;

static inline const expr *opt_lookup(const column_map *map, const expr *column) {
    return id_map_get(map, column->column.id);
}
static inline MUST_USE volley_status opt_map(opt_context *ctx, column_map *map, const expr *column,
                                             const expr *to, volley_error *err) {
    return id_map_put(ctx->scratch, map, column->column.id, to, err);
}
/* Maps from.items[i] to to.items[i], for each of `to`. */
MUST_USE volley_status opt_map_all(opt_context *ctx, column_map *map, expr_list from, expr_list to,
                                   volley_error *err);
/* The index of a column in a list, or the list's count. */
uint32_t opt_position(expr_list columns, const expr *column);
MUST_USE volley_status opt_append(opt_context *ctx, expr_list *list, expr_list more,
                                  volley_error *err);

/* Appends the columns that a node offers. */
MUST_USE volley_status opt_outputs(opt_context *ctx, const plan_node *node, expr_list *out,
                                   volley_error *err);
MUST_USE volley_status opt_output_set(opt_context *ctx, const plan_node *node, column_map *out,
                                      volley_error *err);

/* These return NULL without memory. */
MUST_USE const expr *opt_substitute(opt_context *ctx, const expr *tree, const column_map *map);
MUST_USE const expr *opt_fresh_column(opt_context *ctx, const expr *like);
MUST_USE const expr *opt_coalesce(opt_context *ctx, const expr *first, const expr *second);
MUST_USE const expr *opt_integer(opt_context *ctx, sql_type type, int64_t number);
MUST_USE plan_node *opt_new_join(opt_context *ctx, join_kind kind, plan_node *left,
                                 plan_node *right);

/* Substitutes in the node's own expressions. */
MUST_USE volley_status opt_substitute_in(opt_context *ctx, plan_node *node, const column_map *map,
                                         volley_error *err);

/* Each of these puts a node above *slot. The filter takes the list, and is omitted if it is empty.
 */
MUST_USE volley_status opt_add_filter(opt_context *ctx, plan_node **slot, expr_list conditions,
                                      volley_error *err);
MUST_USE volley_status opt_add_limit(opt_context *ctx, plan_node **slot, uint64_t count,
                                     volley_error *err);
/* Gives `columns` under fresh ids. */
MUST_USE volley_status opt_add_pin(opt_context *ctx, plan_node **slot, expr_list columns,
                                   volley_error *err);
/* Passes on all that `source` offers, ready for opt_project_column to add more. */
MUST_USE volley_status opt_add_project(opt_context *ctx, plan_node **slot, const plan_node *source,
                                       volley_error *err);
MUST_USE volley_status opt_project_column(opt_context *ctx, plan_node *project, const expr *column,
                                          const expr *tree, volley_error *err);

/* Moves the tree into a shared plan, and puts in its place a reader that gives the same columns. */
MUST_USE volley_status opt_share(opt_context *ctx, plan_node **slot, const char *name,
                                 volley_error *err);

/* Exchanges the inputs of a join, and changes its kind and keys to match. Not for SINGLE or MARK.
 */
MUST_USE volley_status opt_flip_join(opt_context *ctx, plan_node *join, volley_error *err);
static inline bool opt_can_flip(join_kind kind) {
    return kind != JOIN_SINGLE && kind != JOIN_MARK && kind != JOIN_ASOF;
}
