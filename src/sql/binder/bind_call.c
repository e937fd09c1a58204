/* Calls. Most go to the registry. The conditionals are lowered here, since they evaluate only some
 * arguments, and so is the clock, which stands still for a statement. */
#include "sql/binder/select.h"

static const struct clock_function {
    const char *name;
    type_id type;
    bool needs_parentheses;
} clock_functions[] = {
    {"current_date", TYPE_DATE},
    {"current_timestamp", TYPE_TIMESTAMPTZ},
    {"localtimestamp", TYPE_TIMESTAMP},
    {"localtime", TYPE_TIME},
    {"today", TYPE_DATE, true},
    {"now", TYPE_TIMESTAMPTZ, true},
    {"get_current_timestamp", TYPE_TIMESTAMPTZ, true},
    {"transaction_timestamp", TYPE_TIMESTAMPTZ, true},
};

volley_status bind_clock(binder *b, const char *name, bool is_call, const expr **out,
                         volley_error *err) {
    *out = NULL;
    for (size_t i = 0; i < COUNT_OF(clock_functions); i++) {
        const struct clock_function *function = &clock_functions[i];
        if (!name_equal(name, function->name) || (function->needs_parentheses && !is_call))
            continue;
        int64_t now = b->now_micros;
        if (function->type == TYPE_DATE) now /= MICROS_PER_DAY;
        if (function->type == TYPE_TIME) now %= MICROS_PER_DAY;
        *out = NEED(expr_constant(b->owner, value_from_integer(type_of(function->type), now)));
    }
    return VOLLEY_OK;
}

static volley_status make_coalesce(binder *b, UNUSED scope *s, expr_list args, const expr **out,
                                   volley_error *err) {
    TRY(bind_unify(b, args.items, args.count, 1, "COALESCE", err));
    *out = NEED(expr_make(b->owner, EXPR_COALESCE, args.items, args.count));
    return VOLLEY_OK;
}

static volley_status make_if(binder *b, UNUSED scope *s, expr_list args, const expr **out,
                             volley_error *err) {
    TRY(expr_bind_cast(b->owner, args.items[0], type_of(TYPE_BOOLEAN), false, args.items, err));
    return bind_make_case(b, args, out, err);
}

static volley_status make_nullif(binder *b, scope *s, expr_list args, const expr **out,
                                 volley_error *err) {
    const expr *operand = args.items[0], *equal;
    TRY(bind_reuse(b, s, 2, &operand, err));
    TRY(bind_make_comparison(b, COMPARE_EQ, operand, args.items[1], &equal, err));
    const expr *null = NEED(expr_constant(b->owner, value_null(operand->type)));
    *out = NEED(expr_make(b->owner, EXPR_CASE, (const expr *[]){equal, null, operand}, 3));
    return VOLLEY_OK;
}

static const struct conditional {
    const char *name;
    uint32_t arg_count; /* 0 for one or more. */
    volley_status (*make)(binder *, scope *, expr_list, const expr **, volley_error *);
} conditionals[] = {
    {"coalesce", 0, make_coalesce},
    {"ifnull", 2, make_coalesce},
    {"if", 3, make_if},
    {"nullif", 2, make_nullif},
};

static volley_status make_conditional(binder *b, scope *s, const struct conditional *function,
                                      expr_list args, const expr **out, volley_error *err) {
    if (function->arg_count && args.count != function->arg_count)
        return error_set(err, VOLLEY_INVALID, "function \"%s\" takes %u arguments, not %u",
                         function->name, function->arg_count, args.count);
    if (!args.count)
        return error_set(err, VOLLEY_INVALID, "function \"%s\" needs an argument", function->name);
    return function->make(b, s, args, out, err);
}

/* The registry does not know the functions of this file, so one of them may be nearer. */
static volley_status suggest_function(const char *name, volley_error *err) {
    name_suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(conditionals); i++)
        name_consider(&nearest, conditionals[i].name);
    for (size_t i = 0; i < COUNT_OF(clock_functions); i++)
        name_consider(&nearest, clock_functions[i].name);
    return !*err->hint || nearest.distance == 1 ? name_suggest(&nearest, err) : err->status;
}

volley_status bind_call(binder *b, scope *s, const ast_expr *node, const expr **out,
                        volley_error *err) {
    const char *name = node->text;
    bool is_named = node->kind == AST_CALL;
    if (is_named && aggregate_exists(name)) return select_bind_aggregate(b, s, node, out, err);
    if (is_named && (node->is_distinct || node->filter))
        return error_set(err, VOLLEY_INVALID, "\"%s\" is not an aggregate, so it cannot have %s",
                         name, node->is_distinct ? "DISTINCT" : "FILTER");
    if (!node->args.count) {
        TRY(bind_clock(b, name, true, out, err));
        if (*out) return VOLLEY_OK;
    }
    expr_list args;
    TRY(bind_args(b, s, node, &args, err));
    for (size_t i = 0; is_named && i < COUNT_OF(conditionals); i++)
        if (name_equal(name, conditionals[i].name))
            return make_conditional(b, s, &conditionals[i], args, out, err);
    volley_status status = expr_bind_call(b->owner, name, args.items, args.count, out, err);
    if (status == VOLLEY_OK) b->volatile_calls += (*out)->is_volatile;
    return status == VOLLEY_NOT_FOUND ? suggest_function(name, err) : status;
}
