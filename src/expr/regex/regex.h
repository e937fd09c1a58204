/* regex.h: regular expressions in RE2's syntax, over valid UTF-8. A matcher lives in an arena,
 * keeps the patterns that it has compiled, and is used by one thread at a time.
 *
 *     regex *matcher;
 *     bool found;
 *     TRY(regex_new(owner, 0, &matcher, err));
 *     TRY(regex_use(matcher, (byte_span){pattern, strlen(pattern)}, err));
 *     TRY(regex_test(matcher, (byte_span){name, strlen(name)}, &found, err));
 *
 * Patterns and texts need no padding. */
#pragma once
#include "expr/functions/utf8.h"

typedef enum regex_option {
    REGEX_IGNORE_CASE = 1 << 0,
    REGEX_DOT_ALL = 1 << 1, /* A dot also matches a newline. */
    REGEX_WHOLE = 1 << 2,   /* The match must span the text. */
    REGEX_LITERAL = 1 << 3, /* The pattern is plain text. */
    REGEX_GLOB = 1 << 4,    /* The pattern has the wildcards of GLOB. */
} regex_option;

typedef struct regex regex;

MUST_USE volley_status regex_new(arena *owner, unsigned options, regex **out, volley_error *err);
/* Chooses the pattern for the calls below. A malformed one is VOLLEY_BAD_VALUE. */
MUST_USE volley_status regex_use(regex *self, byte_span pattern, volley_error *err);
/* Not counting group 0, which is the whole match. */
size_t regex_group_count(const regex *self);

/* These two fail with VOLLEY_LIMIT_EXCEEDED rather than work on one text for more than seconds. */

MUST_USE volley_status regex_test(regex *self, byte_span text, bool *found, volley_error *err);
/* Finds the first match that starts at `from` or later. The searches of one text start at 0, and
 * share one allowance of work. */
MUST_USE volley_status regex_find(regex *self, byte_span text, size_t from, bool *found,
                                  volley_error *err);
/* The part of the text that a group of the last match took. Its `bytes` are NULL if the group took
 * no part in the match. */
byte_span regex_group(const regex *self, size_t group);
