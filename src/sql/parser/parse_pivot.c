/* PIVOT and UNPIVOT: as queries of their own, and in the standard form, after a table. */
#include "sql/parser/parser.h"

/* Replaces *source with a reshaping of it. */
static volley_status wrap_table(parser *p, ast_table_kind kind, size_t position, ast_table **source,
                                ast_pivot **out, volley_error *err) {
    *out = NEW(p->owner, ast_pivot);
    ast_table outer = {.kind = kind, .position = position, .first = *source, .pivot = *out};
    *source = NEED(arena_copy(p->owner, &outer, sizeof outer));
    return VOLLEY_OK;
}

static volley_status parse_items(parser *p, ast_select_item_list *out, volley_error *err) {
    do {
        ast_select_item item = {0};
        TRY(parse_expr(p, &item.value, err));
        TRY(parse_alias(p, &item.alias, err));
        LIST_PUSH(p->owner, out, item);
    } while (parser_list_continues(p));
    return VOLLEY_OK;
}

static volley_status parse_key(parser *p, ast_pivot *pivot, bool needs_values, volley_error *err) {
    ast_pivot_key key = {0};
    TRY(parse_arithmetic(p, &key.value, err));
    if (needs_values || parser_at(p, "in")) {
        TRY(parser_expect(p, "in", err));
        TRY(parser_expect(p, "(", err));
        TRY(parser_at_query(p) ? parse_query(p, &key.query, err)
                               : parse_items(p, &key.values, err));
        TRY(parser_expect(p, ")", err));
    }
    LIST_PUSH(p->owner, &pivot->keys, key);
    return VOLLEY_OK;
}

static volley_status parse_groups(parser *p, ast_pivot *pivot, volley_error *err) {
    if (!parser_accept(p, "group")) return VOLLEY_OK;
    TRY(parser_expect(p, "by", err));
    ast_expr list = {.position = parser_position(p)};
    TRY(parse_args(p, &list, err));
    pivot->groups = list.args;
    return VOLLEY_OK;
}

static volley_status parse_pivot_clauses(parser *p, ast_pivot *pivot, volley_error *err) {
    if (parser_accept(p, "on")) {
        do TRY(parse_key(p, pivot, false, err));
        while (parser_list_continues(p));
    }
    if (parser_accept(p, "using")) TRY(parse_items(p, &pivot->items, err));
    return parse_groups(p, pivot, err);
}

static volley_status parse_standard_pivot(parser *p, ast_pivot *pivot, volley_error *err) {
    TRY(parse_items(p, &pivot->items, err));
    TRY(parser_expect(p, "for", err));
    do TRY(parse_key(p, pivot, true, err));
    while (!parser_at(p, ")") && !parser_at(p, "group"));
    return parse_groups(p, pivot, err);
}

static volley_status parse_new_name(parser *p, const char **out, volley_error *err) {
    return (parser_kind(p) == TOKEN_STRING ? parser_take_text : parse_name)(p, out, err);
}

static volley_status parse_value_names(parser *p, ast_pivot *pivot, volley_error *err) {
    if (parser_at(p, "(")) return parse_column_names(p, &pivot->value_names, err);
    do {
        const char *name;
        TRY(parse_new_name(p, &name, err));
        LIST_PUSH(p->owner, &pivot->value_names, name);
    } while (parser_list_continues(p));
    return VOLLEY_OK;
}

static volley_status parse_unpivot_clauses(parser *p, ast_pivot *pivot, volley_error *err) {
    TRY(parser_expect(p, "on", err));
    TRY(parse_items(p, &pivot->items, err));
    if (!parser_accept(p, "into")) {
        pivot->name = "name";
        LIST_PUSH(p->owner, &pivot->value_names, "value");
        return VOLLEY_OK;
    }
    TRY(parser_expect(p, "name", err));
    TRY(parse_new_name(p, &pivot->name, err));
    if (!parser_accept(p, "values")) TRY(parser_expect(p, "value", err));
    return parse_value_names(p, pivot, err);
}

static volley_status parse_standard_unpivot(parser *p, ast_pivot *pivot, volley_error *err) {
    TRY(parse_value_names(p, pivot, err));
    TRY(parser_expect(p, "for", err));
    TRY(parse_new_name(p, &pivot->name, err));
    TRY(parser_expect(p, "in", err));
    TRY(parser_expect(p, "(", err));
    TRY(parse_items(p, &pivot->items, err));
    return parser_expect(p, ")", err);
}

bool parser_at_pivot(parser *p) {
    return parser_at(p, "pivot") || parser_at(p, "unpivot");
}

volley_status parse_pivot_query(parser *p, ast_table **out, volley_error *err) {
    size_t position = parser_position(p);
    bool is_pivot = parser_at(p, "pivot");
    ast_pivot *pivot;
    parser_advance(p);
    TRY(parse_joins(p, out, err));
    TRY(wrap_table(p, is_pivot ? AST_TABLE_PIVOT : AST_TABLE_UNPIVOT, position, out, &pivot, err));
    return (is_pivot ? parse_pivot_clauses : parse_unpivot_clauses)(p, pivot, err);
}

volley_status parse_pivot_suffix(parser *p, ast_table **source, volley_error *err) {
    bool is_pivot = parser_at(p, "pivot");
    ast_pivot *pivot;
    TRY(wrap_table(p, is_pivot ? AST_TABLE_PIVOT : AST_TABLE_UNPIVOT, parser_position(p), source,
                   &pivot, err));
    parser_advance(p);
    if (!is_pivot) {
        pivot->keeps_nulls = parser_accept_pair(p, "include", "nulls");
        if (!pivot->keeps_nulls) parser_accept_pair(p, "exclude", "nulls");
    }
    TRY(parser_expect(p, "(", err));
    TRY((is_pivot ? parse_standard_pivot : parse_standard_unpivot)(p, pivot, err));
    return parser_expect(p, ")", err);
}
