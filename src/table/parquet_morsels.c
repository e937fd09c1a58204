/* Each cut through a row group has a price: two workers decompress the page that it falls in, and
 * each decodes the dictionary. So morsels are large while much work remains, and shrink towards the
 * end of the table, where workers would otherwise wait for the last one. */
#include "table/parquet_morsels.h"

#include <stdlib.h>

enum {
    MORSEL_ROWS_MAX = 1 << 20,
    MORSEL_WINDOWS_MIN = 64,    /* About one large page. */
    MORSEL_WINDOWS_STARVED = 8, /* When some workers would otherwise get nothing. */
    CUTS_MAX = 1 << 18,         /* Bounds the plan, whatever row counts a footer claims. */
};

volley_status parquet_morsels_plan(const file_set *set, uint64_t row_count, size_t window_rows,
                                   size_t worker_count, arena *owner, parquet_morsels *out,
                                   volley_error *err) {
    size_t group_count = 0;
    for (uint32_t i = 0; i < set->file_count; i++) group_count += set->files[i].row_group_count;
    uint64_t rows_max = MAX(MORSEL_ROWS_MAX, row_count / CUTS_MAX);
    uint64_t rows_min = MORSEL_WINDOWS_MIN * window_rows;
    if (group_count < worker_count)
        rows_min =
            MIN(rows_min, MAX(MORSEL_WINDOWS_STARVED * window_rows, row_count / worker_count));

    uint64_t rows_left = row_count;
    for (const parquet_file *file = set->files; file < set->files + set->file_count; file++) {
        for (uint32_t group = 0; group < file->row_group_count; group++) {
            uint64_t group_rows = file->row_groups[group].row_count;
            for (uint64_t first = 0, count; first < group_rows;
                 first += count, rows_left -= count) {
                uint64_t share = rows_left / (2 * worker_count), rest = group_rows - first;
                count = ROUND_UP(MIN(rows_max, MAX(rows_min, share)), window_rows);
                if (rest < count + count / 2) count = rest;
                LIST_PUSH(
                    owner, out,
                    (parquet_morsel){file, group, out->count, first, count, row_count - rows_left});
            }
        }
    }
    return VOLLEY_OK;
}

static int compare_morsels(const void *left, const void *right) {
    const parquet_morsel *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->sequence, b->sequence);
}

void parquet_morsels_sort(parquet_morsels morsels) {
    if (morsels.count) qsort(morsels.items, morsels.count, sizeof *morsels.items, compare_morsels);
}
