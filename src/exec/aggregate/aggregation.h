/* aggregation.h: what the two halves of an aggregate node share.
 *
 * Each worker groups its input in a table of its own. When that is full, the worker empties it into
 * a run: the same rows, ordered by partition. Afterwards each partition of all the runs is merged
 * by one worker, which gives its groups straight away. Ascending keys take a shorter way
 * (clusters.h). */
#pragma once
#include "exec/aggregate/clusters.h"
#include "exec/aggregate/group_table.h"
#include "exec/builder.h"

enum { PARTITION_BITS = 8, PARTITION_COUNT = 1 << PARTITION_BITS };

typedef struct group_run {
    const char *rows;
    bool is_distinct; /* No key is there twice. */
    uint32_t partition_starts[PARTITION_COUNT + 1];
} group_run;

typedef struct aggregation {
    exec_node *node;
    exec_operator *sink;
    state_layout states;
    group_layout groups;
    /* What the sink leaves: one or the other. */
    LIST(const group_run *) runs;
    cluster_list clusters;
    size_t morsel_count;
} aggregation;

/* Adds the stages that group the node's input. */
MUST_USE volley_status aggregation_add_collection(exec_builder *builder, aggregation *self,
                                                  volley_error *err);

static inline aggregate_states aggregation_states(const group_table *from, const uint32_t *groups) {
    return (aggregate_states){group_table_row(from, 0) + from->layout->key_bytes,
                              from->layout->row_bytes, groups, from->group_count};
}
