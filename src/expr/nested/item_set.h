/* item_set.h: the distinct values of one list after another. A set borrows the bytes of its values,
 * and one thread uses it. Start it as {.scratch = arena}. */
#pragma once
#include "vector/nested.h"

typedef struct item_set {
    arena *scratch;
    size_t count, capacity, slot_count;
    value *items;    /* In the order of their arrival. */
    uint32_t *slots; /* An index into `items` plus one, or 0. */
} item_set;

/* Empties the set, and makes room for this many values. */
MUST_USE volley_status item_set_reset(item_set *self, size_t capacity, volley_error *err);
/* Returns the index of a value that is not NULL, which is `count` if the set lacks it. */
size_t item_set_find(const item_set *self, const value *item);
/* The same, but adds a value that is lacking. */
size_t item_set_add(item_set *self, const value *item);
/* Makes it the set of a list's elements, without NULL. */
MUST_USE volley_status item_set_fill(item_set *self, const nested_items *list, sql_type element,
                                     volley_error *err);

/* Fails with VOLLEY_BAD_VALUE if a key of the map is NULL or is repeated. Uses `keys` for its work.
 */
MUST_USE volley_status map_check_keys(item_set *keys, const string_view *map, sql_type type,
                                      volley_error *err);
