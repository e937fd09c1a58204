#include "exec/sort/splitters.h"

#include "exec/row_store.h"

static size_t prefix_count(const sort_input *input) {
    return MIN(input->key_count, SPLITTER_PREFIXES_MAX);
}

volley_status sort_splitters_choose(const sort_input *input, uint32_t *sample, size_t sample_count,
                                    size_t range_count, arena *owner, sort_splitters *out,
                                    volley_error *err) {
    *out = (sort_splitters){.range_count = range_count, .keys = *input};
    if (range_count < 2) return VOLLEY_OK;
    TRY(sort_rows(input, sample, sample_count, owner, err));
    uint32_t *rows = ALLOC(owner, uint32_t, range_count - 1);
    for (size_t i = 1; i < range_count; i++) rows[i - 1] = sample[i * sample_count / range_count];
    batch keys = {.column_count = (uint32_t)input->key_count, .columns = input->columns};
    TRY(batch_gather(&keys, rows, range_count - 1, owner, &keys, err));
    out->keys.columns = keys.columns;
    out->rows = rows;
    out->exact_counts = NEW_ARRAY(owner, uint8_t, range_count - 1);
    for (size_t key = 0; key < prefix_count(input); key++) {
        uint64_t *prefixes = out->prefixes[key] = ALLOC(owner, uint64_t, range_count - 1);
        sort_prefixes(prefixes, &input->keys[key], &keys.columns[key], range_count - 1);
        for (size_t i = 0; i < range_count - 1; i++)
            out->exact_counts[i] +=
                out->exact_counts[i] == key &&
                sort_prefix_is_exact(&input->keys[key], keys.columns[key].storage, prefixes[i]);
    }
    return VOLLEY_OK;
}

/* For a row that ties in the first prefix. Its prefixes are item `at` of each of `prefixes`. */
static bool is_at_or_after(const sort_splitters *self, const sort_input *input, uint32_t row,
                           uint64_t *const *prefixes, size_t at, uint32_t splitter) {
    size_t exact_count = self->exact_counts[splitter];
    for (size_t key = 1; key <= exact_count && key < prefix_count(input); key++)
        if (prefixes[key][at] != self->prefixes[key][splitter])
            return prefixes[key][at] > self->prefixes[key][splitter];
    int order =
        exact_count < input->key_count ? sort_compare_across(input, row, &self->keys, splitter) : 0;
    return order ? order > 0 : !self->rows || row >= self->rows[splitter];
}

volley_status sort_splitters_locate(const sort_splitters *self, const sort_input *input,
                                    row_range rows, arena *scratch, uint32_t *out,
                                    volley_error *err) {
    memset(out, 0, rows.count * sizeof *out);
    if (self->range_count < 2) return VOLLEY_OK;
    uint64_t *prefixes[SPLITTER_PREFIXES_MAX] = {0};
    for (size_t key = 0; key < prefix_count(input); key++) {
        vector column = row_store_slice(&input->columns[key], rows);
        prefixes[key] = ALLOC(scratch, uint64_t, rows.count);
        sort_prefixes(prefixes[key], &input->keys[key], &column, rows.count);
    }
    const uint64_t *firsts = prefixes[0], *splitter_firsts = self->prefixes[0];
    assert(firsts);
    /* One level of a binary search for all rows at a time, so that their loads overlap. */
    for (uint32_t span = (uint32_t)self->range_count; span > 1; span -= span / 2) {
        for (size_t i = 0; i < rows.count; i++) {
            uint32_t splitter = out[i] + span / 2 - 1;
            bool is_after = firsts[i] > splitter_firsts[splitter];
            if (UNLIKELY(firsts[i] == splitter_firsts[splitter]))
                is_after =
                    is_at_or_after(self, input, (uint32_t)(rows.first + i), prefixes, i, splitter);
            out[i] += span / 2 * is_after;
        }
    }
    return VOLLEY_OK;
}
