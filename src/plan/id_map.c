#include "plan/id_map.h"

struct id_entry {
    uint32_t id;
    bool is_used;
    union {
        const void *item;
        uint32_t number;
    };
};

/* The entry that holds `id`, or the free one where it belongs. */
static id_entry *find(const id_map *map, uint32_t id) {
    size_t slot = id * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    for (;; slot++) {
        id_entry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->is_used || entry->id == id) return entry;
    }
}

void *id_map_get(const id_map *map, uint32_t id) {
    return map->count ? (void *)find(map, id)->item : NULL;
}

uint32_t id_map_number(const id_map *map, uint32_t id) {
    return map->count ? find(map, id)->number : 0;
}

static volley_status put(arena *owner, id_map *map, id_entry entry, volley_error *err) {
    if (map->count >= map->capacity / 2) {
        id_map grown = {.count = map->count, .capacity = MAX(16, 2 * map->capacity)};
        grown.entries = NEW_ARRAY(owner, id_entry, grown.capacity);
        for (uint32_t i = 0; i < map->capacity; i++)
            if (map->entries[i].is_used) *find(&grown, map->entries[i].id) = map->entries[i];
        *map = grown;
    }
    id_entry *place = find(map, entry.id);
    map->count += !place->is_used;
    *place = entry;
    return VOLLEY_OK;
}

volley_status id_map_put(arena *owner, id_map *map, uint32_t id, const void *item,
                         volley_error *err) {
    return put(owner, map, (id_entry){.id = id, .is_used = true, .item = item}, err);
}

volley_status id_map_put_number(arena *owner, id_map *map, uint32_t id, uint32_t number,
                                volley_error *err) {
    return put(owner, map, (id_entry){.id = id, .is_used = true, .number = number}, err);
}
