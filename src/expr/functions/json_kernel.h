/* json_kernel.h: what the functions and casts of JSON share. Results lie in the arena that is
 * passed, and borrow nothing from a tree. */
#pragma once
#include "expr/functions/text_kernel.h"
#include "format/json/writer.h"

/* A `prepare` hook that makes a json_parser. */
static inline volley_status json_prepare_parser(UNUSED const expr *node, arena *owner, void **out,
                                                volley_error *err) {
    json_parser *parser;
    TRY(json_parser_new(owner, &parser, err));
    *out = parser;
    return VOLLEY_OK;
}

static inline MUST_USE volley_status json_parse_view(json_parser *parser, const string_view *text,
                                                     const json_node **out, volley_error *err) {
    return json_parse(parser, string_data(text), text->length, out, err);
}

/* The node as JSON, or with `is_unquoted`, a string as its content. */
static inline MUST_USE volley_status json_node_text(const json_node *node, bool is_unquoted,
                                                    arena *owner, string_view *out,
                                                    volley_error *err) {
    if (!json_is_container(node) && (is_unquoted || node->kind != JSON_STRING)) {
        *out = string_make(node->text, node->length);
        return string_own(out, owner, err);
    }
    text_builder text = {.owner = owner};
    json_write_tree(&text, node);
    return text_return_built(out, &text, err);
}
