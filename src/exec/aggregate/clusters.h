/* clusters.h: grouping by one integer key that arrives in ascending order, as it does from a file
 * that is sorted by it. Each run of equal keys is a group, so nothing is hashed, and only the
 * groups at the edges of batches are merged. */
#pragma once
#include "exec/aggregate/states.h"

/* The groups of one batch. */
typedef struct cluster {
    int64_t first_key, last_key;
    size_t arrival; /* Orders clusters with the same keys. */
    vector keys;
    char *states; /* state_layout.bytes for each. */
    size_t count;
} cluster;
typedef LIST(cluster) cluster_list;

/* Appends the batch's cluster, with zeroed states in `owner`, and writes each row's group in it.
 * If a key is NULL or below one before it in the batch or the list, it only clears *is_ascending.
 */
MUST_USE volley_status clusters_append(cluster_list *list, const state_layout *layout,
                                       const vector *keys, size_t count, arena *owner,
                                       arena *scratch, uint32_t *groups, bool *is_ascending,
                                       volley_error *err);
/* Sorts the clusters, and returns whether none reaches past the start of the next. */
bool clusters_sort(cluster_list list);
/* Merges the groups that such sorted clusters have in common, which may leave some empty. */
MUST_USE volley_status clusters_stitch(cluster_list list, const state_layout *layout,
                                       aggregate_memory memory, volley_error *err);
