/* aggregation.h: what the two halves of an aggregate node share.
 *
 * Each worker groups its input in a table of its own. When that is full, the worker empties it into
 * a run: the same rows, ordered by partition. Runs that outgrow its share of memory go to disk.
 * Afterwards each partition of all the runs is merged
 * by one worker, which gives its groups straight away. Ascending keys take a shorter way
 * (clusters.h). */
#pragma once
#include "exec/aggregate/clusters.h"
#include "exec/aggregate/runs.h"
#include "exec/builder.h"
#include "exec/spill/share.h"

typedef struct aggregation {
    exec_node *node;
    exec_operator *sink;
    state_layout states;
    group_layout groups;
    group_spilling spilling;
    atomic_bool has_spilled;
    /* What the sink leaves: runs, in memory and on disk, or else clusters. */
    group_run_list runs;
    LIST(const spilled_partition *) spilled; /* PARTITION_COUNT for each worker that has any. */
    cluster_list clusters;
    size_t morsel_count;
} aggregation;

/* Adds the stages that group the node's input. */
MUST_USE volley_status aggregation_add_collection(exec_builder *builder, aggregation *self,
                                                  volley_error *err);

static inline size_t aggregation_worker_share(const aggregation *self) {
    return spill_share(self->node) / self->node->options->thread_count;
}

static inline aggregate_states aggregation_states(const group_table *from, const uint32_t *groups) {
    return (aggregate_states){group_table_row(from, 0) + from->layout->key_bytes,
                              from->layout->row_bytes, groups, from->group_count};
}
