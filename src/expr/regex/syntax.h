/* syntax.h: rewrites a pattern of RE2 or GLOB as one that means the same to PCRE2, and refuses what
 * only PCRE2 has. Keeps no state. */
#pragma once
#include "base/text.h"
#include "expr/regex/regex.h"

typedef enum regex_form {
    REGEX_PLAIN,
    /* With a callout wherever backtracking can resume, so that the work can be counted. */
    REGEX_METERED,
    /* Metered too, and for pcre2_dfa_match to look for a match at all places in one pass. */
    REGEX_ONE_PASS,
    REGEX_FORM_COUNT,
} regex_form;

/* Appends to `out`. Returns what is wrong with the pattern, or NULL; PCRE2 finds further faults. */
const char *regex_translate(text_builder *out, byte_span pattern, unsigned options,
                            regex_form form);
