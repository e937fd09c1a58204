/* Computing a step once per entry of a dictionary rather than once per row. */
#include "expr/evaluator/step.h"

#include "expr/cast/cast.h"
#include "expr/evaluator/merge.h"
#include "expr/kernels/flags.h"
#include "vector/selection.h"

/* A small dictionary is computed at once. A larger one waits until its rows have cost twice what
 * its entries will, so one whose entries hardly repeat is never computed. */
enum { SMALL_DICTIONARY_MAX = 256, ROWS_PER_ENTRY_MIN = 2 };

/* In one evaluator. Each takes some kilobytes, and an expression may have millions of steps. */
enum { CACHES_MAX = 4096 };

typedef enum cache_state { CACHE_COUNTING, CACHE_READY, CACHE_REFUSED } cache_state;

struct entry_cache {
    uint64_t dictionary_id;
    cache_state state;
    size_t rows_seen;
    arena *memory;
    /* A dictionary with the result for each entry, and after those the result for NULL. */
    vector results;
    bool null_gives_null;
    flag_table *truth;    /* The results, if they are booleans. */
    flag_table *is_valid; /* NULL unless some entry gives NULL. */
};

/* Computes the results for entries `first` onwards. */
static volley_status compute_part(step *self, const frame *rows, const vector *entries,
                                  size_t first, size_t count, merge *results, volley_error *err) {
    SCOPED(arena) scratch = arena_init(rows->scratch->budget);
    SCOPED(frame) part = {.count = count,
                          .columns = entries,
                          .is_entries = true,
                          .scratch = &scratch,
                          .lasting = rows->lasting};
    vector result;
    TRY(step_run_decoded(self, &part, &result, err));
    uint32_t *places = ALLOC(&scratch, uint32_t, count);
    selection_fill(places, (uint32_t)first, count);
    TRY(merge_put(results, &result, places, count, err));
    if (!storage_is_view(result.storage)) return VOLLEY_OK;
    return strings_own((string_view *)results->result.values + first, count, results->owner, err);
}

static volley_status compute_entries(step *self, const frame *rows, const vector *column,
                                     vector *out, volley_error *err) {
    size_t size = column->dictionary_size;
    merge results;
    TRY(merge_start(&results, self->tree->type, size + 1, self->cache->memory, err));
    vector entries = {.type = column->type, .storage = column->storage};
    for (size_t first = 0; first < size; first += BATCH_ROWS_MAX) {
        entries.values = (const char *)column->values + first * storage_width(column->storage);
        size_t count = MIN(size - first, BATCH_ROWS_MAX);
        TRY(compute_part(self, rows, &entries, first, count, &results, err));
    }
    value nothing = value_null(column->type);
    TRY(vector_constant(&nothing, self->cache->memory, &entries, err));
    TRY(compute_part(self, rows, &entries, size, 1, &results, err));
    *out = results.result;
    return VOLLEY_OK;
}

static volley_status fill_cache(step *self, const frame *rows, const vector *column,
                                volley_error *err) {
    entry_cache *cache = self->cache;
    vector *results = &cache->results;
    size_t size = column->dictionary_size;
    arena_reset(cache->memory);
    TRY(compute_entries(self, rows, column, results, err));

    cache->null_gives_null = !vector_is_valid(results, size);
    cache->truth = cache->is_valid = NULL;
    if (results->storage == STORAGE_BOOL) {
        cache->truth = ALLOC(cache->memory, flag_table, 1);
        flag_table_init(cache->truth, results->values, size + 1);
    }
    if (results->validity) {
        uint8_t *is_valid = NEED(flags_alloc(cache->memory, size + 1));
        flags_from_bits(is_valid, results->validity, false, size + 1);
        if (memchr(is_valid, 0, size)) {
            cache->is_valid = ALLOC(cache->memory, flag_table, 1);
            flag_table_init(cache->is_valid, is_valid, size + 1);
        }
    }
    results->shape = VECTOR_DICTIONARY;
    results->dictionary_size = (uint32_t)size + !cache->null_gives_null;
    results->dictionary_id = vector_new_dictionary_id();
    return VOLLEY_OK;
}

static volley_status look_up(const entry_cache *cache, const vector *column, const frame *rows,
                             vector *out, volley_error *err) {
    size_t count = rows->count;
    const uint32_t *codes = column->codes;
    const uint64_t *validity = column->validity;
    if (validity && !cache->null_gives_null) {
        uint32_t *recoded = ALLOC(rows->scratch, uint32_t, count);
        for (size_t i = 0; i < count; i++)
            recoded[i] = bitmap_get(validity, i) ? codes[i] : column->dictionary_size;
        codes = recoded;
        validity = NULL;
    }
    if (cache->is_valid) {
        uint8_t *flags = NEED(flags_alloc(rows->scratch, count));
        uint64_t *bits = ALLOC(rows->scratch, uint64_t, bitmap_words(count));
        flag_table_look_up(flags, cache->is_valid, codes, count);
        flags_to_bits(bits, flags, count);
        TRY(validity_intersect(validity, bits, count, rows->scratch, &validity, err));
    }
    if (cache->truth) {
        uint8_t *flags = NEED(flags_alloc(rows->scratch, count));
        flag_table_look_up(flags, cache->truth, codes, count);
        *out = vector_flat(cache->results.type, flags, validity);
    } else {
        *out = cache->results;
        out->codes = codes;
        out->validity = validity;
    }
    return VOLLEY_OK;
}

/* Whether the step never looks at the values of its column. */
static bool is_trivial(const step *self, const vector *column) {
    if (self->args[0] != self->sole_column) return false;
    return self->tree->kind == EXPR_IS_NULL ||
           (self->tree->kind == EXPR_CAST && cast_is_free(column, self->tree->type));
}

volley_status step_try_entries(step *self, frame *rows, vector *out, bool *is_done,
                               volley_error *err) {
    const vector *input = &rows->columns[self->sole_column->column_index];
    *is_done = false;
    if (is_trivial(self, input)) return VOLLEY_OK;
    if (!self->cache) {
        if (*rows->cache_count == CACHES_MAX) return VOLLEY_OK;
        ++*rows->cache_count;
        arena *memory = NEED(arena_new_child(rows->lasting, rows->lasting->budget));
        self->cache = NEW(rows->lasting, entry_cache);
        self->cache->memory = memory;
    }
    entry_cache *cache = self->cache;
    if (cache->dictionary_id != input->dictionary_id)
        *cache = (entry_cache){.dictionary_id = input->dictionary_id, .memory = cache->memory};
    cache->rows_seen += rows->count;
    if (cache->state == CACHE_COUNTING &&
        (input->dictionary_size <= SMALL_DICTIONARY_MAX ||
         input->dictionary_size <= cache->rows_seen / ROWS_PER_ENTRY_MIN)) {
        /* The entry that fails may be one that no row refers to, so the rows must decide. */
        bool is_filled = fill_cache(self, rows, input, err) == VOLLEY_OK;
        cache->state = is_filled ? CACHE_READY : CACHE_REFUSED;
        if (!is_filled) arena_cleanup(cache->memory);
    }
    if (cache->state != CACHE_READY) return VOLLEY_OK;
    vector column;
    TRY(step_run(self->sole_column, rows, &column, err));
    *is_done = true;
    return look_up(cache, &column, rows, out, err);
}
