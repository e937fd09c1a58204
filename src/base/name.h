/* name.h: SQL names, which keep their case and match without regard to it (in ASCII letters, and
 * whatever the locale). */
#pragma once
#include "base/error.h"

bool name_equal(const char *a, const char *b);
/* Equal for names that match. */
uint64_t name_hash(const char *name);

/* Finds the known name nearest to a misspelt one. Start it as {.wanted = name}. */
typedef struct name_suggestion {
    const char *wanted;
    const char *best; /* Borrowed. NULL until a candidate is near enough to be worth showing. */
    size_t distance;
} name_suggestion;

void name_consider(name_suggestion *suggestion, const char *candidate);
/* Adds the best candidate, if any, to `err` as a hint, and returns the error's status. */
volley_status name_suggest(const name_suggestion *suggestion, volley_error *err);
