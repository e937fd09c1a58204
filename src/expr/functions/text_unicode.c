/* Functions that map characters to others. */
#include "expr/functions/text_kernel.h"
#include <stdlib.h>
#include <utf8proc.h>

/* The variant is utf8proc's options. */
ROW_KERNEL(normalize, string_view) {
    byte_span text = SPAN_ARG(0);
    *out = *TEXT_ARG(0);
    if (utf8_is_ascii(text)) return VOLLEY_OK;
    utf8proc_option_t options = (utf8proc_option_t)row->variant;
    utf8proc_ssize_t room, count = (utf8proc_ssize_t)text.length;
    int32_t *code_points;
    do { /* A text that decomposes into more characters than it has bytes takes a second round. */
        room = count;
        code_points = ALLOC(row->call->scratch, int32_t, (size_t)room + 1);
        count = utf8proc_decompose((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.length,
                                   code_points, room, options);
    } while (count > room);
    utf8proc_ssize_t length = count < 0 ? count : utf8proc_reencode(code_points, count, options);
    if (length < 0) return VOLLEY_OK; /* Malformed, as only what lies under a NULL can be. */
    TRY(utf8_check_length((size_t)length, err));
    return text_return(out, (char *)code_points, (char *)code_points + length);
}

enum { DELETED = -1, ASCII_COUNT = 128 };

typedef struct substitution {
    int32_t old, new;
    size_t place;
} substitution;

typedef struct translation {
    int32_t ascii[ASCII_COUNT];
    LIST(substitution) others; /* In order. */
} translation;

static int compare_old(const void *a, const void *b) {
    return COMPARE(((const substitution *)a)->old, ((const substitution *)b)->old);
}

static int compare_old_then_place(const void *a, const void *b) {
    return compare_old(a, b)
               ?: COMPARE(((const substitution *)a)->place, ((const substitution *)b)->place);
}

/* The first mention of a character counts. */
static volley_status learn(translation *self, byte_span old, byte_span new, arena *owner,
                           volley_error *err) {
    self->others.count = 0;
    for (size_t old_at = 0, new_at = 0; old_at < old.length;) {
        substitution pair = {.place = old_at};
        pair.old = utf8_decode(old, &old_at);
        pair.new = new_at < new.length ? utf8_decode(new, &new_at) : DELETED;
        LIST_PUSH(owner, &self->others, pair);
    }
    substitution *pairs = self->others.items;
    size_t count = self->others.count;
    if (count) qsort(pairs, count, sizeof *pairs, compare_old_then_place);
    for (int32_t i = 0; i < ASCII_COUNT; i++) self->ascii[i] = i;
    self->others.count = 0;
    for (int32_t previous = -1; count--; previous = pairs++->old) {
        if (pairs->old == previous) continue;
        if (pairs->old < ASCII_COUNT) {
            self->ascii[pairs->old] = pairs->new;
        } else {
            self->others.items[self->others.count++] = *pairs;
        }
    }
    return VOLLEY_OK;
}

static int32_t translate_character(const translation *self, int32_t old) {
    if (old < ASCII_COUNT) return self->ascii[old];
    const substitution *pair = self->others.count
                                   ? bsearch(&(substitution){.old = old}, self->others.items,
                                             self->others.count, sizeof *pair, compare_old)
                                   : NULL;
    return pair ? pair->new : old;
}

static volley_status translate(void *out, func_call *call, volley_error *err) {
    translation table = {0};
    for (func_row cursor = func_first_row(call), *row = &cursor; row->at < call->count; row->at++) {
        if (!row->at || row->masks[1] || row->masks[2])
            TRY(learn(&table, SPAN_ARG(1), SPAN_ARG(2), call->scratch, err));
        byte_span text = SPAN_ARG(0);
        size_t growth = utf8_is_ascii(SPAN_ARG(2)) ? 1 : UTF8_BYTES_MAX;
        char *bytes = ALLOC(call->scratch, char, text.length *growth), *end = bytes;
        for (size_t at = 0; at < text.length;) {
            int32_t new = translate_character(&table, utf8_decode(text, &at));
            if (new != DELETED) end = utf8_encode(end, new);
        }
        TRY(utf8_check_length((size_t)(end - bytes), err));
        TRY(text_return((string_view *)out + row->at, bytes, end));
    }
    return VOLLEY_OK;
}

const func_def text_unicode_functions[] = {
    {.name = "nfc_normalize",
     MAKES_TEXT(normalize, ROW_TOTAL, TYPE_VARCHAR),
     .variant = UTF8PROC_STABLE | UTF8PROC_COMPOSE,
     .doc = "Unicode's normal form C, in which a letter and its accents are composed.",
     .example = {"length(nfc_normalize('e' || chr(769)))", "1"}},
    {.name = "strip_accents",
     MAKES_TEXT(normalize, ROW_TOTAL, TYPE_VARCHAR),
     .variant = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_STRIPMARK,
     .doc = "Removes accents and other combining marks.",
     .example = {"strip_accents('Crème brûlée')", "Creme brulee"}},
    {.name = "translate",
     MAKES_TEXT(translate, ROW_TOTAL, TYPE_VARCHAR, TYPE_VARCHAR, TYPE_VARCHAR),
     .doc = "Replaces each character of the second text by the one at its place in the third, or "
            "removes it if there is none.",
     .example = {"translate('1.234,5', ',.', '.')", "1234.5"}},
    {0},
};
