/* Functions that measure text or return a part of it, which borrows from the argument. */
#include "expr/functions/search.h"
#include "expr/functions/text_kernel.h"
#include <utf8proc.h>

ROW_FORMULA(character_count, int64_t, utf8_count(SPAN_ARG(0)))
ROW_FORMULA(byte_count, int64_t, TEXT_ARG(0)->length)
/* The variant is the result for empty text. */
ROW_FORMULA(first_code_point, int32_t,
            TEXT_ARG(0)->length ? utf8_decode(SPAN_ARG(0), &(size_t){0}) : row->variant)

ROW_KERNEL(position, int64_t) {
    size_t at = search_first(SPAN_ARG(0), SPAN_ARG(1));
    *out = at == SEARCH_NOT_FOUND ? 0 : (int64_t)utf8_count(span_until(SPAN_ARG(0), at)) + 1;
    return VOLLEY_OK;
}

/* The characters from `start` up to `end`, counted from 0. Either may lie outside the text. */
static ALWAYS_INLINE string_view slice(byte_span text, int64_t start, int64_t end) {
    start = MAX(start, 0);
    text = span_from(text, utf8_skip(text, (uint64_t)start));
    return span_view(span_until(text, end > start ? utf8_skip(text, (uint64_t)(end - start)) : 0));
}

ROW_KERNEL(substring, string_view) {
    byte_span text = SPAN_ARG(0);
    int64_t position = ARG(int64_t, 1), other_end = INT64_MAX;
    int64_t start = position >= 0 ? position - 1 : (int64_t)utf8_count(text) + position;
    if (row->values[2] && __builtin_add_overflow(start, ARG(int64_t, 2), &other_end))
        other_end = start < 0 ? INT64_MIN : INT64_MAX;
    *out = slice(text, MIN(start, other_end), MAX(start, other_end));
    return VOLLEY_OK;
}

ROW_KERNEL(left, string_view) {
    int64_t count = ARG(int64_t, 1);
    *out = slice(SPAN_ARG(0), 0, count >= 0 ? count : (int64_t)utf8_count(SPAN_ARG(0)) + count);
    return VOLLEY_OK;
}

ROW_KERNEL(right, string_view) {
    int64_t count = ARG(int64_t, 1);
    *out = slice(SPAN_ARG(0),
                 count >= 0 ? (int64_t)utf8_count(SPAN_ARG(0)) - count : -MAX(count, -INT64_MAX),
                 INT64_MAX);
    return VOLLEY_OK;
}

enum { TRIM_START = 1, TRIM_END = 2 };

/* Whether the character at `at` is in the set, or without a set, is a space of any width. */
static bool is_trimmed(byte_span text, size_t at, const string_view *set) {
    if (set)
        return search_first(span_of(set), span_from(span_until(text, utf8_next(text, at)), at)) !=
               SEARCH_NOT_FOUND;
    if (!(text.bytes[at] & 0x80)) return text.bytes[at] == ' ';
    return utf8proc_category(utf8_decode(text, &at)) == UTF8PROC_CATEGORY_ZS;
}

ROW_KERNEL(trim, string_view) {
    byte_span text = SPAN_ARG(0);
    const string_view *set = row->values[1] ? TEXT_ARG(1) : NULL;
    while (row->variant & TRIM_START && text.length && is_trimmed(text, 0, set))
        text = span_from(text, utf8_next(text, 0));
    while (row->variant & TRIM_END && text.length) {
        size_t last = utf8_previous(text, text.length);
        if (!is_trimmed(text, last, set)) break;
        text.length = last;
    }
    *out = span_view(text);
    return VOLLEY_OK;
}

/* Moves the first field of `rest` to `piece`, and returns whether another follows. An empty
 * separator stands between each two characters. */
static bool take_field(byte_span *rest, byte_span separator, byte_span *piece) {
    size_t end = separator.length ? search_first(*rest, separator) : utf8_next(*rest, 0);
    bool has_more = end < rest->length;
    *piece = span_until(*rest, MIN(end, rest->length));
    if (has_more) *rest = span_from(*rest, end + separator.length);
    return has_more;
}

ROW_KERNEL(split_part, string_view) {
    byte_span rest = SPAN_ARG(0), separator = SPAN_ARG(1), piece;
    int64_t number = ARG(int64_t, 2);
    if (number < 0) {
        byte_span counted = rest;
        for (number += 2; take_field(&counted, separator, &piece);) number++;
    }
    while (number > 1 && take_field(&rest, separator, &piece)) number--;
    take_field(&rest, separator, &piece);
    *out = span_view(span_until(piece, number == 1 ? piece.length : 0));
    return VOLLEY_OK;
}

#define TOTAL(result_type, function, ...)                                                          \
    .params = {__VA_ARGS__}, .result = (result_type), .flags = ROW_TOTAL, .kernel = function
#define TRIM(sides, ...) TOTAL(TYPE_VARCHAR, trim, __VA_ARGS__), .variant = (sides)

const func_def text_functions[] = {
    {.name = "length",
     .aliases = {"len", "char_length", "character_length"},
     TOTAL(TYPE_BIGINT, character_count, TYPE_VARCHAR),
     .doc = "Counts characters (code points).",
     .example = {"length('été')", "3"}},
    {.name = "strlen",
     TOTAL(TYPE_BIGINT, byte_count, TYPE_VARCHAR),
     .doc = "Counts the bytes of text.",
     .example = {"strlen('été')", "5"}},
    {.name = "octet_length",
     TOTAL(TYPE_BIGINT, byte_count, TYPE_BLOB),
     .doc = "Counts the bytes of a blob.",
     .example = {"octet_length('ab'::BLOB)", "2"}},
    {.name = "ascii",
     TOTAL(TYPE_INTEGER, first_code_point, TYPE_VARCHAR),
     .doc = "The first code point, or 0 for empty text.",
     .example = {"ascii('abc')", "97"}},
    {.name = "unicode",
     .aliases = {"ord"},
     TOTAL(TYPE_INTEGER, first_code_point, TYPE_VARCHAR),
     .variant = -1,
     .doc = "The first code point, or -1 for empty text.",
     .example = {"unicode('é')", "233"}},
    {.name = "strpos",
     .aliases = {"instr", "position"},
     TOTAL(TYPE_BIGINT, position, TYPE_VARCHAR, TYPE_VARCHAR),
     .doc = "Where the second text first occurs in the first, counted from 1, or else 0.",
     .example = {"strpos('volley', 'l')", "3"}},
    {.name = "substring",
     .aliases = {"substr"},
     TOTAL(TYPE_VARCHAR, substring, TYPE_VARCHAR, TYPE_BIGINT, TYPE_BIGINT),
     .doc = "So many characters from a position, counted from 1. A negative position counts from "
            "the end, and a negative length reaches backwards.",
     .example = {"substring('volley', 2, 3)", "oll"}},
    {.name = "substring",
     .aliases = {"substr"},
     TOTAL(TYPE_VARCHAR, substring, TYPE_VARCHAR, TYPE_BIGINT)},
    {.name = "left",
     TOTAL(TYPE_VARCHAR, left, TYPE_VARCHAR, TYPE_BIGINT),
     .doc = "The first n characters, or all but the last -n.",
     .example = {"left('volley', 2)", "vo"}},
    {.name = "right",
     TOTAL(TYPE_VARCHAR, right, TYPE_VARCHAR, TYPE_BIGINT),
     .doc = "The last n characters, or all but the first -n.",
     .example = {"right('volley', 2)", "ey"}},
    {.name = "trim",
     TRIM(TRIM_START | TRIM_END, TYPE_VARCHAR),
     .doc = "Removes spaces, or any of the given characters, from both ends.",
     .example = {"trim('  a b ')", "a b"}},
    {.name = "trim", TRIM(TRIM_START | TRIM_END, TYPE_VARCHAR, TYPE_VARCHAR)},
    {.name = "ltrim",
     TRIM(TRIM_START, TYPE_VARCHAR),
     .doc = "Removes spaces, or any of the given characters, from the start.",
     .example = {"ltrim('00100', '0')", "100"}},
    {.name = "ltrim", TRIM(TRIM_START, TYPE_VARCHAR, TYPE_VARCHAR)},
    {.name = "rtrim",
     TRIM(TRIM_END, TYPE_VARCHAR),
     .doc = "Removes spaces, or any of the given characters, from the end.",
     .example = {"rtrim('00100', '0')", "001"}},
    {.name = "rtrim", TRIM(TRIM_END, TYPE_VARCHAR, TYPE_VARCHAR)},
    {.name = "split_part",
     TOTAL(TYPE_VARCHAR, split_part, TYPE_VARCHAR, TYPE_VARCHAR, TYPE_BIGINT),
     .doc =
         "The nth field between separators, from the end if n is negative. Empty if there is none.",
     .example = {"split_part('a,b,c', ',', 2)", "b"}},
    {0},
};
