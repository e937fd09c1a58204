/* SUMMARIZE: one grouping computes every statistic of every column, and an expansion turns its one
 * row into a row per column. */
#include "sql/binder/binder.h"

typedef enum applies { TO_ALL, TO_NUMBERS, TO_NUMBERS_AND_TIMES } applies;

static const struct statistic {
    const char *name, *aggregate;
    type_id type;
    applies to;
    float fraction; /* A second argument, unless it is 0. */
} statistics[] = {
    {"min", "min", TYPE_VARCHAR},
    {"max", "max", TYPE_VARCHAR},
    {"approx_unique", "approx_count_distinct", TYPE_BIGINT},
    {"avg", "avg", TYPE_VARCHAR, TO_NUMBERS_AND_TIMES},
    {"std", "stddev", TYPE_VARCHAR, TO_NUMBERS},
    {"q25", "approx_quantile", TYPE_VARCHAR, TO_NUMBERS_AND_TIMES, 0.25F},
    {"q50", "approx_quantile", TYPE_VARCHAR, TO_NUMBERS_AND_TIMES, 0.5F},
    {"q75", "approx_quantile", TYPE_VARCHAR, TO_NUMBERS_AND_TIMES, 0.75F},
};

static bool is_applicable(applies to, sql_type type) {
    bool is_time = type.id >= TYPE_DATE && type.id < TYPE_INTERVAL && type.id != TYPE_TIMETZ;
    return to == TO_ALL || type_is_numeric(type) || (to == TO_NUMBERS_AND_TIMES && is_time);
}

static volley_status add_call(binder *b, plan_node *grouping, const char *name,
                              const expr *const *args, size_t count, const expr **out,
                              volley_error *err) {
    aggregate_call call = {0};
    TRY(aggregate_bind(b->owner, name, args, count, &call, err));
    LIST_PUSH(b->owner, &grouping->aggregate.calls, call);
    TRY(bind_add_column(b, grouping, name, call.type, err));
    *out = grouping->columns.items[grouping->columns.count - 1];
    return VOLLEY_OK;
}

static volley_status compute(binder *b, plan_node *grouping, const struct statistic *wanted,
                             const expr *column, const expr **out, volley_error *err) {
    *out = NEED(expr_constant(b->owner, value_null(type_of(wanted->type))));
    if (!is_applicable(wanted->to, column->type)) return VOLLEY_OK;
    value fraction = {.type = type_of(TYPE_FLOAT), .as.f32 = wanted->fraction};
    const expr *args[] = {column, NEED(expr_constant(b->owner, fraction))};
    TRY(add_call(b, grouping, wanted->aggregate, args, wanted->fraction > 0 ? 2 : 1, out, err));
    return expr_bind_cast(b->owner, *out, type_of(wanted->type), false, out, err);
}

/* (rows - count(column)) * 100 / nullif(rows, 0) */
static volley_status compute_null_share(binder *b, plan_node *grouping, const expr *column,
                                        const expr *rows, const expr **out, volley_error *err) {
    const expr *part, *whole;
    TRY(add_call(b, grouping, "count", &column, 1, &part, err));
    TRY(bind_apply(b, "-", rows, part, &part, err));
    TRY(bind_apply(b, "*", part, bind_bigint(b, 100), &part, err));
    TRY(bind_apply(b, "nullif", rows, bind_bigint(b, 0), &whole, err));
    TRY(bind_apply(b, "/", part, whole, out, err));
    return expr_bind_cast(b->owner, *out, type_decimal(9, 2), false, out, err);
}

volley_status bind_summarize(binder *b, scope *outer, const ast_query *query, plan_node **out,
                             volley_error *err) {
    TRY(bind_query(b, outer, query, out, err));
    expr_list columns = (*out)->columns;
    TRY(bind_push_node(b, PLAN_AGGREGATE, out, err));
    plan_node *grouping = *out;
    TRY(bind_push_node(b, PLAN_EXPAND, out, err));
    expr_list *cells = &(*out)->expand.exprs;
    (*out)->expand.projection_count = columns.count;
    const expr *rows, *cell;
    TRY(add_call(b, grouping, "count", NULL, 0, &rows, err));
    LIST_EACH (column, columns) {
        const char *type;
        TRY(bind_spell_type(b, *column, &type, err));
        LIST_PUSH(b->owner, cells, NEED(bind_text(b, (*column)->column.name)));
        LIST_PUSH(b->owner, cells, NEED(bind_text(b, type)));
        for (size_t i = 0; i < COUNT_OF(statistics); i++) {
            TRY(compute(b, grouping, &statistics[i], *column, &cell, err));
            LIST_PUSH(b->owner, cells, cell);
        }
        LIST_PUSH(b->owner, cells, rows);
        TRY(compute_null_share(b, grouping, *column, rows, &cell, err));
        LIST_PUSH(b->owner, cells, cell);
    }
    TRY(bind_add_column(b, *out, "column_name", type_of(TYPE_VARCHAR), err));
    TRY(bind_add_column(b, *out, "column_type", type_of(TYPE_VARCHAR), err));
    for (size_t i = 0; i < COUNT_OF(statistics); i++)
        TRY(bind_add_column(b, *out, statistics[i].name, type_of(statistics[i].type), err));
    TRY(bind_add_column(b, *out, "count", rows->type, err));
    return bind_add_column(b, *out, "null_percentage", type_decimal(9, 2), err);
}
