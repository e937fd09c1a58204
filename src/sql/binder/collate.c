/* COLLATE. A collation is a chain of functions that make a key of a text. It is applied to all
 * operands of the comparison, or to the sort key, on which it is written. It is no part of a type,
 * so anywhere else it is refused. */
#include "sql/binder/collate.h"

static const struct {
    const char *name;
    const char *function; /* NULL for the order of the bytes. */
} collations[] = {
    {"nocase", "lower"}, {"noaccent", "strip_accents"}, {"nfc", "nfc_normalize"}, {"binary"}, {"c"},
    {"posix"},
};

/* A set of bits, one for each row above that has a function. */
static volley_status read_collations(binder *b, const ast_expr *node, unsigned *out,
                                     volley_error *err) {
    *out = 0;
    for (char *rest = NEED(arena_printf(b->owner, "%s", node->text)); rest;) {
        const char *name = strsep(&rest, ".");
        size_t i = 0;
        while (i < COUNT_OF(collations) && !name_equal(name, collations[i].name)) i++;
        if (i == COUNT_OF(collations)) {
            error_format(err, VOLLEY_UNSUPPORTED, "collation \"%s\" is not supported", name);
            error_hint(err, "The collations are NOCASE, NOACCENT, NFC and BINARY.");
            return sql_locate(node->position, VOLLEY_UNSUPPORTED, err);
        }
        if (collations[i].function) *out |= 1U << i;
    }
    return VOLLEY_OK;
}

static volley_status check_text(const expr *operand, volley_error *err) {
    if (operand->type.id == TYPE_VARCHAR || operand->type.id == TYPE_NULL) return VOLLEY_OK;
    return error_set(err, VOLLEY_INVALID, "COLLATE applies to text, not %s",
                     type_name(operand->type).text);
}

volley_status collate_make_key(binder *b, const ast_expr *collate, const expr **operand,
                               volley_error *err) {
    unsigned chosen;
    TRY(read_collations(b, collate, &chosen, err));
    TRY_AT(collate->position, check_text(*operand, err));
    for (size_t i = 0; i < COUNT_OF(collations); i++)
        if (chosen >> i & 1)
            TRY(expr_bind_call(b->owner, collations[i].function, operand, 1, operand, err));
    return VOLLEY_OK;
}

volley_status collate_bind(binder *b, scope *s, const ast_expr *node, const expr **out,
                           volley_error *err) {
    unsigned chosen;
    TRY(read_collations(b, node, &chosen, err));
    if (chosen && !node->makes_key)
        return sql_unsupported(err, node->position,
                               "COLLATE outside a comparison or a query's ORDER BY");
    TRY(bind_expr(b, s, node->args.items[0], out, err));
    return collate_make_key(b, node, out, err);
}

volley_status collate_spread(binder *b, const ast_expr **node, volley_error *err) {
    ast_kind kind = (*node)->kind;
    if (kind != AST_COMPARE && kind != AST_BETWEEN && kind != AST_IN && kind != AST_LIKE)
        return VOLLEY_OK;
    const ast_expr *collate = NULL;
    unsigned chosen = 0, other;
    LIST_EACH (arg, (*node)->args) {
        if ((*arg)->kind != AST_COLLATE) continue;
        TRY(read_collations(b, *arg, &other, err));
        if (collate && other != chosen)
            return error_set(err, VOLLEY_INVALID, "the operands have the collations %s and %s",
                             collate->text, (*arg)->text);
        collate = *arg;
        chosen = other;
    }
    if (!collate) return VOLLEY_OK;
    ast_expr *spread = NEED(arena_copy(b->owner, *node, sizeof **node));
    spread->args = (ast_expr_list){0};
    LIST_EACH (arg, (*node)->args) {
        ast_expr *key = NEED(arena_copy(b->owner, collate, sizeof *collate));
        key->makes_key = true;
        key->args = (ast_expr_list){0};
        LIST_PUSH(b->owner, &key->args, (*arg)->kind == AST_COLLATE ? (*arg)->args.items[0] : *arg);
        LIST_PUSH(b->owner, &spread->args, key);
    }
    *node = spread;
    return VOLLEY_OK;
}
