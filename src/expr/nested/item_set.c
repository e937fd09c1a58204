#include "expr/nested/item_set.h"

#include "base/cancel.h"
#include "vector/hash.h"
#include "vector/value_text.h"

volley_status item_set_reset(item_set *self, size_t capacity, volley_error *err) {
    TRY(cancel_poll(err));
    size_t slot_count = 4;
    while (slot_count < 2 * capacity) slot_count *= 2;
    if (slot_count / 2 > self->capacity) {
        self->items = ALLOC(self->scratch, value, slot_count / 2);
        self->slots = ALLOC(self->scratch, uint32_t, slot_count);
        self->capacity = slot_count / 2;
    }
    memset(self->slots, 0, slot_count * sizeof *self->slots);
    self->slot_count = slot_count;
    self->count = 0;
    return VOLLEY_OK;
}

static uint32_t *find_slot(const item_set *self, const value *item) {
    for (uint64_t at = hash_value(item);; at++) {
        uint32_t *slot = &self->slots[at & (self->slot_count - 1)];
        if (!*slot || value_compare(&self->items[*slot - 1], item) == 0) return slot;
    }
}

size_t item_set_find(const item_set *self, const value *item) {
    uint32_t slot = *find_slot(self, item);
    return slot ? slot - 1 : self->count;
}

size_t item_set_add(item_set *self, const value *item) {
    uint32_t *slot = find_slot(self, item);
    if (!*slot) {
        self->items[self->count] = *item;
        *slot = (uint32_t)++self->count;
    }
    return *slot - 1;
}

volley_status item_set_fill(item_set *self, const nested_items *list, sql_type element,
                            volley_error *err) {
    TRY(item_set_reset(self, list->count, err));
    for (size_t i = 0; i < list->count; i++) {
        value item = nested_value(list, i, element);
        TRY(cancel_poll_at(i, err));
        if (!item.is_null) item_set_add(self, &item);
    }
    return VOLLEY_OK;
}

volley_status map_check_keys(item_set *keys, const string_view *map, sql_type type,
                             volley_error *err) {
    nested_items entries = nested_open(map);
    TRY(item_set_reset(keys, entries.count, err));
    for (size_t i = 0; i < entries.count; i++) {
        value key = map_entry_part(&entries, i, type, MAP_KEY);
        if (key.is_null) return error_set(err, VOLLEY_BAD_VALUE, "a key of a map cannot be NULL");
        if (item_set_add(keys, &key) == i) continue;
        text_builder text = {.owner = keys->scratch};
        value_print(&text, &key);
        const char *shown = NEED(text_finish(&text));
        return error_set(err, VOLLEY_BAD_VALUE, "a map has the key %.100s twice", shown);
    }
    return VOLLEY_OK;
}
