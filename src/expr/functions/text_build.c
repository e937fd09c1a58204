/* Functions that make new text. */
#include "expr/functions/search.h"
#include "expr/functions/text_kernel.h"
#include <utf8proc.h>

/* Joins the arguments from `first` on that are not NULL. */
static ALWAYS_INLINE volley_status join(string_view *out, const func_row *row, size_t first,
                                        byte_span separator, volley_error *err) {
    const vector *args = row->call->args + first,
                 *args_end = row->call->args + row->call->arg_count;
    size_t length = 0, count = 0;
    for (const vector *arg = args; arg < args_end; arg++) {
        if (!vector_is_valid(arg, row->at)) continue;
        length += ((const string_view *)arg->values)[vector_slot(arg, row->at)].length +
                  (count++ ? separator.length : 0);
    }
    char *bytes;
    TRY(utf8_reserve(length, row->call->scratch, &bytes, err));
    char *end = bytes;
    for (const vector *arg = args; arg < args_end; arg++) {
        if (!vector_is_valid(arg, row->at)) continue;
        end = span_put(end, span_of((const string_view *)arg->values + vector_slot(arg, row->at)));
        if (--count) end = span_put(end, separator);
    }
    return text_return(out, bytes, end);
}

ROW_KERNEL(concat, string_view) {
    return join(out, row, 0, (byte_span){"", 0}, err);
}

ROW_KERNEL(concat_separated, string_view) {
    if (!vector_is_valid(&row->call->args[0], row->at)) RETURN_NULL();
    return join(out, row, 1, SPAN_ARG(0), err);
}

static volley_status bind_concat_operator(func_binding *call, volley_error *err) {
    if (call->args[0]->type.id != TYPE_BLOB || call->args[1]->type.id != TYPE_BLOB)
        return func_bind_as_text(call, err);
    call->type = type_of(TYPE_BLOB);
    return VOLLEY_OK;
}

/* The variant is whether to upper case. */
ROW_KERNEL(change_case, string_view) {
    return utf8_change_case(SPAN_ARG(0), row->variant, row->call->scratch, out, err);
}

ROW_KERNEL(replace, string_view) {
    byte_span text = SPAN_ARG(0), old = SPAN_ARG(1), new = SPAN_ARG(2);
    size_t count = 0, at;
    for (byte_span rest = text; old.length && (at = search_first(rest, old)) != SEARCH_NOT_FOUND;
         count++)
        rest = span_from(rest, at + old.length);
    if (!count) return text_return(out, text.bytes, text.bytes + text.length);
    char *bytes;
    TRY(utf8_reserve(text.length - count * old.length + count * new.length, row->call->scratch,
                     &bytes, err));
    char *end = bytes;
    for (; count; count--) {
        at = search_first(text, old);
        end = span_put(span_put(end, span_until(text, at)), new);
        text = span_from(text, at + old.length);
    }
    return text_return(out, bytes, span_put(end, text));
}

/* Fills `length` bytes with the text over and over, doubling what is there. */
static char *put_cycle(char *out, byte_span text, size_t length) {
    size_t filled = MIN(text.length, length);
    memcpy(out, text.bytes, filled);
    for (; filled < length; filled *= 2) memcpy(out + filled, out, MIN(filled, length - filled));
    return out + length;
}

ROW_KERNEL(repeat, string_view) {
    uint128 length = (uint128)TEXT_ARG(0)->length * (uint64_t)MAX(ARG(int64_t, 1), 0);
    char *bytes;
    TRY(utf8_reserve(length, row->call->scratch, &bytes, err));
    return text_return(out, bytes, put_cycle(bytes, SPAN_ARG(0), (size_t)length));
}

/* The variant is whether the filler goes on the left. */
ROW_KERNEL(pad, string_view) {
    byte_span text = SPAN_ARG(0), filler = SPAN_ARG(2);
    size_t width = (size_t)MAX(ARG(int32_t, 1), 0), count = utf8_count(text);
    if (count >= width) return text_return(out, text.bytes, text.bytes + utf8_skip(text, width));
    size_t missing = width - count, filler_count = utf8_count(filler);
    if (!filler_count) return REFUSE_ROW("empty padding");
    size_t length =
        missing / filler_count * filler.length + utf8_skip(filler, missing % filler_count);
    char *bytes;
    TRY(utf8_reserve(length + text.length, row->call->scratch, &bytes, err));
    return text_return(out, bytes,
                       row->variant ? span_put(put_cycle(bytes, filler, length), text)
                                    : put_cycle(span_put(bytes, text), filler, length));
}

static void reverse_graphemes(char *out, byte_span text) {
    for (size_t start = 0, end; start < text.length; start = end) {
        end = utf8_next_grapheme(text, start);
        memcpy(out + text.length - end, text.bytes + start, end - start);
    }
}

ROW_KERNEL(reverse, string_view) {
    byte_span text = SPAN_ARG(0);
    char *bytes = ALLOC(row->call->scratch, char, text.length);
    if (utf8_is_ascii(text)) {
        for (size_t i = 0; i < text.length; i++) bytes[i] = text.bytes[text.length - 1 - i];
    } else {
        reverse_graphemes(bytes, text);
    }
    return text_return(out, bytes, bytes + text.length);
}

ROW_KERNEL(overlay, string_view) {
    byte_span text = SPAN_ARG(0), patch = SPAN_ARG(1);
    int64_t position = ARG(int64_t, 2), after;
    int64_t count =
        HAS_ARG(3) && ARG(int64_t, 3) >= 0 ? ARG(int64_t, 3) : (int64_t)utf8_count(patch);
    if (__builtin_add_overflow(position, count, &after)) after = INT64_MAX;
    byte_span head = span_until(text, utf8_skip(text, (uint64_t)MAX(position, 1) - 1));
    byte_span tail = span_from(text, utf8_skip(text, (uint64_t)MAX(after, 1) - 1));
    char *bytes;
    TRY(utf8_reserve(head.length + patch.length + tail.length, row->call->scratch, &bytes, err));
    return text_return(out, bytes, span_put(span_put(span_put(bytes, head), patch), tail));
}

ROW_KERNEL(character, string_view) {
    if (!utf8proc_codepoint_valid(ARG(int32_t, 0))) return REFUSE_ROW("invalid code point");
    char bytes[STRING_INLINE_MAX];
    *out = string_make(bytes, (size_t)(utf8_encode(bytes, ARG(int32_t, 0)) - bytes));
    return VOLLEY_OK;
}

const func_def text_build_functions[] = {
    {.name = "||",
     MAKES_TEXT(concat, ROW_TOTAL | FUNC_CHAINS, PARAM_ANY, PARAM_ANY),
     .bind = bind_concat_operator,
     .doc = "Joins two values as text, or two blobs. NULL if either is.",
     .example = {"'no. ' || 7", "no. 7"}},
    {.name = "concat",
     MAKES_TEXT(concat, FUNC_VARIADIC | FUNC_TAKES_CONSTANTS, PARAM_ANY),
     .bind = func_bind_as_text,
     .doc = "Joins values as text, skipping NULLs.",
     .example = {"concat('a', NULL, 1)", "a1"}},
    {.name = "concat_ws",
     MAKES_TEXT(concat_separated, FUNC_VARIADIC | FUNC_TAKES_CONSTANTS, TYPE_VARCHAR, PARAM_ANY),
     .bind = func_bind_as_text,
     .doc = "Joins values with the first argument between them, skipping NULLs.",
     .example = {"concat_ws('-', 'a', NULL, 1)", "a-1"}},
    {.name = "upper",
     .aliases = {"ucase"},
     MAKES_TEXT(change_case, ROW_TOTAL, TYPE_VARCHAR),
     .variant = true,
     .doc = "Converts to upper case.",
     .example = {"upper('été')", "ÉTÉ"}},
    {.name = "lower",
     .aliases = {"lcase"},
     MAKES_TEXT(change_case, ROW_TOTAL, TYPE_VARCHAR),
     .doc = "Converts to lower case.",
     .example = {"lower('ÉTÉ')", "été"}},
    {.name = "replace",
     MAKES_TEXT(replace, ROW_PARTIAL, TYPE_VARCHAR, TYPE_VARCHAR, TYPE_VARCHAR),
     .doc = "Replaces each occurrence of the second text by the third.",
     .example = {"replace('a-b-c', '-', '+')", "a+b+c"}},
    {.name = "overlay",
     MAKES_TEXT(overlay, ROW_TOTAL, TYPE_VARCHAR, TYPE_VARCHAR, TYPE_BIGINT),
     .doc = "Writes the second text over the first from a position, in place of so many characters "
            "or of as many as it has.",
     .example = {"overlay('volley' PLACING 'a' FROM 2 FOR 1)", "valley"}},
    {.name = "overlay",
     MAKES_TEXT(overlay, ROW_TOTAL, TYPE_VARCHAR, TYPE_VARCHAR, TYPE_BIGINT, TYPE_BIGINT)},
    {.name = "repeat",
     MAKES_TEXT(repeat, ROW_PARTIAL, TYPE_VARCHAR, TYPE_BIGINT),
     .doc = "The text n times over.",
     .example = {"repeat('ab', 3)", "ababab"}},
    {.name = "lpad",
     MAKES_TEXT(pad, ROW_PARTIAL, TYPE_VARCHAR, TYPE_INTEGER, TYPE_VARCHAR),
     .variant = true,
     .doc = "Fills on the left up to n characters. Longer text is cut.",
     .example = {"lpad('7', 3, '0')", "007"}},
    {.name = "rpad",
     MAKES_TEXT(pad, ROW_PARTIAL, TYPE_VARCHAR, TYPE_INTEGER, TYPE_VARCHAR),
     .doc = "Fills on the right up to n characters. Longer text is cut.",
     .example = {"rpad('a', 4, '.-')", "a.-."}},
    {.name = "reverse",
     MAKES_TEXT(reverse, ROW_TOTAL, TYPE_VARCHAR),
     .doc = "Reverses the order of the graphemes.",
     .example = {"reverse('volley')", "yellov"}},
    {.name = "chr",
     MAKES_TEXT(character, ROW_PARTIAL, TYPE_INTEGER),
     .doc = "The character with this code point.",
     .example = {"chr(233)", "é"}},
    {0},
};
