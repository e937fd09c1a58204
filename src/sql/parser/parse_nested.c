/* The syntax of lists, structs and maps: literals, subscripts, fields, lambdas and UNNEST. */
#include "base/name.h"
#include "expr/nested/lambda.h"
#include "sql/parser/parser.h"

#include <stdlib.h>

static volley_status make_node(parser *p, ast_kind kind, size_t position, const char *text,
                               const ast_expr *first, const ast_expr *second, ast_expr **out,
                               volley_error *err) {
    *out = parser_new_expr(p, kind, position, text, NULL);
    TRY(parser_add_arg(p, NEED(*out), first, err));
    return second ? parser_add_arg(p, *out, second, err) : VOLLEY_OK;
}

static volley_status parse_parameters(parser *p, const name_list **out, volley_error *err) {
    name_list *names = NEW(p->owner, name_list);
    *out = names;
    do {
        const char *name;
        TRY(parse_name(p, &name, err));
        LIST_PUSH(p->owner, names, name);
    } while (parser_accept(p, ","));
    return VOLLEY_OK;
}

/* function(list, lambda parameters: body) */
static volley_status apply_lambda(parser *p, const char *function, const name_list *parameters,
                                  const ast_expr *body, const ast_expr **list, volley_error *err) {
    ast_expr *lambda, *call;
    TRY(make_node(p, AST_LAMBDA, body->position, NULL, body, NULL, &lambda, err));
    lambda->parameters = parameters;
    TRY(make_node(p, AST_CALL, body->position, function, *list, lambda, &call, err));
    *list = call;
    return VOLLEY_OK;
}

/* What follows FOR in [item FOR x, i IN list IF condition]. `single` is the list of the item. */
static volley_status parse_comprehension(parser *p, const ast_expr *single, const ast_expr **out,
                                         volley_error *err) {
    const name_list *parameters;
    const ast_expr *condition = NULL;
    TRY(parse_parameters(p, &parameters, err));
    TRY(parser_expect(p, "in", err));
    TRY(parse_expr(p, out, err));
    if (parser_accept(p, "if")) TRY(parse_expr(p, &condition, err));
    if (!condition || parameters->count == 1) {
        if (condition) TRY(apply_lambda(p, "list_filter", parameters, condition, out, err));
        return apply_lambda(p, "list_apply", parameters, single->args.items[0], out, err);
    }
    /* A position counts in the list before it is filtered, so one lambda does both. */
    ast_expr *choice, *flat;
    TRY(make_node(p, AST_CASE, single->position, NULL, condition, single, &choice, err));
    TRY(parser_add_arg(p, choice, NEED(parser_new_expr(p, AST_NULL, single->position, NULL, NULL)),
                       err));
    TRY(apply_lambda(p, "list_apply", parameters, choice, out, err));
    TRY(make_node(p, AST_CALL, single->position, "flatten", *out, NULL, &flat, err));
    *out = flat;
    return VOLLEY_OK;
}

static volley_status parse_list(parser *p, size_t position, const ast_expr **out,
                                volley_error *err) {
    ast_expr *list = NEED(parser_new_expr(p, AST_LIST, position, NULL, NULL));
    *out = list;
    TRY(parser_expect(p, "[", err));
    if (!parser_at(p, "]")) TRY(parse_args(p, list, err));
    if (list->args.count == 1 && parser_accept(p, "for"))
        TRY(parse_comprehension(p, list, out, err));
    return parser_expect(p, "]", err);
}

static bool at_next_entry(parser *p, bool is_first) {
    return (is_first || parser_accept(p, ",")) && !parser_at(p, "}");
}

/* What follows the name in `name := value` or `name: value`. */
static volley_status parse_named_value(parser *p, size_t position, const char *name, ast_expr *call,
                                       volley_error *err) {
    ast_expr *named = NEED(parser_new_expr(p, AST_NAMED, position, name, NULL));
    TRY(parse_arg(p, named, err));
    return parser_add_arg(p, call, named, err);
}

static volley_status parse_struct(parser *p, ast_expr *call, volley_error *err) {
    while (at_next_entry(p, !call->args.count)) {
        size_t position = parser_position(p);
        const char *name;
        TRY((parser_kind(p) == TOKEN_STRING ? parser_take_text : parse_label)(p, &name, err));
        TRY(parser_expect(p, ":", err));
        TRY(parse_named_value(p, position, name, call, err));
    }
    return VOLLEY_OK;
}

static volley_status parse_map(parser *p, ast_expr *call, volley_error *err) {
    ast_expr *keys = NEED(parser_new_expr(p, AST_LIST, call->position, NULL, NULL));
    ast_expr *values = NEED(parser_new_expr(p, AST_LIST, call->position, NULL, NULL));
    while (at_next_entry(p, !keys->args.count)) {
        TRY(parse_arg(p, keys, err));
        TRY(parser_expect(p, ":", err));
        TRY(parse_arg(p, values, err));
    }
    TRY(parser_add_arg(p, call, keys, err));
    return parser_add_arg(p, call, values, err);
}

bool parser_at_nested_literal(parser *p) {
    return parser_at(p, "[") || parser_at(p, "{") || parser_at(p, "array") ||
           parser_at_pair(p, "map", "{");
}

volley_status parse_nested_literal(parser *p, const ast_expr **out, volley_error *err) {
    size_t position = parser_position(p);
    ast_expr *node;
    if (parser_accept(p, "array") && parser_at(p, "(")) {
        TRY(parse_parenthesized(p, &node, err));
        if (node->kind != AST_SUBQUERY)
            return sql_error(err, position, VOLLEY_SYNTAX, "ARRAY takes a subquery or [elements]");
        node->is_list = true;
        *out = node;
        return VOLLEY_OK;
    }
    bool is_map = parser_accept(p, "map");
    if (!parser_accept(p, "{")) return parse_list(p, position, out, err);
    *out = node =
        NEED(parser_new_expr(p, AST_CALL, position, is_map ? "map" : "struct_pack", NULL));
    TRY((is_map ? parse_map : parse_struct)(p, node, err));
    return parser_expect(p, "}", err);
}

/* A bound that is left out, or is a lone minus, becomes an empty list. */
static volley_status parse_bound(parser *p, ast_expr *slice, volley_error *err) {
    if (parser_at_pair(p, "-", ":")) parser_advance(p);
    if (!parser_at(p, ":") && !parser_at(p, "]")) return parse_arg(p, slice, err);
    return parser_add_arg(p, slice, NEED(parser_new_expr(p, AST_LIST, slice->position, NULL, NULL)),
                          err);
}

static volley_status parse_subscript(parser *p, ast_expr *node, volley_error *err) {
    if (parser_at(p, "]")) return parser_fail(p, "a position", err);
    TRY(parse_bound(p, node, err));
    if (parser_accept(p, ":")) TRY(parse_bound(p, node, err));
    if (parser_accept(p, ":") && !parser_at(p, "]")) TRY(parse_arg(p, node, err));
    return parser_expect(p, "]", err);
}

volley_status parse_suffixes(parser *p, const ast_expr **operand, volley_error *err) {
    while ((*operand)->kind != AST_STAR) {
        size_t position = parser_position(p);
        ast_expr *node;
        if (parser_accept(p, "[")) {
            TRY(make_node(p, AST_SUBSCRIPT, position, NULL, *operand, NULL, &node, err));
            TRY(parse_subscript(p, node, err));
        } else if (!parser_accept(p, ".")) {
            break;
        } else if (parser_accept(p, "*")) {
            TRY(make_node(p, AST_STAR, position, NULL, *operand, NULL, &node, err));
            TRY(parse_star_edits(p, node, err));
        } else if (parser_kind(p) == TOKEN_WORD && *parser_peek(p).spelling == '(') {
            TRY(parse_method(p, *operand, operand, err));
            continue;
        } else {
            TRY(make_node(p, AST_FIELD, position, NULL, *operand, NULL, &node, err));
            TRY(parse_label(p, &node->text, err));
        }
        *operand = node;
    }
    return VOLLEY_OK;
}

static bool is_name_token(token item) {
    return item.kind == TOKEN_WORD || item.kind == TOKEN_QUOTED_NAME;
}

/* Whether names that commas separate start at `next`, and `end` follows them. Moves past that. */
static bool skip_names(const parser *p, token *next, const char *end) {
    for (size_t count = 0; count <= LAMBDA_PARAMETERS_MAX && is_name_token(*next); count++) {
        token after = parser_token_after(p, *next);
        *next = parser_token_after(p, after);
        if (strcmp(after.spelling, ",") != 0) return !strcmp(after.spelling, end);
    }
    return false;
}

/* An arrow is also an operator, so it makes a lambda only where the function takes one. */
static bool at_arrow_lambda(parser *p, const ast_expr *call) {
    if (call->args.count != 1) return false;
    token next = parser_peek(p);
    bool has_names = parser_at(p, "(") ? skip_names(p, &next, ")") : parser_at_name(p);
    return has_names && !strcmp(next.spelling, "->") && lambda_find_function(call->text);
}

static bool at_lambda_keyword(parser *p) {
    if (!parser_at(p, "lambda")) return false;
    token next = parser_peek(p);
    return skip_names(p, &next, ":");
}

static volley_status parse_lambda(parser *p, ast_expr *call, bool has_keyword, volley_error *err) {
    ast_expr *lambda = NEED(parser_new_expr(p, AST_LAMBDA, parser_position(p), NULL, NULL));
    if (has_keyword) parser_advance(p);
    bool is_wrapped = parser_accept(p, "(");
    TRY(parse_parameters(p, &lambda->parameters, err));
    if (is_wrapped) TRY(parser_expect(p, ")", err));
    TRY(parser_expect(p, has_keyword ? ":" : "->", err));
    TRY(parse_arg(p, lambda, err));
    return parser_add_arg(p, call, lambda, err);
}

static volley_status parse_call_arg(parser *p, ast_expr *call, volley_error *err) {
    if (at_lambda_keyword(p)) return parse_lambda(p, call, true, err);
    if (at_arrow_lambda(p, call)) return parse_lambda(p, call, false, err);
    if (!is_name_token(p->current->token)) return parse_arg(p, call, err);
    token next = parser_peek(p);
    if (strcmp(next.spelling, ":=") != 0 && strcmp(next.spelling, "=>") != 0)
        return parse_arg(p, call, err);
    size_t position = parser_position(p);
    const char *name;
    TRY(parse_label(p, &name, err));
    parser_advance(p);
    return parse_named_value(p, position, name, call, err);
}

volley_status parse_call_args(parser *p, ast_expr *call, volley_error *err) {
    do TRY(parse_call_arg(p, call, err));
    while (parser_list_continues(p));
    return VOLLEY_OK;
}

static volley_status read_unnest_option(const ast_expr *option, uint32_t *depth,
                                        volley_error *err) {
    const ast_expr *setting = option->kind == AST_NAMED ? option->args.items[0] : NULL;
    if (setting && name_equal(option->text, "recursive") && setting->kind == AST_BOOLEAN) {
        if (*setting->text == 't' && !*depth) *depth = TYPE_DEPTH_MAX;
        return VOLLEY_OK;
    }
    if (setting && name_equal(option->text, "max_depth") && setting->kind == AST_NUMBER) {
        long limit = strtol(setting->text, NULL, 10);
        *depth = (uint32_t)MIN(limit, TYPE_DEPTH_MAX);
        if (limit > 0) return VOLLEY_OK;
    }
    return sql_error(
        err, option->position, VOLLEY_INVALID,
        "the options of UNNEST are recursive := true and max_depth := a number from 1");
}

volley_status parser_make_unnest(parser *p, const ast_expr *call, const ast_expr **out,
                                 volley_error *err) {
    if (!call->args.count || call->is_distinct || call->order)
        return sql_error(err, call->position, VOLLEY_INVALID, "UNNEST takes one list or struct");
    ast_expr *node;
    TRY(make_node(p, AST_UNNEST, call->position, call->text, call->args.items[0], NULL, &node,
                  err));
    for (uint32_t i = 1; i < call->args.count; i++)
        TRY(read_unnest_option(call->args.items[i], &node->levels, err));
    node->levels = MAX(node->levels, 1);
    *out = node;
    return VOLLEY_OK;
}
