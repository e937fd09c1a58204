/* GROUP BY. ROLLUP, CUBE and GROUPING SETS are multiplied out into one list of sets. */
#include "sql/parser/parser.h"

enum { SETS_MAX = 1 << 16, SET_KEYS_MAX = 1 << 20 };

/* Sets that are being collected, and the number of keys in all of them. */
typedef struct set_family {
    ast_grouping_sets sets;
    size_t key_count;
} set_family;

static volley_status refuse_size(const parser *p, volley_error *err) {
    return sql_error(err, parser_position(p), VOLLEY_LIMIT_EXCEEDED,
                     "GROUP BY has more than %d grouping sets, or more than %d keys in all of them",
                     SETS_MAX, SET_KEYS_MAX);
}

static volley_status add_keys(parser *p, set_family *family, index_list *set, index_list keys,
                              volley_error *err) {
    family->key_count += keys.count;
    if (family->key_count > SET_KEYS_MAX) return refuse_size(p, err);
    LIST_EACH (key, keys) LIST_PUSH(p->owner, set, *key);
    return VOLLEY_OK;
}

/* Adds the set that has the keys of two others. */
static volley_status add_set(parser *p, set_family *family, index_list first, index_list second,
                             volley_error *err) {
    if (family->sets.count == SETS_MAX) return refuse_size(p, err);
    index_list set = {0};
    TRY(add_keys(p, family, &set, first, err));
    TRY(add_keys(p, family, &set, second, err));
    LIST_PUSH(p->owner, &family->sets, set);
    return VOLLEY_OK;
}

static volley_status list_keys(parser *p, ast_query *select, const ast_expr *key, index_list *out,
                               volley_error *err) {
    if (key->kind == AST_ROW) {
        LIST_EACH (member, key->args) TRY(list_keys(p, select, *member, out, err));
        return VOLLEY_OK;
    }
    LIST_PUSH(p->owner, out, select->groups.count);
    LIST_PUSH(p->owner, &select->groups, key);
    return VOLLEY_OK;
}

/* One key, or any number in parentheses. */
static volley_status parse_keys(parser *p, ast_query *select, index_list *out, volley_error *err) {
    *out = (index_list){0};
    if (parser_accept_pair(p, "(", ")")) return VOLLEY_OK;
    const ast_expr *key;
    TRY(parse_expr(p, &key, err));
    return list_keys(p, select, key, out, err);
}

/* From the empty set, each part extends the last set so far, or in a cube every set. */
static volley_status parse_rollup(parser *p, ast_query *select, bool is_cube, set_family *out,
                                  volley_error *err) {
    uint32_t first = out->sets.count;
    TRY(add_set(p, out, (index_list){0}, (index_list){0}, err));
    do {
        index_list part;
        TRY(parse_keys(p, select, &part, err));
        for (uint32_t end = out->sets.count, i = is_cube ? first : end - 1; i < end; i++)
            TRY(add_set(p, out, out->sets.items[i], part, err));
    } while (parser_list_continues(p));
    return parser_expect(p, ")", err);
}

/* Adds the sets that one item stands for. */
static volley_status parse_sets(parser *p, ast_query *select, set_family *out, volley_error *err) {
    bool is_cube = parser_accept_pair(p, "cube", "(");
    if (is_cube || parser_accept_pair(p, "rollup", "("))
        return parse_rollup(p, select, is_cube, out, err);
    if (!parser_accept_pair(p, "grouping", "sets")) {
        index_list keys;
        TRY(parse_keys(p, select, &keys, err));
        return add_set(p, out, keys, (index_list){0}, err);
    }
    TRY(parser_descend(p, err));
    TRY(parser_expect(p, "(", err));
    do TRY(parse_sets(p, select, out, err));
    while (parser_list_continues(p));
    p->nesting--;
    return parser_expect(p, ")", err);
}

static volley_status multiply(parser *p, set_family *family, ast_grouping_sets factor,
                              volley_error *err) {
    if (factor.count == 1) { /* In place, so that a long list of plain keys takes linear time. */
        LIST_EACH (set, family->sets) TRY(add_keys(p, family, set, factor.items[0], err));
        return VOLLEY_OK;
    }
    set_family product = {0};
    LIST_EACH (set, family->sets)
        LIST_EACH (other, factor) TRY(add_set(p, &product, *set, *other, err));
    *family = product;
    return VOLLEY_OK;
}

volley_status parse_group_by(parser *p, ast_query *select, volley_error *err) {
    TRY(parser_expect(p, "by", err));
    select->groups_by_all = parser_accept(p, "all") || parser_accept(p, "*");
    if (select->groups_by_all) return VOLLEY_OK;
    select->has_group_by = true;
    set_family product = {0};
    TRY(add_set(p, &product, (index_list){0}, (index_list){0}, err));
    do {
        set_family item = {0};
        TRY(parse_sets(p, select, &item, err));
        TRY(multiply(p, &product, item.sets, err));
    } while (parser_list_continues(p));
    if (product.sets.count > 1) select->grouping_sets = product.sets;
    return VOLLEY_OK;
}
