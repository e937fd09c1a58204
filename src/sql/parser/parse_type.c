/* Type names, and the literals that start with one. */
#include "base/name.h"
#include "sql/parser/parser.h"

#include <stdlib.h>

typedef struct type_spelling {
    const char *name;
    type_id id;
} type_spelling;

/* clang-format off */
static const type_spelling type_spellings[] = {
    {"BOOLEAN", TYPE_BOOLEAN}, {"BOOL", TYPE_BOOLEAN}, {"LOGICAL", TYPE_BOOLEAN},
    {"TINYINT", TYPE_TINYINT}, {"INT1", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT}, {"INT2", TYPE_SMALLINT}, {"INT16", TYPE_SMALLINT},
    {"SHORT", TYPE_SMALLINT},
    {"INTEGER", TYPE_INTEGER}, {"INT", TYPE_INTEGER}, {"INT4", TYPE_INTEGER},
    {"INT32", TYPE_INTEGER}, {"SIGNED", TYPE_INTEGER}, {"INTEGRAL", TYPE_INTEGER},
    {"BIGINT", TYPE_BIGINT}, {"INT8", TYPE_BIGINT}, {"INT64", TYPE_BIGINT}, {"LONG", TYPE_BIGINT},
    {"OID", TYPE_BIGINT},
    {"HUGEINT", TYPE_HUGEINT}, {"INT128", TYPE_HUGEINT},
    {"UTINYINT", TYPE_UTINYINT}, {"UINT8", TYPE_UTINYINT},
    {"USMALLINT", TYPE_USMALLINT}, {"UINT16", TYPE_USMALLINT},
    {"UINTEGER", TYPE_UINTEGER}, {"UINT32", TYPE_UINTEGER},
    {"UBIGINT", TYPE_UBIGINT}, {"UINT64", TYPE_UBIGINT},
    {"DECIMAL", TYPE_DECIMAL}, {"DEC", TYPE_DECIMAL}, {"NUMERIC", TYPE_DECIMAL},
    {"FLOAT", TYPE_FLOAT}, {"FLOAT4", TYPE_FLOAT}, {"REAL", TYPE_FLOAT},
    {"DOUBLE", TYPE_DOUBLE}, {"FLOAT8", TYPE_DOUBLE},
    {"DATE", TYPE_DATE}, {"TIME", TYPE_TIME}, {"INTERVAL", TYPE_INTERVAL},
    {"TIMESTAMP", TYPE_TIMESTAMP}, {"DATETIME", TYPE_TIMESTAMP}, {"TIMESTAMP_US", TYPE_TIMESTAMP},
    {"TIMESTAMP_NS", TYPE_TIMESTAMP_NS}, {"TIMESTAMPTZ", TYPE_TIMESTAMPTZ},
    {"TIMESTAMP_S", TYPE_TIMESTAMP_S}, {"TIMESTAMP_MS", TYPE_TIMESTAMP_MS},
    {"TIME_NS", TYPE_TIME_NS}, {"TIMETZ", TYPE_TIMETZ}, {"TIMESTAMPTZ_NS", TYPE_TIMESTAMPTZ_NS},
    {"VARCHAR", TYPE_VARCHAR}, {"TEXT", TYPE_VARCHAR}, {"STRING", TYPE_VARCHAR},
    {"CHAR", TYPE_VARCHAR}, {"CHARACTER", TYPE_VARCHAR}, {"BPCHAR", TYPE_VARCHAR},
    {"NCHAR", TYPE_VARCHAR}, {"NVARCHAR", TYPE_VARCHAR}, {"JSON", TYPE_VARCHAR},
    {"BLOB", TYPE_BLOB}, {"BYTEA", TYPE_BLOB}, {"BINARY", TYPE_BLOB}, {"VARBINARY", TYPE_BLOB},
    {"UUID", TYPE_UUID}, {"GUID", TYPE_UUID},
};
/* clang-format on */

static const char *const unsupported_types[] = {"UNION",   "ENUM",   "BIT",     "BITSTRING",
                                                "VARIANT", "BIGNUM", "UHUGEINT"};

/* INTERVAL n UNIT calls `function`, with n as a `count`. */
static const struct interval_unit {
    const char *singular, *plural, *function;
    type_id count;
} interval_units[] = {
    {"year", "years", "to_years", TYPE_INTEGER},
    {"quarter", "quarters", "to_quarters", TYPE_INTEGER},
    {"month", "months", "to_months", TYPE_INTEGER},
    {"week", "weeks", "to_weeks", TYPE_INTEGER},
    {"day", "days", "to_days", TYPE_INTEGER},
    {"hour", "hours", "to_hours", TYPE_BIGINT},
    {"minute", "minutes", "to_minutes", TYPE_BIGINT},
    {"second", "seconds", "to_seconds", TYPE_DOUBLE},
    {"millisecond", "milliseconds", "to_milliseconds", TYPE_DOUBLE},
    {"microsecond", "microseconds", "to_microseconds", TYPE_BIGINT},
    {"decade", "decades", "to_decades", TYPE_INTEGER},
    {"century", "centuries", "to_centuries", TYPE_INTEGER},
    {"millennium", "millennia", "to_millennia", TYPE_INTEGER},
};

static const type_spelling *find_type(const char *name) {
    for (size_t i = 0; i < COUNT_OF(type_spellings); i++)
        if (name_equal(name, type_spellings[i].name)) return &type_spellings[i];
    return NULL;
}

static volley_status report_unknown_type(const char *name, volley_error *err) {
    for (size_t i = 0; i < COUNT_OF(unsupported_types); i++)
        if (name_equal(name, unsupported_types[i]))
            return error_set(err, VOLLEY_UNSUPPORTED, "type %s is not supported",
                             unsupported_types[i]);
    name_suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(type_spellings); i++)
        name_consider(&nearest, type_spellings[i].name);
    error_format(err, VOLLEY_NOT_FOUND, "type \"%s\" does not exist", name);
    return name_suggest(&nearest, err);
}

static volley_status parse_modifier(parser *p, const char *meaning, long min, long max, int *out,
                                    volley_error *err) {
    size_t position = parser_position(p);
    if (parser_kind(p) != TOKEN_NUMBER) return parser_fail(p, "a number", err);
    const char *digits;
    char *end;
    TRY(parser_take_text(p, &digits, err));
    long number = strtol(digits, &end, 10);
    if (*end || number < min || number > max)
        return sql_error(err, position, VOLLEY_INVALID, "%s must be between %ld and %ld", meaning,
                         min, max);
    *out = (int)number;
    return VOLLEY_OK;
}

/* What stands in parentheses after the name. */
static volley_status parse_modifiers(parser *p, ast_expr *cast, volley_error *err) {
    sql_type *type = &cast->type;
    size_t position = parser_position(p);
    int size, scale = 0;
    switch (type->id) {
    case TYPE_DECIMAL:
        TRY(parse_modifier(p, "precision of DECIMAL", 1, DECIMAL_DIGITS_MAX, &size, err));
        if (parser_accept(p, ",")) TRY(parse_modifier(p, "scale of DECIMAL", 0, size, &scale, err));
        *type = type_decimal(size, scale);
        return VOLLEY_OK;
    case TYPE_FLOAT:
        TRY(parse_modifier(p, "precision of FLOAT", 1, 53, &size, err));
        if (size > 24) type->id = TYPE_DOUBLE;
        return VOLLEY_OK;
    case TYPE_TIMESTAMP:
        TRY(parse_modifier(p, "precision of TIMESTAMP", 0, 9, &size, err));
        if (size <= 3) type->id = size ? TYPE_TIMESTAMP_MS : TYPE_TIMESTAMP_S;
        if (size > 6) type->id = TYPE_TIMESTAMP_NS;
        return VOLLEY_OK;
    case TYPE_VARCHAR: return parse_modifier(p, "length of VARCHAR", 0, INT32_MAX, &size, err);
    default:
        return sql_error(err, position, VOLLEY_INVALID, "type %s takes no size",
                         type_name(*type).text);
    }
}

static volley_status parse_time_zone(parser *p, ast_expr *cast, volley_error *err) {
    sql_type *type = &cast->type;
    size_t position = parser_position(p);
    bool has_zone = parser_accept_pair(p, "with", "time");
    if (!has_zone && !parser_accept_pair(p, "without", "time")) return VOLLEY_OK;
    if (has_zone && type_tick_micros(type->id) > 1)
        return sql_error(err, position, VOLLEY_INVALID,
                         "a TIMESTAMP WITH TIME ZONE has at least microseconds");
    if (has_zone && type->id == TYPE_TIME)
        type->id = TYPE_TIMETZ;
    else if (has_zone)
        type->id = type_counts_nanos(type->id) ? TYPE_TIMESTAMPTZ_NS : TYPE_TIMESTAMPTZ;
    return parser_expect(p, "zone", err);
}

static volley_status parse_scalar_type(parser *p, ast_expr *cast, volley_error *err) {
    size_t position = parser_position(p);
    const char *name;
    parser_accept(p, "national");
    TRY(parse_label(p, &name, err));
    const type_spelling *found = find_type(name);
    if (!found) return sql_locate(position, report_unknown_type(name, err), err);
    type_id id = found->id;
    cast->type = id == TYPE_DECIMAL ? type_decimal(18, 3) : type_of(id);
    cast->type.is_json = name_equal(name, "JSON");
    if (id == TYPE_DOUBLE) parser_accept(p, "precision");
    if (id == TYPE_VARCHAR) parser_accept(p, "varying");
    if (parser_accept(p, "(")) {
        TRY(parse_modifiers(p, cast, err));
        TRY(parser_expect(p, ")", err));
    }
    if (id == TYPE_TIME || id == TYPE_TIMESTAMP) TRY(parse_time_zone(p, cast, err));
    return VOLLEY_OK;
}

static volley_status parse_member_type(parser *p, sql_type *out, volley_error *err) {
    ast_expr member = {0};
    TRY(parser_descend(p, err));
    TRY(parse_type(p, &member, err));
    p->nesting--;
    *out = member.type;
    return VOLLEY_OK;
}

static volley_status parse_struct_type(parser *p, bool has_names, sql_type *out,
                                       volley_error *err) {
    LIST(field) fields = {0};
    do {
        field member = {""};
        if (has_names) TRY(parse_label(p, &member.name, err));
        TRY(parse_member_type(p, &member.type, err));
        LIST_PUSH(p->owner, &fields, member);
    } while (parser_list_continues(p));
    TRY(parser_expect(p, ")", err));
    return type_struct(fields.items, fields.count, out, err);
}

static volley_status parse_map_type(parser *p, sql_type *out, volley_error *err) {
    sql_type key, mapped;
    TRY(parse_member_type(p, &key, err));
    TRY(parser_expect(p, ",", err));
    TRY(parse_member_type(p, &mapped, err));
    TRY(parser_expect(p, ")", err));
    return type_map(p->owner, key, mapped, out, err);
}

volley_status parse_type(parser *p, ast_expr *cast, volley_error *err) {
    size_t position = parser_position(p);
    if (parser_accept_pair(p, "struct", "(") || parser_accept_pair(p, "row", "("))
        TRY_AT(position, parse_struct_type(p, true, &cast->type, err));
    else if (parser_accept_pair(p, "tuple", "("))
        TRY_AT(position, parse_struct_type(p, false, &cast->type, err));
    else if (parser_accept_pair(p, "map", "("))
        TRY_AT(position, parse_map_type(p, &cast->type, err));
    else
        TRY(parse_scalar_type(p, cast, err));
    while (parser_accept(p, "array") || parser_at(p, "[")) {
        if (parser_accept(p, "[") && !parser_accept(p, "]"))
            return sql_unsupported(err, position, "an array of fixed size");
        TRY_AT(position, type_list(p->owner, cast->type, &cast->type, err));
    }
    return VOLLEY_OK;
}

/* Whether `(4, 2) 'text'` starts at the token. A call is never followed by a string. */
static bool at_modifiers_and_string(const parser *p, token next) {
    do next = parser_token_after(p, next);
    while (next.kind == TOKEN_NUMBER || *next.spelling == ',');
    return *next.spelling == ')' && parser_token_after(p, next).kind == TOKEN_STRING;
}

bool parser_at_typed_literal(parser *p) {
    if (parser_kind(p) != TOKEN_WORD || !parser_at_name(p)) return false;
    token next = parser_peek(p);
    if (next.kind == TOKEN_STRING) return true;
    if (parser_at(p, "interval")) return next.kind == TOKEN_NUMBER || *next.spelling == '(';
    if (*next.spelling == '(')
        return find_type(p->current->token.spelling) && at_modifiers_and_string(p, next);
    if (!strcmp(next.spelling, "varying")) return find_type(p->current->token.spelling);
    if (parser_at(p, "double")) return !strcmp(next.spelling, "precision");
    return (parser_at(p, "timestamp") || parser_at(p, "time")) &&
           (!strcmp(next.spelling, "with") || !strcmp(next.spelling, "without"));
}

static volley_status parse_interval(parser *p, size_t position, const ast_expr **out,
                                    volley_error *err) {
    const ast_expr *count;
    TRY(parse_primary(p, &count, err));
    for (size_t i = 0; i < COUNT_OF(interval_units); i++) {
        const struct interval_unit *unit = &interval_units[i];
        if (!parser_accept(p, unit->singular) && !parser_accept(p, unit->plural)) continue;
        PARSER_REFUSE(p, {"to", "an interval with a range of units"});
        count = NEED(parser_new_cast(p, position, count, type_of(TYPE_DOUBLE)));
        if (unit->count != TYPE_DOUBLE) {
            count = NEED(parser_new_expr(p, AST_CALL, position, "trunc", count));
            count = NEED(parser_new_cast(p, position, count, type_of(unit->count)));
        }
        *out = NEED(parser_new_expr(p, AST_CALL, position, unit->function, count));
        return VOLLEY_OK;
    }
    if (count->kind != AST_STRING) return parser_fail(p, "a unit such as DAY", err);
    *out = NEED(parser_new_cast(p, position, count, type_of(TYPE_INTERVAL)));
    return VOLLEY_OK;
}

volley_status parse_typed_literal(parser *p, const ast_expr **out, volley_error *err) {
    size_t position = parser_position(p);
    if (parser_accept(p, "interval")) return parse_interval(p, position, out, err);
    PARSER_REFUSE(p, {"b", "a bit string"});
    if (parser_accept(p, "x")) {
        TRY(parse_primary(p, out, err));
        *out = NEED(parser_new_expr(p, AST_CALL, position, "unhex", *out));
        return VOLLEY_OK;
    }
    ast_expr *cast = NEED(parser_new_cast(p, position, NULL, type_of(TYPE_VARCHAR)));
    if (!parser_accept(p, "n")) TRY(parse_type(p, cast, err));
    if (parser_kind(p) != TOKEN_STRING) return parser_fail(p, "a string", err);
    const ast_expr *text;
    TRY(parse_primary(p, &text, err));
    *out = cast;
    return parser_add_arg(p, cast, text, err);
}
