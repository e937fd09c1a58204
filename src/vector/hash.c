#include "vector/hash.h"

#include "base/cpu.h"
#include "vector/nested.h"
#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_OF_NULL UINT64_C(0xbf58476d1ce4e5b9)

static ALWAYS_INLINE uint64_t hash_wide(int128 number) {
    /* The upper half adds nothing when it only extends the sign, as in a narrow vector. */
    uint64_t upper = (uint64_t)(number >> 64) - (uint64_t)((int64_t)number >> 63);
    return hash_integer((uint64_t)number + hash_integer(upper));
}

static ALWAYS_INLINE uint64_t hash_float(double number) {
    double canonical = number != number ? NAN : number + 0.0; /* Adding zero turns -0 into 0. */
    return hash_integer(LOAD(uint64_t, &canonical));
}

uint64_t hash_string(const string_view *string) {
    if (string_is_inline(string))
        return hash_integer(hash_integer(string->words[0]) + string->words[1]);
    return XXH3_64bits(string->pointer, string->length);
}

static uint64_t hash_nested(const string_view *nested);

KERNEL(void, hash_values,
       (uint64_t *restrict out, storage_kind storage, const void *values, size_t count),
       (out, storage, values, count)) {
#define HASH_EACH(type, hash)                                                                      \
    for (size_t i = 0; i < count; i++) {                                                           \
        const type *item = (const type *)values + i;                                               \
        out[i] = hash;                                                                             \
    }                                                                                              \
    return
    switch (storage) {
    case STORAGE_BOOL: HASH_EACH(uint8_t, hash_integer(*item));
    case STORAGE_I32: HASH_EACH(int32_t, hash_integer((uint64_t)*item));
    case STORAGE_I64: HASH_EACH(int64_t, hash_integer((uint64_t)*item));
    case STORAGE_I128: HASH_EACH(int128, hash_wide(*item));
    case STORAGE_F32: HASH_EACH(float, hash_float(*item));
    case STORAGE_F64: HASH_EACH(double, hash_float(*item));
    case STORAGE_INTERVAL: HASH_EACH(interval, hash_wide(interval_length_micros(*item)));
    case STORAGE_STRING: HASH_EACH(string_view, hash_string(item));
    case STORAGE_NESTED: HASH_EACH(string_view, hash_nested(item));
    default: UNREACHABLE();
    }
#undef HASH_EACH
}

/* Of a storage, NESTED_NULL or NESTED_MIXED. */
static ALWAYS_INLINE bool is_equal_by_bytes(unsigned storage) {
    return storage <= STORAGE_I128 || storage == STORAGE_STRING || storage >= STORAGE_COUNT;
}

static uint64_t hash_nested(const string_view *nested) {
    nested_items items = nested_open(nested);
    bool is_exact = is_equal_by_bytes(items.storage);
    for (size_t i = 0; items.tags && i < items.count; i++)
        is_exact &= is_equal_by_bytes(items.tags[i]);
    if (is_exact) return hash_string(nested);
    uint64_t hash = items.count;
    for (size_t i = 0; i < items.count; i++) {
        value_payload item;
        uint64_t next = HASH_OF_NULL;
        if (nested_get(&items, i, &item))
            hash_values_baseline(&next, nested_storage(&items, i), &item, 1);
        hash = hash_combine(hash, next);
    }
    return hash_integer(hash);
}

uint64_t hash_value(const value *item) {
    uint64_t hash = HASH_OF_NULL;
    if (!item->is_null) hash_values_baseline(&hash, type_storage(item->type), &item->as, 1);
    return hash;
}

static volley_status hash_column(uint64_t *out, const vector *column, size_t count, arena *scratch,
                                 volley_error *err) {
    vector source = *column;
    if (source.shape == VECTOR_DICTIONARY && source.dictionary_size < count) {
        uint64_t *entries = ALLOC(scratch, uint64_t, source.dictionary_size);
        DISPATCH(hash_values)(entries, source.storage, source.values, source.dictionary_size);
        values_gather(out, entries, sizeof *out, source.codes, count);
    } else {
        TRY(vector_flatten(column, count, scratch, &source, err));
        DISPATCH(hash_values)(out, source.storage, source.values, count);
    }
    if (!source.validity) return VOLLEY_OK;
    for (size_t i = 0; i < count; i++)
        out[i] = bitmap_get(source.validity, i) ? out[i] : HASH_OF_NULL;
    return VOLLEY_OK;
}

volley_status hash_columns(uint64_t *out, const vector *columns, size_t column_count, size_t count,
                           arena *scratch, volley_error *err) {
    assert(column_count > 0);
    TRY(hash_column(out, &columns[0], count, scratch, err));
    if (column_count == 1) return VOLLEY_OK;
    uint64_t *next = ALLOC(scratch, uint64_t, count);
    for (size_t column = 1; column < column_count; column++) {
        TRY(hash_column(next, &columns[column], count, scratch, err));
        for (size_t i = 0; i < count; i++) out[i] = hash_combine(out[i], next[i]);
    }
    return VOLLEY_OK;
}
