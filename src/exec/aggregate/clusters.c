#include "exec/aggregate/clusters.h"

#include "base/cpu.h"
#include "vector/selection.h"
#include <stdlib.h>

/* Flags the rows that start a run, and returns whether the keys ascend. */
KERNEL(bool, flag_runs, (uint8_t *restrict starts, const int64_t *keys, size_t count),
       (starts, keys, count)) {
    uint8_t descends = 0;
    starts[0] = 1;
    for (size_t i = 1; i < count; i++) {
        starts[i] = keys[i] != keys[i - 1];
        descends |= keys[i] < keys[i - 1];
    }
    return !descends;
}

volley_status clusters_append(cluster_list *list, const state_layout *layout, const vector *keys,
                              size_t count, arena *owner, arena *scratch, uint32_t *groups,
                              bool *is_ascending, volley_error *err) {
    vector flat;
    const int64_t *numbers;
    TRY(vector_flatten(keys, count, scratch, &flat, err));
    TRY(vector_to_int64(&flat, count, scratch, &numbers, err));
    uint8_t *starts = ALLOC(scratch, uint8_t, count);
    bool follows = !list->count || list->items[list->count - 1].last_key <= numbers[0];
    *is_ascending = follows && !flat.validity && DISPATCH(flag_runs)(starts, numbers, count);
    if (!*is_ascending) return VOLLEY_OK;

    uint32_t group = UINT32_MAX;
    for (size_t i = 0; i < count; i++) groups[i] = group += starts[i];
    uint32_t *first_rows = ALLOC(scratch, uint32_t, count + SELECTION_SLACK);
    cluster added = {.first_key = numbers[0],
                     .last_key = numbers[count - 1],
                     .count = selection_from_flags(first_rows, starts, NULL, count)};
    TRY(vector_gather(&flat, first_rows, added.count, owner, &added.keys, err));
    added.states = NEW_ARRAY(owner, char, added.count * layout->bytes);
    LIST_PUSH(owner, list, added);
    return VOLLEY_OK;
}

static int compare_clusters(const void *left, const void *right) {
    const cluster *a = left, *b = right;
    if (a->first_key != b->first_key) return COMPARE(a->first_key, b->first_key);
    return a->last_key != b->last_key ? COMPARE(a->last_key, b->last_key)
                                      : COMPARE(a->arrival, b->arrival);
}

bool clusters_sort(cluster_list list) {
    for (uint32_t i = 0; i < list.count; i++) list.items[i].arrival = i;
    if (list.count) qsort(list.items, list.count, sizeof *list.items, compare_clusters);
    for (uint32_t i = 1; i < list.count; i++)
        if (list.items[i].first_key < list.items[i - 1].last_key) return false;
    return true;
}

volley_status clusters_stitch(cluster_list list, const state_layout *layout,
                              aggregate_memory memory, volley_error *err) {
    aggregate_states last_group = {.stride = layout->bytes, .group_count = 1};
    for (uint32_t i = 0; i < list.count; i++) {
        cluster *next = &list.items[i];
        if (i > 0 && next->first_key == next[-1].last_key) {
            TRY(states_merge(layout, last_group, next->states, layout->bytes, 1, memory, err));
            next->keys.values = (const char *)next->keys.values + storage_width(next->keys.storage);
            next->states += layout->bytes;
            next->count--;
        }
        if (next->count) last_group.base = next->states + (next->count - 1) * layout->bytes;
    }
    return VOLLEY_OK;
}
