#include "expr/expr_map.h"

#include "base/cancel.h"
#include "vector/hash.h"

enum { CLEARED_ENTRIES = 1 << 16 }; /* At a time, since touching fresh pages is slow. */

static expr_map_entry *find_slot(const expr_map *map, const expr *key) {
    for (uint64_t at = key->is_volatile ? hash_integer((uintptr_t)key) : key->hash;; at++) {
        expr_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || entry->key == key) return entry;
        if (!key->is_volatile && expr_equal(entry->key, key)) return entry;
    }
}

static bool grow(expr_map *map) {
    expr_map grown = *map;
    grown.capacity = MAX(8, 2 * map->capacity);
    grown.entries = arena_alloc(map->owner, grown.capacity * sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t i = 0; i < grown.capacity; i += CLEARED_ENTRIES) {
        if (cancel_is_requested()) return false;
        memset(grown.entries + i, 0,
               MIN(grown.capacity - i, CLEARED_ENTRIES) * sizeof *grown.entries);
    }
    for (size_t i = 0; i < map->capacity; i++) {
        if (cancel_is_requested()) return false;
        if (map->entries[i].key) *find_slot(&grown, map->entries[i].key) = map->entries[i];
    }
    *map = grown;
    return true;
}

expr_map_entry *expr_map_enter(expr_map *map, const expr *key) {
    if (2 * map->count >= map->capacity && !grow(map)) return NULL;
    expr_map_entry *entry = find_slot(map, key);
    if (!entry->key) {
        entry->key = key;
        map->count++;
    }
    return entry;
}

void *expr_map_find(const expr_map *map, const expr *key) {
    return map->count ? find_slot(map, key)->item : NULL;
}
