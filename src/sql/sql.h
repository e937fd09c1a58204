/* sql.h: SQL text to statements, and statements to plans. Everything lives in the statement's
 * arena and may borrow from the script. An error's position counts from the script's first byte. */
#pragma once
#include "catalog/catalog.h"
#include "plan/plan.h"

typedef enum sql_statement_kind {
    SQL_END,     /* Only spaces, comments and semicolons were left. */
    SQL_QUERY,   /* For sql_bind. DESCRIBE and SHOW TABLES are queries too. */
    SQL_EXPLAIN, /* For sql_bind, which gives the plan to explain. */
    SQL_EXPLAIN_ANALYZE,
    SQL_DEFINE, /* For sql_define: CREATE VIEW, CREATE EXTERNAL TABLE and DROP. */
    SQL_SET,
    SQL_RESET,
} sql_statement_kind;

typedef struct ast_query ast_query;
typedef struct ast_definition ast_definition;

typedef struct sql_statement {
    sql_statement_kind kind;
    size_t position; /* Of its first token, counted from 1. */
    const ast_query *query;
    const ast_definition *definition;
    struct { /* For SQL_SET and SQL_RESET. `SET name TO DEFAULT` is SQL_RESET. */
        const char *name;
        const char *value; /* The string, number or word, without quotes. NULL for SQL_RESET. */
        size_t name_position, value_position;
    } setting;
} sql_statement;

/* Parses the statement that starts at script[*offset], and on success moves *offset past it and its
 * semicolon. It looks no further, so a later syntax error does not stop this statement. The script
 * need not end in a NUL. */
MUST_USE volley_status sql_parse(arena *owner, const char *script, size_t length, size_t *offset,
                                 sql_statement *out, volley_error *err);
/* Whether a shell should run the text rather than ask for another line: it leaves no string or
 * comment open, and its last token, if it has any, is a semicolon. */
bool sql_is_complete(const char *script, size_t length);

typedef struct sql_bound_query {
    plan_node *root; /* Its columns, all different, are the result's in order. */
    /* The result's names and types. The optimizer keeps the order of the columns, not the names. */
    const field *fields;
    uint32_t field_count;
} sql_bound_query;

/* Opens the tables that the statement names. */
MUST_USE volley_status sql_bind(plan_context *context, const catalog *names,
                                const sql_statement *statement, sql_bound_query *out,
                                volley_error *err);
/* Runs a SQL_DEFINE statement. A new view or table is bound first, to check it. */
MUST_USE volley_status sql_define(arena *scratch, catalog *names, const sql_statement *statement,
                                  volley_error *err);
