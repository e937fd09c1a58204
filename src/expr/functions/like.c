/* LIKE and its relatives. A pattern is a list of segments with a % between each two. The first is
 * tied to the start and the last to the end. Taking the leftmost place for each of the others is
 * never wrong, so nothing backtracks. */
#include "expr/functions/row_kernel.h"
#include "expr/functions/search.h"
#include "vector/selection.h"
#include <utf8proc.h>

typedef enum match_kind {
    MATCH_LIKE,
    MATCH_ILIKE,
    MATCH_CONTAINS,
    MATCH_PREFIX,
    MATCH_SUFFIX
} match_kind;

/* Stands for _ in a segment. UTF-8 never has this byte. */
#define ANY_CHARACTER '\xff'

typedef struct segment {
    byte_span text;
    bool has_wildcard;
} segment;
typedef LIST(segment) pattern;

/* Returns where the segment ends if it starts at `at`. */
static size_t segment_match_forward(const segment *part, byte_span text, size_t at) {
    if (text.length - at < part->text.length) return SEARCH_NOT_FOUND;
    if (!part->has_wildcard)
        return memcmp(text.bytes + at, part->text.bytes, part->text.length)
                   ? SEARCH_NOT_FOUND
                   : at + part->text.length;
    for (size_t i = 0; i < part->text.length; i++) {
        char wanted = part->text.bytes[i];
        if (at == text.length || (wanted != ANY_CHARACTER && wanted != text.bytes[at]))
            return SEARCH_NOT_FOUND;
        at = wanted == ANY_CHARACTER ? utf8_next(text, at) : at + 1;
    }
    return at;
}

/* Returns where the segment starts if it ends the text. */
static size_t segment_match_backward(const segment *part, byte_span text) {
    size_t at = text.length;
    for (size_t i = part->text.length; i--;) {
        char wanted = part->text.bytes[i];
        if (!at || (wanted != ANY_CHARACTER && wanted != text.bytes[at - 1]))
            return SEARCH_NOT_FOUND;
        at = wanted == ANY_CHARACTER ? utf8_previous(text, at) : at - 1;
    }
    return at;
}

/* Returns where the first occurrence ends. */
static size_t segment_find(const segment *part, byte_span text) {
    if (!part->has_wildcard) {
        size_t at = search_first(text, part->text);
        return at == SEARCH_NOT_FOUND ? at : at + part->text.length;
    }
    for (size_t at = 0; at + part->text.length <= text.length; at = utf8_next(text, at)) {
        size_t end = segment_match_forward(part, text, at);
        if (end != SEARCH_NOT_FOUND) return end;
    }
    return SEARCH_NOT_FOUND;
}

static bool pattern_matches(const pattern *self, byte_span text) {
    const segment *first = self->items, *last = first + self->count - 1;
    size_t at = first->text.length ? segment_match_forward(first, text, 0) : 0;
    if (first == last || at == SEARCH_NOT_FOUND) return at == text.length;
    text = span_from(text, at);
    text.length = segment_match_backward(last, text);
    if (text.length == SEARCH_NOT_FOUND) return false;
    for (const segment *part = first + 1; part < last; part++) {
        at = segment_find(part, text);
        if (at == SEARCH_NOT_FOUND) return false;
        text = span_from(text, at);
    }
    return true;
}

/* `escape` is a code point, or -1 for none. */
static volley_status compile_like(byte_span source, int32_t escape, bool ignores_case, arena *owner,
                                  pattern *out, volley_error *err) {
    char *end = ALLOC(owner, char, 2 * source.length); /* Lower case can take more bytes. */
    segment part = {{end, 0}, false};
    for (size_t at = 0; at < source.length;) {
        int32_t character = utf8_decode(source, &at);
        bool is_escaped = character == escape;
        if (is_escaped && at == source.length)
            return error_set(err, VOLLEY_BAD_VALUE,
                             "a LIKE pattern must not end with its escape character");
        if (is_escaped) character = utf8_decode(source, &at);
        if (character == '%' && !is_escaped) {
            if (part.text.length || !out->count) LIST_PUSH(owner, out, part);
            part = (segment){{end, 0}, false};
        } else if (character == '_' && !is_escaped) {
            *end++ = ANY_CHARACTER;
            part.has_wildcard = true;
        } else {
            end = utf8_encode(end, ignores_case ? utf8proc_tolower(character) : character);
        }
        part.text.length = (size_t)(end - part.text.bytes);
    }
    LIST_PUSH(owner, out, part);
    return VOLLEY_OK;
}

/* Replaces `out`, which may borrow from `source`. `escape` may be NULL. */
static volley_status compile(match_kind kind, const string_view *source, const string_view *escape,
                             arena *owner, pattern *out, volley_error *err) {
    out->count = 0;
    if (kind == MATCH_LIKE || kind == MATCH_ILIKE) {
        size_t at = 0;
        int32_t character = escape && escape->length ? utf8_decode(span_of(escape), &at) : -1;
        if (escape && at < escape->length)
            return error_set(err, VOLLEY_BAD_VALUE,
                             "the ESCAPE of LIKE must be one character or empty");
        return compile_like(span_of(source), character, kind == MATCH_ILIKE, owner, out, err);
    }
    segment empty = {{"", 0}, false};
    if (kind != MATCH_PREFIX) LIST_PUSH(owner, out, empty);
    LIST_PUSH(owner, out, (segment){span_of(source), false});
    if (kind != MATCH_SUFFIX) LIST_PUSH(owner, out, empty);
    return VOLLEY_OK;
}

static volley_status prepare(const expr *node, arena *owner, void **out, volley_error *err) {
    for (size_t n = 1; n < node->arg_count; n++)
        if (node->args[n]->kind != EXPR_CONSTANT) return VOLLEY_OK;
    const string_view *source =
        NEED(arena_copy(owner, &node->args[1]->constant.as.string, sizeof *source));
    const string_view *escape = node->arg_count > 2 ? &node->args[2]->constant.as.string : NULL;
    *out = NEW(owner, pattern);
    return compile((match_kind)node->function->variant, source, escape, owner, *out, err);
}

/* Selects the rows whose views begin as the segment does, without reading behind any pointer. */
static size_t select_by_prefix(uint32_t *rows, const string_view *strings, size_t count,
                               const segment *first) {
    char wanted[4] = {0}, mask[4] = {0};
    for (size_t i = 0; i < MIN(first->text.length, 4) && first->text.bytes[i] != ANY_CHARACTER;
         i++) {
        wanted[i] = first->text.bytes[i];
        mask[i] = '\xff';
    }
    size_t kept = 0;
    for (uint32_t row = 0; row < count; row++) {
        rows[kept] = row;
        kept +=
            (LOAD(uint32_t, strings[row].prefix) & LOAD(uint32_t, mask)) == LOAD(uint32_t, wanted);
    }
    return kept;
}

/* Cheap tests without branches weed out most rows before the full one. */
static void match_batch(uint8_t *out, const pattern *self, const string_view *strings,
                        size_t count) {
    enum { SIFTS_MAX = 3 };
    uint32_t rows[BATCH_ROWS_MAX + SELECTION_SLACK];
    memset(out, 0, count);
    if (self->items[0].text.length) {
        count = select_by_prefix(rows, strings, count, &self->items[0]);
    } else {
        selection_fill(rows, 0, count);
    }
    for (size_t i = 1; i + 1 < self->count && i <= SIFTS_MAX; i++) {
        const segment *part = &self->items[i];
        if (part->text.length && !part->has_wildcard)
            count = search_sift(rows, count, strings, part->text);
    }
    for (size_t i = 0; i < count; i++)
        out[rows[i]] = pattern_matches(self, span_of(&strings[rows[i]]));
}

static volley_status match_kernel(void *out, func_call *call, volley_error *err) {
    func_row cursor = func_first_row(call), *row = &cursor;
    if (row->variant == MATCH_ILIKE) {
        const string_view *strings = row->values[0];
        size_t count = row->masks[0] ? call->count : 1;
        string_view *lowered = ALLOC(call->scratch, string_view, count);
        for (size_t i = 0; i < count; i++)
            TRY(utf8_change_case(span_of(&strings[i]), false, call->scratch, &lowered[i], err));
        row->values[0] = lowered;
    }
    if (call->prepared && row->masks[0]) {
        match_batch(out, call->prepared, row->values[0], call->count);
        return VOLLEY_OK;
    }
    pattern own = {0};
    for (; row->at < call->count; row->at++) {
        TRY(compile((match_kind)row->variant, TEXT_ARG(1), call->arg_count > 2 ? TEXT_ARG(2) : NULL,
                    call->scratch, &own, err));
        ((uint8_t *)out)[row->at] = pattern_matches(&own, span_of(TEXT_ARG(0)));
    }
    return VOLLEY_OK;
}

#define MATCHER(kind)                                                                              \
    .result = TYPE_BOOLEAN, .variant = (kind), .prepare = prepare, .kernel = match_kernel
#define PLAIN(kind) .params = {TYPE_VARCHAR, TYPE_VARCHAR}, .flags = ROW_TOTAL, MATCHER(kind)
#define WITH_ESCAPE(kind)                                                                          \
    .params = {TYPE_VARCHAR, TYPE_VARCHAR, TYPE_VARCHAR}, .flags = ROW_PARTIAL, MATCHER(kind)

const func_def like_functions[] = {
    {.name = "like",
     PLAIN(MATCH_LIKE),
     .doc = "Matches a pattern in which `%` is any text and `_` is any character. There is no "
            "escape character unless ESCAPE names one.",
     .example = {"'volley' LIKE 'v_l%'", "true"}},
    {.name = "like", .aliases = {"like_escape"}, WITH_ESCAPE(MATCH_LIKE)},
    {.name = "ilike",
     PLAIN(MATCH_ILIKE),
     .doc = "LIKE, without regard to case.",
     .example = {"'Été' ILIKE 'éT%'", "true"}},
    {.name = "ilike", .aliases = {"ilike_escape"}, WITH_ESCAPE(MATCH_ILIKE)},
    {.name = "contains",
     PLAIN(MATCH_CONTAINS),
     .doc = "Whether the second text occurs in the first.",
     .example = {"contains('volley', 'll')", "true"}},
    {.name = "starts_with",
     .aliases = {"prefix", "^@"},
     PLAIN(MATCH_PREFIX),
     .doc = "Whether the first text begins with the second.",
     .example = {"starts_with('volley', 'vo')", "true"}},
    {.name = "ends_with",
     .aliases = {"suffix"},
     PLAIN(MATCH_SUFFIX),
     .doc = "Whether the first text ends with the second.",
     .example = {"ends_with('volley', 'vo')", "false"}},
    {0},
};
