/* index.h: finds the built rows that may match a probing row. Read-only once its steps have run.
 *
 * One integer key whose values lie close together is looked up in its key set's bitmap, where the
 * number of set bits before a key is its bucket: no hashing and no false candidate. Other keys are
 * hashed into buckets that lie end to end, each headed by a Bloom filter of its rows' tags. */
#pragma once
#include "exec/buckets.h"
#include "exec/join/key_set.h"
#include "exec/join/maxima.h"

typedef enum join_index_kind {
    INDEX_NONE,      /* No keys, so every row is a candidate. */
    INDEX_UNIQUE,    /* By bitmap, with one row per key. */
    INDEX_REPEATING, /* By bitmap, with a bucket per key. */
    INDEX_HASHED,    /* The caller must compare the keys of each pair. */
} join_index_kind;

typedef struct join_index {
    /* The owner sets these. */
    const row_store *store;
    expr_list keys;
    const uint32_t *key_positions; /* In the store. */
    key_set *bitmap;               /* Of the only key, if that is a COMPARE_EQ. */
    bool is_membership_enough;     /* A probe needs no more than whether its key is there. */

    join_index_kind kind;
    uint32_t *ranks;       /* The set bits before each word of the bitmap. */
    uint32_t *row_of_rank; /* For INDEX_UNIQUE. NULL if the rank will do. */
    buckets rows;
} join_index;

/* Its steps follow those of the store and the key set. */
MUST_USE volley_status join_index_add_steps(exec_builder *builder, exec_node *node,
                                            join_index *index, volley_error *err);

/* Rows of the two sides, side by side. The probing rows ascend. */
typedef struct join_pairs {
    const uint32_t *probe_rows, *build_rows;
    size_t count;
} join_pairs;

/* Those of entries [first, end) that have the tag. Without entries, those rows. */
typedef struct candidate_range {
    uint32_t probe_row, tag, first, end;
} candidate_range;

/* The candidates of one probing batch that have not been handed out yet. */
typedef struct join_search {
    bool is_single; /* No probing row has two, and `only` holds them all. */
    join_pairs only;
    const bucket_entry *entries;
    candidate_range *ranges;
    size_t range_count, next, kept_count;
    size_t quota; /* The candidates that a probing row gets in this round. */
    /* Optional, from ranges.h. Entries below their probing row's bound on the second axis are
     * skipped. If that is erasable, so are the rows that the caller flags in `is_spent`. */
    const maxima *second;
    const uint64_t *second_bounds;
    const uint8_t *is_spent;
} join_search;

/* The search lives in `memory`. With `in_rounds`, every probing row gets a few candidates before
 * any gets more, which suits a caller that may be content with the first match. */
MUST_USE volley_status join_index_search(const join_index *index, const vector *keys, size_t count,
                                         bool in_rounds, arena *memory, join_search *out,
                                         volley_error *err);
/* Hands out up to `capacity` pairs, at least as many as the batch has rows. Leaves out the probing
 * rows that are flagged in `is_settled`. */
MUST_USE volley_status join_search_next(join_search *search, const uint8_t *is_settled,
                                        size_t capacity, arena *scratch, join_pairs *out,
                                        volley_error *err);

static inline bool join_search_is_done(const join_search *search) {
    return search->only.count == 0 && search->range_count == 0;
}
