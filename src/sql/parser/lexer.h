/* lexer.h: SQL text as tokens. Lexing allocates nothing and cannot fail: bad text becomes a token
 * that says what is wrong, which the parser reports if it gets that far. Tokens borrow the text. */
#pragma once
#include "base/text.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* A keyword, or a name without quotes. */
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_INVALID,
    TOKEN_UNTERMINATED, /* Runs to the end of the text. */
} token_kind;

typedef struct token {
    token_kind kind;
    size_t start, end; /* Byte offsets. */
    /* A symbol, or a word in lower case. Empty for other tokens and for a word that is too long to
     * be a keyword. */
    char spelling[24];
    const char *problem; /* Of an invalid or unterminated token. */
} token;

/* The first token at or after `offset`. */
token lexer_next(const char *text, size_t length, size_t offset);
/* What a word, name, string or number stands for: no quotes, escapes or digit separators. */
MUST_USE volley_status lexer_decode(arena *owner, const char *text, const token *item,
                                    const char **out, volley_error *err);
