/* group_cache.h: finds groups without hashing, when each key is a dictionary code or an integer in
 * a small range. The keys are then the digits of one number, which indexes an array of the groups
 * that the hash table has given so far. Since the table stays the authority, a range that turns out
 * wrong costs only time. One thread uses a cache. */
#pragma once
#include "plan/plan.h"

typedef struct group_cache {
    struct cache_digit *digits; /* One per key. */
    uint32_t key_count;
    uint64_t null_keys; /* A bit for each key that has no digit, since it is NULL in every row. */
    size_t range_size;  /* The product of the sizes of the ranges. */
    size_t size;        /* Of the array as it stands. 0 when it is not valid. */
    size_t size_max;
    size_t lasting_rows; /* That have come with the present dictionaries. */
    buffer *groups;
} group_cache;

#define GROUP_UNKNOWN UINT32_MAX

/* Those of the first 64 keys that are a constant NULL, as a grouping set makes the keys it lacks.
 */
uint64_t group_cache_null_keys(const vector *keys, uint32_t key_count);
/* The cache serves the batches that have these `null_keys`. */
MUST_USE volley_status group_cache_init(group_cache *self, const plan_node *plan,
                                        uint64_t null_keys, size_t bytes_max, arena *owner,
                                        volley_error *err);
/* How many groups there can be if every key keeps to a range that the cache uses, or else 0. */
size_t group_cache_domain(const group_cache *self);
/* Computes each row's index into the array. *out is NULL if these keys have none. */
MUST_USE volley_status group_cache_index(group_cache *self, const vector *keys, size_t count,
                                         arena *scratch, const uint32_t **out, volley_error *err);
/* Writes each row's group, or GROUP_UNKNOWN, and returns whether all were known. */
bool group_cache_find(const group_cache *self, const uint32_t *indexes, size_t count,
                      uint32_t *groups);

/* Selects one row for each entry that was unknown, and returns how many. Each of those entries must
 * be remembered before the next find. */
size_t group_cache_claim(group_cache *self, const uint32_t *indexes, const uint32_t *groups,
                         size_t count, uint32_t *rows);

static inline void group_cache_remember(group_cache *self, uint32_t index, uint32_t group) {
    ((uint32_t *)self->groups->data)[index] = group;
}

static inline void group_cache_forget(group_cache *self) {
    self->size = 0;
}
