/* How alike two texts are, by their code points. Most of these take time in proportion to the
 * product of the lengths, so they poll for cancellation. */
#include "base/cancel.h"
#include "expr/functions/text_kernel.h"
#include <math.h>
#include <stdlib.h>

enum { ASCII_COUNT = 128, WORD_BITS = 64, FAR = INT32_MAX / 2 };

typedef struct characters {
    int32_t *items;
    int32_t count;
} characters;

/* A row's two texts, and room for a few numbers per character. */
typedef struct text_pair {
    characters a, b;
    int32_t *room;
} text_pair;
enum { ROOM_PER_CHARACTER = 4 };

static volley_status new_workspace(UNUSED const expr *node, arena *owner, void **out,
                                   volley_error *err) {
    *out = NEED(arena_new_buffer(owner, owner->budget));
    return VOLLEY_OK;
}

static characters decode_into(int32_t *items, byte_span text) {
    characters result = {items, 0};
    for (size_t at = 0; at < text.length;) items[result.count++] = utf8_decode(text, &at);
    return result;
}

static volley_status read_pair(const func_row *row, text_pair *out, volley_error *err) {
    size_t total = (size_t)TEXT_ARG(0)->length + TEXT_ARG(1)->length + 1;
    if (total >= FAR)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED, "texts of more than 1 GB cannot be compared");
    TRY(cancel_poll(err));
    int32_t *items = NEED(
        buffer_reserve(row->call->prepared, total * (1 + ROOM_PER_CHARACTER) * sizeof *items, 0));
    out->a = decode_into(items, SPAN_ARG(0));
    out->b = decode_into(items + out->a.count, SPAN_ARG(1));
    out->room = items + total;
    return VOLLEY_OK;
}

static volley_status poll_if_long(characters inner, volley_error *err) {
    return inner.count > WORD_BITS ? cancel_poll(err) : VOLLEY_OK;
}

/* Whether a set of places in either text fits a word, and a character is a byte. */
static bool are_short(byte_span a, byte_span b) {
    return a.length && b.length && MAX(a.length, b.length) <= WORD_BITS && utf8_is_ascii(a) &&
           utf8_is_ascii(b);
}

/* For each character of either short text, where `a` has it. */
static ALWAYS_INLINE void find_places(uint64_t places[ASCII_COUNT], byte_span a, byte_span b) {
    for (size_t j = 0; j < b.length; j++) places[(uint8_t)b.bytes[j]] = 0;
    for (size_t i = 0; i < a.length; i++) places[(uint8_t)a.bytes[i]] = 0;
    for (size_t i = 0; i < a.length; i++) places[(uint8_t)a.bytes[i]] |= UINT64_C(1) << i;
}

/* Myers's algorithm holds a column of the table in two words, as the places where it rises and
 * falls. */
static int64_t short_edit_distance(byte_span a, byte_span b) {
    uint64_t places[ASCII_COUNT];
    find_places(places, a, b);
    uint64_t rises = UINT64_MAX, falls = 0;
    for (size_t j = 0; j < b.length; j++) {
        uint64_t equal = places[(uint8_t)b.bytes[j]];
        uint64_t same_as_diagonal = (((equal & rises) + rises) ^ rises) | equal | falls;
        uint64_t grew = (falls | ~(same_as_diagonal | rises)) << 1 | 1;
        rises = (rises & same_as_diagonal) << 1 | ~(same_as_diagonal | grew);
        falls = grew & same_as_diagonal;
    }
    size_t unused = WORD_BITS - a.length;
    return (int64_t)b.length + __builtin_popcountll(rises << unused) -
           __builtin_popcountll(falls << unused);
}

/* Fills the table of distances between all prefixes, keeping three rows. After Zhao and Sahni, a
 * swap is only worth trying where its two characters are neighbours in one of the texts. */
static ALWAYS_INLINE volley_status edit_distance(const func_row *row, bool allows_swaps,
                                                 int64_t *out, volley_error *err) {
    text_pair pair;
    TRY(read_pair(row, &pair, err));
    const int32_t *a = pair.a.items, *b = pair.b.items;
    int32_t width = pair.b.count + 1;
    int32_t *current = pair.room, *above = current + width, *two_above = above + width;
    /* What a swap with the last match in a column costs, less the number of the row. */
    int32_t *column_swaps = two_above + width;
    for (int32_t j = 0; j < width; j++) current[j] = j, above[j] = column_swaps[j] = FAR;
    for (int32_t i = 1; i <= pair.a.count; i++) {
        TRY(poll_if_long(pair.b, err));
        int32_t *oldest = two_above, row_swap = FAR;
        two_above = above, above = current, current = oldest;
        current[0] = i;
        for (int32_t j = 1; j < width; j++) {
            bool is_equal = a[i - 1] == b[j - 1];
            int32_t cost = MIN(above[j - 1] + !is_equal, MIN(above[j], current[j - 1]) + 1);
            if (allows_swaps && is_equal) {
                if (j > 1) column_swaps[j] = above[j - 2] - i;
                row_swap = two_above[j - 1] - j;
            } else if (allows_swaps) {
                if (j > 1 && a[i - 1] == b[j - 2]) cost = MIN(cost, column_swaps[j] + i);
                if (i > 1 && a[i - 2] == b[j - 1]) cost = MIN(cost, row_swap + j);
            }
            current[j] = cost;
        }
    }
    *out = current[width - 1];
    return VOLLEY_OK;
}

ROW_KERNEL(levenshtein, int64_t) {
    byte_span a = SPAN_ARG(0), b = SPAN_ARG(1);
    if (!are_short(a, b)) return edit_distance(row, false, out, err);
    *out = short_edit_distance(a, b);
    return VOLLEY_OK;
}

ROW_KERNEL(damerau_levenshtein, int64_t) {
    return edit_distance(row, true, out, err);
}

ROW_KERNEL(hamming, int64_t) {
    text_pair pair;
    TRY(read_pair(row, &pair, err));
    if (pair.a.count != pair.b.count) return REFUSE_ROW("texts of different lengths");
    if (!pair.a.count) return REFUSE_ROW("empty text");
    *out = 0;
    for (int32_t i = 0; i < pair.a.count; i++) *out += pair.a.items[i] != pair.b.items[i];
    return VOLLEY_OK;
}

static int compare_characters(const void *a, const void *b) {
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

/* Reorders the characters. */
static int32_t count_distinct(characters text) {
    qsort(text.items, (size_t)text.count, sizeof *text.items, compare_characters);
    int32_t count = 0;
    for (int32_t i = 0; i < text.count; i++) count += !i || text.items[i] != text.items[i - 1];
    return count;
}

static uint128 ascii_set(byte_span text) {
    uint128 set = 0;
    for (size_t i = 0; i < text.length; i++) set |= (uint128)1 << text.bytes[i];
    return set;
}

static int count_members(uint128 set) {
    return __builtin_popcountll((uint64_t)set) + __builtin_popcountll((uint64_t)(set >> 64));
}

ROW_KERNEL(jaccard, double) {
    if (!TEXT_ARG(0)->length || !TEXT_ARG(1)->length) return REFUSE_ROW("empty text");
    if (utf8_is_ascii(SPAN_ARG(0)) && utf8_is_ascii(SPAN_ARG(1))) {
        uint128 a = ascii_set(SPAN_ARG(0)), b = ascii_set(SPAN_ARG(1));
        *out = (double)count_members(a & b) / count_members(a | b);
        return VOLLEY_OK;
    }
    text_pair pair;
    TRY(read_pair(row, &pair, err));
    int32_t sum = count_distinct(pair.a) + count_distinct(pair.b);
    /* The second text lies right behind the first. */
    int32_t in_either = count_distinct((characters){pair.a.items, pair.a.count + pair.b.count});
    *out = (double)(sum - in_either) / in_either;
    return VOLLEY_OK;
}

/* Each character of the second text is paired with the first equal one of the first text that is
 * within reach and still free. */
typedef struct jaro_counts {
    int32_t a, b; /* Characters. */
    int32_t pairs;
    int32_t
        misplaced;  /* Where the paired characters of the two texts, each in its order, differ. */
    int32_t prefix; /* Characters that the texts start with alike. */
} jaro_counts;

static int32_t jaro_reach(const jaro_counts *counts) {
    return MAX(MAX(counts->a, counts->b) / 2 - 1, 0);
}

static jaro_counts count_short_pairs(byte_span a, byte_span b) {
    jaro_counts counts = {(int32_t)a.length, (int32_t)b.length};
    uint64_t places[ASCII_COUNT], taken = 0;
    find_places(places, a, b);
    char paired[WORD_BITS];
    int32_t reach = jaro_reach(&counts);
    uint64_t window = (UINT64_C(2) << reach) - 1;
    for (int32_t j = 0; j < counts.b; j++) {
        uint64_t choices = places[(uint8_t)b.bytes[j]] & window & ~taken;
        taken |= choices & -choices;
        paired[counts.pairs] = b.bytes[j];
        counts.pairs += choices != 0;
        window = window << 1 | (j < reach);
    }
    for (int32_t i = 0; i < counts.pairs; i++, taken &= taken - 1)
        counts.misplaced += a.bytes[__builtin_ctzll(taken)] != paired[i];
    while (counts.prefix < MIN(counts.a, counts.b) &&
           a.bytes[counts.prefix] == b.bytes[counts.prefix])
        counts.prefix++;
    return counts;
}

static volley_status count_pairs(const func_row *row, jaro_counts *out, volley_error *err) {
    text_pair pair;
    TRY(read_pair(row, &pair, err));
    characters a = pair.a, b = pair.b;
    *out = (jaro_counts){a.count, b.count};
    int32_t *is_taken = memset(pair.room, 0, (size_t)a.count * sizeof *is_taken);
    int32_t *paired = is_taken + a.count, reach = jaro_reach(out);
    for (int32_t j = 0; j < b.count; j++) {
        TRY(poll_if_long(a, err));
        int32_t i = MAX(j - reach, 0), end = MIN(j + reach + 1, a.count);
        while (i < end && (a.items[i] != b.items[j] || is_taken[i])) i++;
        if (i >= end) continue;
        is_taken[i] = true;
        paired[out->pairs++] = b.items[j];
    }
    for (int32_t i = 0; i < a.count; i++)
        if (is_taken[i]) out->misplaced += a.items[i] != *paired++;
    while (out->prefix < MIN(a.count, b.count) && a.items[out->prefix] == b.items[out->prefix])
        out->prefix++;
    return VOLLEY_OK;
}

/* The variant is whether to add Winkler's bonus for a common prefix. */
ROW_KERNEL(jaro, double) {
    enum { PREFIX_MAX = 4 };
    jaro_counts counts;
    if (are_short(SPAN_ARG(0), SPAN_ARG(1))) {
        counts = count_short_pairs(SPAN_ARG(0), SPAN_ARG(1));
    } else {
        TRY(count_pairs(row, &counts, err));
    }
    int32_t swaps = counts.misplaced / 2;
    double pairs = counts.pairs;
    *out = counts.pairs ? (pairs / counts.a + pairs / counts.b + (pairs - swaps) / pairs) / 3 : 0;
    if (row->variant && *out > 0.7)
        *out = fma(MIN(counts.prefix, PREFIX_MAX) * 0.1, 1 - *out, *out);
    if (HAS_ARG(2) && !(*out >= ARG(double, 2))) *out = 0;
    return VOLLEY_OK;
}

#define COMPARES(function_name, type, function, ...)                                               \
    .name = (function_name),                                                                       \
    GIVES(type, function, ROW_PARTIAL, TYPE_VARCHAR, TYPE_VARCHAR, __VA_ARGS__),                   \
    .prepare = new_workspace

const func_def text_similarity_functions[] = {
    {COMPARES("levenshtein", TYPE_BIGINT, levenshtein, ), .aliases = {"editdist3"},
     .doc = "The fewest insertions, deletions and replacements of characters that turn one text "
            "into the other.",
     .example = {"levenshtein('volley', 'valleys')", "2"}},
    {COMPARES("damerau_levenshtein", TYPE_BIGINT, damerau_levenshtein, ),
     .doc = "The same, where a swap of neighbours is also one edit.",
     .example = {"damerau_levenshtein('volley', 'vollye')", "1"}},
    {COMPARES("hamming", TYPE_BIGINT, hamming, ), .aliases = {"mismatches"},
     .doc = "At how many places two texts of one length differ.",
     .example = {"hamming('volley', 'valley')", "1"}},
    {COMPARES("jaccard", TYPE_DOUBLE, jaccard, ),
     .doc = "The share of the distinct characters that both texts have.",
     .example = {"jaccard('abc', 'bcd')", "0.5"}},
    {COMPARES("jaro_similarity", TYPE_DOUBLE, jaro, ),
     .doc = "Jaro's similarity, from 0 to 1. A score below the third argument becomes 0.",
     .example = {"round(jaro_similarity('martha', 'marhta'), 3)", "0.944"}},
    {COMPARES("jaro_similarity", TYPE_DOUBLE, jaro, TYPE_DOUBLE)},
    {COMPARES("jaro_winkler_similarity", TYPE_DOUBLE, jaro, ), .variant = true,
     .doc = "The same, with a bonus for a common prefix.",
     .example = {"round(jaro_winkler_similarity('martha', 'marhta'), 3)", "0.961"}},
    {COMPARES("jaro_winkler_similarity", TYPE_DOUBLE, jaro, TYPE_DOUBLE), .variant = true},
    {0},
};
