/* id_map.h: a hash map from ids to pointers or numbers, for passes over plans. It lives in an arena
 * and is used by one thread. All zeros is the empty map. */
#pragma once
#include "base/arena.h"

typedef struct id_entry id_entry;
typedef struct id_map {
    id_entry *entries;
    uint32_t count, capacity;
} id_map;

/* An absent id gives NULL or 0. */
void *id_map_get(const id_map *map, uint32_t id);
uint32_t id_map_number(const id_map *map, uint32_t id);

MUST_USE volley_status id_map_put(arena *owner, id_map *map, uint32_t id, const void *item,
                                  volley_error *err);
MUST_USE volley_status id_map_put_number(arena *owner, id_map *map, uint32_t id, uint32_t number,
                                         volley_error *err);
