#include "exec/sort/splitters.h"

#include "exec/row_store.h"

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
    out->prefixes = ALLOC(owner, uint64_t, range_count - 1);
    sort_prefixes(out->prefixes, input->keys, keys.columns, range_count - 1);
    return VOLLEY_OK;
}

static bool is_at_or_after(const sort_splitters *self, const sort_input *input, uint32_t row,
                           uint32_t splitter) {
    int order = sort_compare_across(input, row, &self->keys, splitter);
    return order ? order > 0 : !self->rows || row >= self->rows[splitter];
}

volley_status sort_splitters_locate(const sort_splitters *self, const sort_input *input,
                                    row_range rows, arena *scratch, uint32_t *out,
                                    volley_error *err) {
    memset(out, 0, rows.count * sizeof *out);
    if (self->range_count < 2) return VOLLEY_OK;
    uint64_t *prefixes = ALLOC(scratch, uint64_t, rows.count);
    vector first_keys = row_store_slice(input->columns, rows);
    sort_prefixes(prefixes, input->keys, &first_keys, rows.count);
    /* One level of a binary search for all rows at a time, so that their loads overlap. */
    for (uint32_t span = (uint32_t)self->range_count; span > 1; span -= span / 2) {
        for (size_t i = 0; i < rows.count; i++) {
            uint32_t splitter = out[i] + span / 2 - 1;
            bool is_after = prefixes[i] > self->prefixes[splitter];
            if (UNLIKELY(prefixes[i] == self->prefixes[splitter]))
                is_after = is_at_or_after(self, input, (uint32_t)(rows.first + i), splitter);
            out[i] += span / 2 * is_after;
        }
    }
    return VOLLEY_OK;
}
