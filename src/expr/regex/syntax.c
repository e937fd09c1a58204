#include "expr/regex/syntax.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SPACES "\\t\\n\\f\\r " /* PCRE2's \s also has the vertical tab. */

typedef struct translator {
    byte_span source;
    size_t at;
    text_builder *out;
    regex_form form;
    size_t depth;
    const char *fault;
} translator;

static void refuse(translator *self, const char *fault) {
    self->fault = self->fault ?: fault;
    self->at = self->source.length;
}

static bool has_more(const translator *self) {
    return self->at < self->source.length;
}

static bool is_at(const translator *self, size_t ahead, const char *set) {
    size_t at = self->at + ahead;
    return at < self->source.length && self->source.bytes[at] &&
           strchr(set, self->source.bytes[at]);
}

/* How far ahead the run of bytes from `set` ends, that starts `ahead` bytes on. */
static size_t run_end(const translator *self, size_t ahead, const char *set) {
    while (is_at(self, ahead, set)) ahead++;
    return ahead;
}

static bool accept(translator *self, const char *text) {
    size_t length = strlen(text);
    if (self->source.length - self->at < length ||
        memcmp(self->source.bytes + self->at, text, length) != 0)
        return false;
    self->at += length;
    return true;
}

static void copy(translator *self, size_t length) {
    text_append(self->out, self->source.bytes + self->at, length);
    self->at += length;
}

static void put(translator *self, const char *text) {
    text_put(self->out, text);
}

static void put_meter(translator *self) {
    if (self->form != REGEX_PLAIN) put(self, "(?C)");
}

/* One character that stands for itself, in a class or outside. */
static void copy_literal(translator *self) {
    bool is_ascii = !(self->source.bytes[self->at] & 0x80);
    if (is_ascii && !is_at(self, 0, LETTERS DIGITS)) put(self, "\\");
    copy(self, utf8_next(self->source, self->at) - self->at);
}

/* Copies the letter of \p or \x, and an argument that is in braces or has a fixed length. */
static void copy_escape_with_argument(translator *self, const char *set, size_t plain_length) {
    bool is_braced = is_at(self, 1, "{");
    size_t end = run_end(self, 1 + is_braced, set);
    if (is_braced ? !is_at(self, end, "}") : end <= plain_length)
        return refuse(self, "an escape sequence is incomplete");
    put(self, "\\");
    copy(self, 1 + (is_braced ? end : plain_length));
}

static void copy_octal(translator *self) {
    size_t length = MIN(run_end(self, 0, "01234567"), 3);
    if (length < 2 && !is_at(self, 0, "0")) return refuse(self, "backreferences are not supported");
    put(self, "\\o{");
    copy(self, length);
    put(self, "}");
}

/* What follows a backslash, and stands for one character or one of a set. */
static void copy_escape(translator *self, bool is_in_class) {
    if (!has_more(self)) return refuse(self, "it ends with a backslash");
    if (accept(self, "s")) return put(self, is_in_class ? SPACES : "[" SPACES "]");
    if (accept(self, "S")) return put(self, is_in_class ? "\\x0b\\S" : "[^" SPACES "]");
    if (accept(self, "v")) return put(self, "\\x0b");
    if (is_at(self, 0, "pP")) return copy_escape_with_argument(self, LETTERS "_^", 1);
    if (is_at(self, 0, "x")) return copy_escape_with_argument(self, DIGITS "abcdefABCDEF", 2);
    if (is_at(self, 0, DIGITS)) return copy_octal(self);
    if (is_at(self, 0, "afnrtdDwW")) {
        put(self, "\\");
        return copy(self, 1);
    }
    if (is_at(self, 0, LETTERS) || self->source.bytes[self->at] & 0x80)
        return refuse(self, "an escape sequence is unknown");
    copy_literal(self);
}

/* Returns whether it was a single character, which can bound a range. */
static bool copy_class_member(translator *self) {
    if (is_at(self, 0, "[") && is_at(self, 1, ":")) {
        size_t end = run_end(self, 2, LETTERS "^");
        if (is_at(self, end, ":") && is_at(self, end + 1, "]")) {
            copy(self, end + 2);
            return false;
        }
    }
    if (!accept(self, "\\")) {
        copy_literal(self);
        return true;
    }
    bool is_set = is_at(self, 0, "dDsSwWpP");
    copy_escape(self, true);
    return !is_set;
}

static bool accept_range_dash(translator *self) {
    return self->at + 1 < self->source.length && !is_at(self, 1, "]") && accept(self, "-");
}

static void copy_class(translator *self) {
    put(self, accept(self, "^") ? "[^" : "[");
    do {
        if (!has_more(self)) return refuse(self, "a [ is not closed");
        if (!copy_class_member(self) || !accept_range_dash(self)) continue;
        put(self, "-");
        if (!copy_class_member(self)) refuse(self, "a range ends in a set of characters");
    } while (!accept(self, "]"));
    put(self, "]");
}

/* Of the *, +, ? or {n,m} that comes next, or 0. Any other brace stands for itself. */
static size_t repeat_length(const translator *self) {
    if (!is_at(self, 0, "{")) return is_at(self, 0, "*+?");
    size_t end = run_end(self, 1, DIGITS);
    if (end == 1) return 0;
    if (is_at(self, end, ",")) end = run_end(self, end + 1, DIGITS);
    return is_at(self, end, "}") ? end + 1 : 0;
}

static void copy_repeat(translator *self) {
    size_t length = repeat_length(self);
    if (!length) return;
    copy(self, length + is_at(self, length, "?"));
    put_meter(self);
}

static void open_group(translator *self) {
    if (!accept(self, "?")) {
        put(self, "(");
    } else if (is_at(self, 0, "=!") || (is_at(self, 0, "<") && is_at(self, 1, "=!"))) {
        return refuse(self, "lookahead and lookbehind are not supported");
    } else if (accept(self, "P<") || accept(self, "<")) {
        size_t length = run_end(self, 0, LETTERS DIGITS "_");
        if (!length || !is_at(self, length, ">")) return refuse(self, "a group's name is invalid");
        self->at += length + 1;
        put(self, "(");
    } else {
        size_t length = run_end(self, 0, "imsU-");
        if (!is_at(self, length, ":)")) return refuse(self, "a (? is followed by an unknown flag");
        bool is_group = is_at(self, length, ":");
        put(self, "(?");
        copy(self, length + 1);
        if (!is_group) return;
    }
    self->depth++;
    put_meter(self);
}

/* \Q...\E. A repeat after it applies to its last character. */
static void copy_quoted(translator *self) {
    size_t start = self->out->length;
    while (has_more(self) && !accept(self, "\\E")) copy_literal(self);
    if (self->out->length > start) copy_repeat(self);
}

/* A character, a class or an assertion. */
static void copy_atom(translator *self) {
    if (is_at(self, 0, ".^$")) return copy(self, 1);
    if (is_at(self, 0, "\\") && is_at(self, 1, "AbBz")) return copy(self, 2);
    if (accept(self, "[")) return copy_class(self);
    if (accept(self, "\\")) return copy_escape(self, false);
    copy_literal(self);
}

/* PCRE2 repeats an assertion only in a group. And its DFA keeps a state for each count of a
 * repeated character, but just one for a repeated group. */
static void copy_repeated_atom(translator *self) {
    translator before = *self;
    size_t start = self->out->length;
    bool is_assertion = is_at(self, 0, "^$") || (is_at(self, 0, "\\") && is_at(self, 1, "AbBz"));
    copy_atom(self);
    if (repeat_length(self) && (is_assertion || self->form == REGEX_ONE_PASS)) {
        *self = before;
        self->out->length = start;
        put(self, "(?:");
        copy_atom(self);
        put(self, ")");
    }
    copy_repeat(self);
}

static void copy_regex(translator *self) {
    while (has_more(self)) {
        if (repeat_length(self)) {
            refuse(self, "a repeat follows nothing that can be repeated");
        } else if (is_at(self, 0, "|")) {
            copy(self, 1);
        } else if (accept(self, "(")) {
            open_group(self);
        } else if (is_at(self, 0, ")")) {
            if (!self->depth--) return refuse(self, "a ) closes no group");
            copy(self, 1);
            copy_repeat(self);
        } else if (accept(self, "\\Q")) {
            copy_quoted(self);
        } else {
            copy_repeated_atom(self);
        }
    }
    if (self->depth) refuse(self, "a ( is not closed");
}

/* Returns false if the class is not closed. A range that runs backwards holds nothing. */
static bool copy_glob_class(translator *self) {
    put(self, accept(self, "!") ? "[^\\P{Any}" : "[\\P{Any}");
    do {
        if (!has_more(self)) return false;
        int32_t first = utf8_decode(self->source, &self->at);
        int32_t last = accept_range_dash(self) ? utf8_decode(self->source, &self->at) : first;
        if (first <= last) text_printf(self->out, "\\x{%x}-\\x{%x}", first, last);
    } while (!accept(self, "]"));
    put(self, "]");
    return true;
}

/* A malformed GLOB pattern matches nothing. */
static void copy_glob(translator *self) {
    size_t start = self->out->length;
    for (bool is_sound = true; has_more(self);) {
        if (accept(self, "*")) {
            put(self, ".*");
            put_meter(self);
        } else if (accept(self, "?")) {
            put(self, ".");
        } else if (accept(self, "[")) {
            is_sound = copy_glob_class(self);
        } else {
            is_sound = !accept(self, "\\") || has_more(self);
            if (is_sound) copy_literal(self);
        }
        if (is_sound) continue;
        self->out->length = start;
        put(self, "(*FAIL)");
    }
}

const char *regex_translate(text_builder *out, byte_span pattern, unsigned options,
                            regex_form form) {
    translator self = {.source = pattern, .out = out, .form = form};
    if (options & REGEX_WHOLE) {
        put(&self, "\\A");
    } else if (form == REGEX_ONE_PASS) {
        put(&self, "\\G(?s:.)*");
    }
    put(&self, "(?:");
    if (options & REGEX_LITERAL) {
        while (has_more(&self)) copy_literal(&self);
    } else {
        (options & REGEX_GLOB ? copy_glob : copy_regex)(&self);
    }
    put(&self, options & REGEX_WHOLE ? ")\\z" : ")");
    return self.fault;
}
