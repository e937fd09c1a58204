/* One call with OVER: its function, its keys and its frame. */
#include "sql/binder/select.h"

typedef struct window_def {
    const char *name;
    window_function function;
    uint32_t least_args, most_args;
    type_id result; /* Unless the function gives a value of its first argument. */
} window_def;

static const window_def window_defs[] = {
    {"row_number", WINDOW_ROW_NUMBER, 0, 0, TYPE_BIGINT},
    {"rank", WINDOW_RANK, 0, 0, TYPE_BIGINT},
    {"dense_rank", WINDOW_DENSE_RANK, 0, 0, TYPE_BIGINT},
    {"rank_dense", WINDOW_DENSE_RANK, 0, 0, TYPE_BIGINT},
    {"percent_rank", WINDOW_PERCENT_RANK, 0, 0, TYPE_DOUBLE},
    {"cume_dist", WINDOW_CUME_DIST, 0, 0, TYPE_DOUBLE},
    {"ntile", WINDOW_NTILE, 1, 1, TYPE_BIGINT},
    {"lag", WINDOW_LAG, 1, 3},
    {"lead", WINDOW_LEAD, 1, 3},
    {"first_value", WINDOW_FIRST_VALUE, 1, 1},
    {"first", WINDOW_FIRST_VALUE, 1, 1},
    {"last_value", WINDOW_LAST_VALUE, 1, 1},
    {"last", WINDOW_LAST_VALUE, 1, 1},
    {"nth_value", WINDOW_NTH_VALUE, 2, 2},
};

static const window_def *find_def(const char *name) {
    for (size_t i = 0; i < COUNT_OF(window_defs); i++)
        if (name_equal(window_defs[i].name, name)) return &window_defs[i];
    return NULL;
}

bool bind_is_window_call(const ast_expr *call) {
    return call->over || call->null_treatment ||
           (find_def(call->text) && !aggregate_exists(call->text));
}

static volley_status report_unknown(const char *name, volley_error *err) {
    TRY(bind_refuse_missing(name, false, err));
    name_suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(window_defs); i++) name_consider(&nearest, window_defs[i].name);
    const aggregate_def *row;
    for (aggregate_cursor at = {0}; (row = aggregate_next(&at));)
        name_consider(&nearest, row->name);
    error_format(err, VOLLEY_NOT_FOUND, "\"%s\" is not a window function or an aggregate", name);
    return name_suggest(&nearest, err);
}

static volley_status cast_to_count(binder *b, const expr **count, volley_error *err) {
    return expr_bind_cast(b->owner, *count, type_of(TYPE_BIGINT), false, count, err);
}

static volley_status bind_count_arg(binder *b, const char *name, const expr **arg,
                                    volley_error *err) {
    sql_type type = (*arg)->type;
    bool is_literal_text =
        (*arg)->kind == EXPR_CONSTANT && (*arg)->is_literal && type.id == TYPE_VARCHAR;
    if (type_is_integer(type) || type.id == TYPE_NULL || is_literal_text)
        return cast_to_count(b, arg, err);
    return error_set(err, VOLLEY_INVALID, "%s() counts with an integer, not with %s", name,
                     type_name(type).text);
}

static volley_status bind_function(binder *b, scope *s, const ast_expr *node, const window_def *def,
                                   window_call *out, volley_error *err) {
    if (node->is_distinct || node->filter)
        return error_set(err, VOLLEY_INVALID, "\"%s\" is not an aggregate, so it cannot have %s",
                         def->name, node->is_distinct ? "DISTINCT" : "FILTER");
    if (node->order)
        return error_set(err, VOLLEY_UNSUPPORTED, "ORDER BY inside %s() is not supported",
                         def->name);
    if (node->args.count < def->least_args || node->args.count > def->most_args)
        return error_set(err, VOLLEY_INVALID, "%s() does not take %u argument%s", def->name,
                         node->args.count, node->args.count == 1 ? "" : "s");
    expr_list args;
    TRY(bind_args(b, s, node, &args, err));
    bool reads_values = def->function >= WINDOW_LAG;
    sql_type type = reads_values ? args.items[0]->type : type_of(def->result);
    if (args.count > reads_values)
        TRY(bind_count_arg(b, def->name, &args.items[reads_values], err));
    if (args.count == 3)
        TRY(expr_bind_cast(b->owner, args.items[2], type, false, &args.items[2], err));
    out->function = def->function;
    out->call = (aggregate_call){.name = def->name, .type = type, .args = args};
    return VOLLEY_OK;
}

static volley_status bind_aggregate(binder *b, scope *s, const ast_expr *node, window_call *out,
                                    volley_error *err) {
    if (!aggregate_exists(node->text)) return report_unknown(node->text, err);
    out->function = WINDOW_AGGREGATE;
    TRY(select_bind_aggregate_call(b, s, node, &out->call, err));
    out->call.is_distinct &= !out->call.ignores_duplicates;
    return VOLLEY_OK;
}

static volley_status bind_keys(binder *b, scope *s, const ast_window *window, window_use *use,
                               volley_error *err) {
    sort_key key = {0};
    LIST_EACH (node, window->partition) {
        TRY(bind_expr(b, s, *node, &key.column, err));
        LIST_PUSH(b->owner, &use->keys, key);
    }
    LIST_EACH (term, window->order) {
        key = (sort_key){.descending = term->descending, .nulls_first = term->nulls_first};
        TRY(bind_expr(b, s, term->value, &key.column, err));
        LIST_PUSH(b->owner, &use->keys, key);
    }
    use->call.partition_key_count = window->partition.count;
    use->call.peer_key_count = use->keys.count;
    return VOLLEY_OK;
}

/* A time of day would wrap around at midnight, so it is measured as a timestamp. */
static volley_status unwrap_time(binder *b, const expr **key, volley_error *err) {
    if ((*key)->type.id == TYPE_TIMETZ)
        return error_set(err, VOLLEY_UNSUPPORTED,
                         "a RANGE frame with an offset over TIMETZ is not supported");
    if (!type_is_time_of_day((*key)->type.id)) return VOLLEY_OK;
    const expr *day = NEED(expr_constant(b->owner, value_from_integer(type_of(TYPE_DATE), 0)));
    return expr_bind_call(b->owner, "+", (const expr *[]){day, *key}, 2, key, err);
}

/* Turns each offset of a RANGE frame into the value of the key at which the frame ends. */
static volley_status bind_range_bounds(binder *b, scope *s, window_use *use, volley_error *err) {
    window_call *call = &use->call;
    if (call->peer_key_count != call->partition_key_count + 1)
        return error_set(err, VOLLEY_INVALID,
                         "a RANGE frame with an offset needs exactly one key in ORDER BY");
    sort_key *key = &use->keys.items[call->partition_key_count];
    TRY(bind_reuse(b, s, 4, &key->column, err));
    const expr *operands[3] = {key->column};
    size_t count = 1;
    TRY(unwrap_time(b, &operands[0], err));
    for (size_t side = 0; side < 2; side++) {
        if (!call->offsets[side]) continue;
        if (call->offsets[side]->type.id == TYPE_NULL)
            return error_set(err, VOLLEY_INVALID, "the offset of a frame cannot be NULL");
        bool subtracts = (call->frame.edges[side] == FRAME_PRECEDING) != key->descending;
        TRY(expr_bind_call(b->owner, subtracts ? "-" : "+",
                           (const expr *[]){operands[0], call->offsets[side]}, 2,
                           &operands[count++], err));
    }
    TRY(expr_unify_operands(b->owner, operands, count, true, err));
    call->range_key = operands[0];
    if (call->offsets[0]) call->offsets[0] = operands[1];
    if (call->offsets[1]) call->offsets[1] = operands[count - 1];
    return VOLLEY_OK;
}

static volley_status bind_frame(binder *b, scope *s, const ast_window *window, window_use *use,
                                volley_error *err) {
    window_call *call = &use->call;
    call->frame = window->frame;
    for (size_t side = 0; side < 2; side++) {
        if (!window->offsets[side]) continue;
        TRY(bind_expr(b, s, window->offsets[side], &call->offsets[side], err));
        if (call->frame.unit != FRAME_RANGE) TRY(cast_to_count(b, &call->offsets[side], err));
    }
    bool has_bounds = call->frame.unit == FRAME_RANGE && (call->offsets[0] || call->offsets[1]);
    return has_bounds ? bind_range_bounds(b, s, use, err) : VOLLEY_OK;
}

volley_status bind_window_use(binder *b, scope *s, const ast_expr *node, window_use *out,
                              volley_error *err) {
    const window_def *def = find_def(node->text);
    if (aggregate_exists(node->text) && (node->is_distinct || node->filter || node->order))
        def = NULL;
    if (node->null_treatment && !(node->over && def && def->function >= WINDOW_LAG))
        return error_set(err, VOLLEY_INVALID,
                         "IGNORE NULLS and RESPECT NULLS are only for the window functions lag, "
                         "lead, first_value, last_value and nth_value");
    if (!node->over)
        return error_set(err, VOLLEY_INVALID, "window function \"%s\" needs OVER", node->text);
    TRY(bind_count_repeat(b, node->over->text_bytes, err));
    *out = (window_use){.call = {.frame = FRAME_DEFAULT,
                                 .ignores_nulls = node->null_treatment == AST_IGNORE_NULLS}};
    TRY(def ? bind_function(b, s, node, def, &out->call, err)
            : bind_aggregate(b, s, node, &out->call, err));
    TRY(bind_keys(b, s, node->over, out, err));
    if (out->call.function < WINDOW_FIRST_VALUE) return VOLLEY_OK;
    TRY_AT(node->over->position, bind_frame(b, s, node->over, out, err));
    return VOLLEY_OK;
}
