#include "expr/order.h"

#include "base/cancel.h"
#include "vector/nested.h"
#include <math.h>

enum { INSERTION_COUNT_MAX = 32, RADIX_BITS = 8, RADIX = 1 << RADIX_BITS, STRING_DIGIT_BYTES = 7 };
enum { CHECKED_COUNT = 4096 }; /* So many rows are worth a look at whether the query has stopped. */
#define SIGN_BIT (UINT64_C(1) << 63)

typedef struct sort_item {
    uint64_t digit;
    uint32_t row;
} sort_item;

/* Rows that tie on all the digits before this one. Level 0 tells NULLs from values. */
typedef struct tie {
    size_t first, count;
    uint32_t key, level;
} tie;

static ALWAYS_INLINE uint64_t float_digit(double number) {
    double canonical = number != number ? NAN : number + 0.0; /* Adding zero turns -0 into 0. */
    uint64_t bits = LOAD(uint64_t, &canonical);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* Seven bytes, then how many were left, up to 8: a string comes before those that it begins. */
static ALWAYS_INLINE uint64_t string_digit(const string_view *string, size_t index) {
    size_t offset = index * STRING_DIGIT_BYTES, left = MIN(string->length - offset, 8);
    uint64_t bytes = __builtin_bswap64(LOAD(uint64_t, string_data(string) + offset));
    return (bytes & ~(UINT64_MAX >> 8 * MIN(left, STRING_DIGIT_BYTES))) | left;
}

static ALWAYS_INLINE int128 wide_value(const void *values, storage_kind storage, size_t row) {
    return storage == STORAGE_I128 ? ((const int128 *)values)[row]
                                   : interval_length_micros(((const interval *)values)[row]);
}

/* A nested value has two digits: this prefix of its first item, and its rank among its ties. */
static uint64_t nested_digit(const string_view *nested) {
    nested_items items = nested_open(nested);
    struct {
        value_payload item;
        char padding[sizeof(uint64_t)];
    } first = {0};
    if (!items.count) return 0;
    if (!nested_get(&items, 0, &first.item)) return UINT64_MAX;
    uint64_t prefix;
    sort_prefixes(&prefix, &(sort_key){0},
                  &(vector){.storage = nested_storage(&items, 0), .values = &first}, 1);
    return prefix;
}

static ALWAYS_INLINE uint64_t value_digit(const void *values, storage_kind storage, size_t row,
                                          size_t index) {
    switch (storage) {
    case STORAGE_BOOL: return ((const uint8_t *)values)[row];
    case STORAGE_I32: return (uint64_t)((const int32_t *)values)[row] ^ SIGN_BIT;
    case STORAGE_I64: return (uint64_t)((const int64_t *)values)[row] ^ SIGN_BIT;
    case STORAGE_F32: return float_digit(((const float *)values)[row]);
    case STORAGE_F64: return float_digit(((const double *)values)[row]);
    case STORAGE_STRING: return string_digit((const string_view *)values + row, index);
    case STORAGE_NESTED: return nested_digit((const string_view *)values + row);
    default: {
        int128 number = wide_value(values, storage, row);
        return index == 0 ? (uint64_t)(number >> 64) ^ SIGN_BIT : (uint64_t)number;
    }
    }
}

static bool is_wide(storage_kind storage) {
    return storage == STORAGE_I128 || storage == STORAGE_INTERVAL;
}

static uint64_t direction_mask(const sort_key *key) {
    return key->descending ? UINT64_MAX : 0;
}

bool sort_prefix_is_exact(const sort_key *key, storage_kind storage, uint64_t prefix) {
    if (prefix == 0 || prefix == UINT64_MAX || storage == STORAGE_NESTED) return false;
    return storage != STORAGE_STRING ||
           (uint8_t)(prefix ^ direction_mask(key)) <= STRING_DIGIT_BYTES;
}

void sort_prefixes(uint64_t *restrict out, const sort_key *key, const vector *column,
                   size_t count) {
    uint64_t flip = direction_mask(key);
    const void *values = column->values;
    storage_kind storage = column->storage;
    if (is_wide(storage)) { /* Saturated, to agree with narrow vectors. */
        for (size_t i = 0; i < count; i++) {
            int128 number = wide_value(values, storage, i);
            out[i] = (uint64_t)(int64_t)MAX(INT64_MIN, MIN(number, INT64_MAX)) ^ SIGN_BIT ^ flip;
        }
    } else {
        for (size_t i = 0; i < count; i++) out[i] = value_digit(values, storage, i, 0) ^ flip;
    }
    uint64_t null_prefix = key->nulls_first ? 0 : UINT64_MAX;
    for (size_t i = 0; column->validity && i < count; i++)
        out[i] = bitmap_get(column->validity, i) ? out[i] : null_prefix;
}

int sort_compare_across(const sort_input *a_input, uint32_t a, const sort_input *b_input,
                        uint32_t b) {
    for (size_t i = 0; i < a_input->key_count; i++) {
        const sort_key *key = &a_input->keys[i];
        const vector *a_column = &a_input->columns[i], *b_column = &b_input->columns[i];
        bool a_is_valid = validity_get(a_column->validity, a),
             b_is_valid = validity_get(b_column->validity, b);
        if (a_is_valid != b_is_valid) return a_is_valid == key->nulls_first ? 1 : -1;
        if (!a_is_valid) continue;
        size_t width = storage_width(a_column->storage);
        int order = storage_compare(a_column->storage, (const char *)a_column->values + a * width,
                                    (const char *)b_column->values + b * width);
        if (order) return key->descending ? -order : order;
    }
    return 0;
}

static bool is_cancelled(void) {
    volley_error ignored;
    return cancel_poll(&ignored) != VOLLEY_OK;
}

/* A loop over `i` that returns if the query is cancelled. sort_rows then reports that. */
#define EACH_ITEM(count, ...)                                                                      \
    for (size_t i = 0; i < (count);) {                                                             \
        if ((count) > CHECKED_COUNT && is_cancelled()) return;                                     \
        for (size_t end_ = MIN(count, i + CHECKED_COUNT); i < end_; i++) __VA_ARGS__;              \
    }

static void insertion_sort(sort_item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        sort_item item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].digit > item.digit; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* Stable, from the most significant of the bits that differ. */
static void radix_sort(sort_item *items, sort_item *spare, size_t count) {
    if (count <= INSERTION_COUNT_MAX) {
        insertion_sort(items, count);
        return;
    }
    uint64_t min = UINT64_MAX, max = 0;
    EACH_ITEM(count, min = MIN(min, items[i].digit), max = MAX(max, items[i].digit))
    if (min == max) return;
    int shift = MAX(0, 64 - __builtin_clzll(max - min) - RADIX_BITS);
    uint32_t cursors[RADIX + 1] = {0};
    EACH_ITEM(count, cursors[((items[i].digit - min) >> shift) + 1]++)
    for (size_t i = 1; i < RADIX; i++) cursors[i] += cursors[i - 1];
    EACH_ITEM(count, spare[cursors[(items[i].digit - min) >> shift]++] = items[i])
    memcpy(items, spare, count * sizeof *items);
    for (size_t i = 0, first = 0; shift && i < RADIX; first = cursors[i++])
        if (cursors[i] - first > 1) radix_sort(items + first, spare, cursors[i] - first);
}

static tie first_level(const sort_input *input, size_t first, size_t count, uint32_t key) {
    return (tie){first, count, key, key < input->key_count && !input->columns[key].validity};
}

/* Appends bytes that sort as the value does, and that begin those of no other value. */
static void append_sortable(text_builder *bytes, storage_kind storage, const value_payload *item) {
    enum { END, PRESENT, MISSING };
    if (storage == STORAGE_NESTED) {
        nested_items items = nested_open(&item->string);
        for (size_t i = 0; i < items.count; i++) {
            value_payload member;
            bool is_valid = nested_get(&items, i, &member);
            text_append(bytes, &(char){is_valid ? PRESENT : MISSING}, 1);
            if (is_valid) append_sortable(bytes, nested_storage(&items, i), &member);
        }
        text_append(bytes, &(char){END}, 1);
    } else if (storage == STORAGE_STRING) {
        const char *at = string_data(&item->string), *end = at + item->string.length;
        for (const char *zero; (zero = memchr(at, 0, (size_t)(end - at))); at = zero + 1) {
            text_append(bytes, at, (size_t)(zero - at));
            text_append(bytes, (char[]){0, PRESENT}, 2);
        }
        text_append(bytes, at, (size_t)(end - at));
        text_append(bytes, (char[]){0, END}, 2);
    } else {
        for (size_t index = 0; index <= is_wide(storage); index++) {
            uint64_t digit = __builtin_bswap64(value_digit(item, storage, 0, index));
            text_append(bytes, (const char *)&digit, sizeof digit);
        }
    }
}

/* Sorts such bytes as strings, and gives each item the rank of its own. */
static volley_status load_nested_ranks(const sort_input *input, tie run, sort_item *items,
                                       arena *scratch, volley_error *err) {
    const value_payload *values = input->columns[run.key].values;
    string_view *keys = ALLOC(scratch, string_view, run.count);
    uint32_t *order = ALLOC(scratch, uint32_t, run.count);
    text_builder bytes = {.owner = scratch};
    for (uint32_t i = 0; i < run.count; i++) {
        TRY(cancel_poll_at(i, err));
        bytes.length = 0;
        append_sortable(&bytes, STORAGE_NESTED, &values[items[i].row]);
        if (bytes.length > STRING_LENGTH_MAX)
            return error_set(err, VOLLEY_LIMIT_EXCEEDED,
                             "a list, struct or map is too large to sort");
        keys[i] = string_make(NEED(text_finish(&bytes)), bytes.length);
        TRY(string_own(&keys[i], scratch, err));
        order[i] = i;
    }
    vector column = vector_flat(type_of(TYPE_BLOB), keys, NULL);
    TRY(sort_rows(&(sort_input){&input->keys[run.key], &column, 1}, order, run.count, scratch,
                  err));
    for (size_t i = 0, rank = 0; i < run.count; i++) {
        rank += i && !string_equal(&keys[order[i - 1]], &keys[order[i]]);
        items[order[i]].digit = rank;
    }
    return VOLLEY_OK;
}

static void load_digits(const sort_input *input, tie run, sort_item *items) {
    const sort_key *key = &input->keys[run.key];
    const vector *column = &input->columns[run.key];
    if (run.level == 0) {
        for (size_t i = 0; i < run.count; i++)
            items[i].digit = bitmap_get(column->validity, items[i].row) == key->nulls_first;
        return;
    }
    uint64_t flip = direction_mask(key);
    const void *values = column->values;
    storage_kind storage = column->storage;
    EACH_ITEM(run.count,
              items[i].digit = value_digit(values, storage, items[i].row, run.level - 1) ^ flip)
}

/* Whether rows that tie on this digit may still differ in the same key. */
static bool has_next_level(const sort_input *input, tie run, uint64_t digit) {
    const sort_key *key = &input->keys[run.key];
    storage_kind storage = input->columns[run.key].storage;
    if (run.level == 0) return digit == key->nulls_first;
    if (storage == STORAGE_STRING)
        return (uint8_t)(digit ^ direction_mask(key)) > STRING_DIGIT_BYTES;
    return (is_wide(storage) || storage == STORAGE_NESTED) && run.level == 1;
}

static void load_rows(sort_item *items, const uint32_t *rows,
                      size_t count){EACH_ITEM(count, items[i].row = rows[i])}

volley_status sort_rows(const sort_input *input, uint32_t *rows, size_t count, arena *scratch,
                        volley_error *err) {
    if (count < 2 || !input->key_count) return VOLLEY_OK;
    sort_item *items = ALLOC(scratch, sort_item, count), *spare = ALLOC(scratch, sort_item, count);
    load_rows(items, rows, count);
    if (count > CHECKED_COUNT) TRY(cancel_poll(err));
    LIST(tie) ties = {0};
    LIST_PUSH(scratch, &ties, first_level(input, 0, count, 0));
    while (ties.count) {
        tie run = ties.items[--ties.count];
        if (input->columns[run.key].storage == STORAGE_NESTED && run.level == 2) {
            TRY(load_nested_ranks(input, run, items + run.first, scratch, err));
        } else {
            load_digits(input, run, items + run.first);
        }
        radix_sort(items + run.first, spare, run.count);
        if (count > CHECKED_COUNT) TRY(cancel_poll(err));
        for (size_t first = run.first, end; first < run.first + run.count; first = end) {
            for (end = first + 1;
                 end < run.first + run.count && items[end].digit == items[first].digit;)
                end++;
            if (end - first == 1) continue;
            tie next = has_next_level(input, run, items[first].digit)
                           ? (tie){first, end - first, run.key, run.level + 1}
                           : first_level(input, first, end - first, run.key + 1);
            if (next.key < input->key_count) LIST_PUSH(scratch, &ties, next);
        }
    }
    for (size_t i = 0; i < count; i++) rows[i] = items[i].row;
    return VOLLEY_OK;
}
