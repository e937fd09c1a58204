/* sort.h: what the parts of a sort node share. */
#pragma once
#include "exec/buckets.h"
#include "exec/row_store.h"
#include "exec/sort/order.h"

typedef struct sort {
    exec_node *node;
    /* The input's columns and the plan's keys. A top-N adds one of its own to each. */
    expr_list layout;
    sort_key_list order;
    const uint32_t *key_positions, *output_positions; /* In the layout. */
    row_store *store;
    /* The rest is set once the store is concatenated. */
    sort_input keys;
    sort_input range_keys; /* Those by which rows are dealt into ranges. */
    uint32_t *splitters;   /* The first row of each range but the first. */
    uint64_t *splitter_prefixes;
    buckets ranges;
} sort;

/* The keys of a concatenated store that has the sort's layout. */
MUST_USE volley_status sort_keys_of(const sort *self, const row_store *store, arena *owner,
                                    sort_input *out, volley_error *err);
/* Extends the layout and the order, before anything else uses them. */
MUST_USE volley_status sort_prepare_top_n(exec_builder *builder, sort *self, volley_error *err);
/* Adds the stages that fill the store with no more than the rows that may be within the limit. */
MUST_USE volley_status sort_add_top_n(exec_builder *builder, sort *self, volley_error *err);
