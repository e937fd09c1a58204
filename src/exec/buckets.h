/* buckets.h: groups row numbers by a small integer, in parallel and keeping their order. Rows are
 * first cut into partitions of neighbouring buckets, so that each is then arranged within the cache
 * by one worker. A join's index and a sort's key ranges are both this. */
#pragma once
#include "exec/builder.h"

#define BUCKET_NONE UINT32_MAX

/* The tag is the owner's, for telling apart the rows of a bucket without reading them. */
typedef struct bucket_choice {
    uint32_t bucket, tag;
} bucket_choice;

typedef struct bucket_entry {
    uint32_t row, tag;
} bucket_entry;

/* A bucket's entries end where those of the next begin. */
typedef struct bucket_head {
    uint32_t first;
    uint32_t tag_bits; /* A Bloom filter: the OR of bucket_tag_bits over the entries. */
} bucket_head;

static ALWAYS_INLINE uint32_t bucket_tag_bits(uint32_t tag) {
    return 1U << tag % 32 | 1U << tag / 32 % 32 | 1U << tag / 1024 % 32;
}

typedef struct buckets {
    /* The owner sets these before the steps run. With no buckets, they do nothing. */
    size_t row_count, bucket_count;
    void *context;
    /* Chooses for at most BATCH_ROWS_MAX rows, on any worker. BUCKET_NONE leaves a row out. */
    volley_status (*choose)(void *context, row_range rows, arena *scratch, bucket_choice *out,
                            volley_error *err);

    /* The result, in the node's memory. */
    bucket_head *heads; /* One more than there are buckets. */
    bucket_entry *entries;
} buckets;

MUST_USE volley_status buckets_add_steps(exec_builder *builder, exec_node *node, buckets *target,
                                         volley_error *err);
