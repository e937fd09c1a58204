#include "catalog/catalog.h"

#include <search.h>
#include <stdlib.h>

/* An item of the search tree. It lives in its own arena. */
typedef struct stored_entry {
    catalog_entry entry;
    arena memory;
} stored_entry;

static int fold(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : (uint8_t)letter;
}

static catalog_kind name_space(catalog_kind kind) {
    return kind == CATALOG_EXTERNAL_TABLE ? CATALOG_VIEW : kind;
}

static int compare_entries(const void *left, const void *right) {
    const catalog_entry *first = left, *second = right;
    int order = COMPARE(name_space(first->kind), name_space(second->kind));
    if (order) return order;
    const char *a = first->name, *b = second->name;
    for (; *a && fold(*a) == fold(*b); a++) b++;
    return fold(*a) - fold(*b);
}

static void free_entry(void *item) {
    arena memory = ((stored_entry *)item)->memory;
    arena_cleanup(&memory);
}

void catalog_cleanup(catalog *self) {
    tdestroy(TAKE(self->entries), free_entry);
}

const catalog_entry *catalog_find_kind(const catalog *self, catalog_kind kind, const char *name) {
    stored_entry **slot = tfind(&(catalog_entry){kind, name}, &self->entries, compare_entries);
    return slot ? &(*slot)->entry : NULL;
}

volley_status catalog_put(catalog *self, const catalog_entry *entry, volley_error *err) {
    SCOPED(arena) memory = arena_init(NULL);
    const char **column_names = ALLOC(&memory, const char *, entry->column_name_count);
    for (uint32_t i = 0; i < entry->column_name_count; i++)
        column_names[i] = NEED(arena_printf(&memory, "%s", entry->column_names[i]));
    stored_entry *stored = NEW(&memory, stored_entry);
    stored->entry = *entry;
    stored->entry.name = NEED(arena_printf(&memory, "%s", entry->name));
    stored->entry.definition = NEED(arena_printf(&memory, "%s", entry->definition));
    stored->entry.column_names = column_names;

    stored_entry **slot = NEED(tsearch(stored, &self->entries, compare_entries));
    if (*slot != stored) free_entry(*slot);
    *slot = stored;
    stored->memory = memory;
    memory = arena_init(NULL);
    return VOLLEY_OK;
}

void catalog_remove(catalog *self, const catalog_entry *entry) {
    stored_entry *stored = CONTAINER_OF(entry, stored_entry, entry);
    tdelete(stored, &self->entries, compare_entries);
    free_entry(stored);
}

/* Counts the entries, and stores them too if the list has items. */
static void collect_entry(const void *node, VISIT visit, void *context) {
    catalog_entry_list *list = context;
    if (visit != postorder && visit != leaf) return;
    if (list->items) list->items[list->count] = *(const catalog_entry *const *)node;
    list->count++;
}

volley_status catalog_list(const catalog *self, catalog_kind kind, arena *owner,
                           catalog_entry_list *out, volley_error *err) {
    catalog_entry_list counted = {0};
    twalk_r(self->entries, collect_entry, &counted);
    *out = (catalog_entry_list){.items = ALLOC(owner, const catalog_entry *, counted.count)};
    twalk_r(self->entries, collect_entry, out);
    out->count = 0;
    for (uint32_t i = 0; i < counted.count; i++)
        if (name_space(out->items[i]->kind) == name_space(kind))
            out->items[out->count++] = out->items[i];
    return VOLLEY_OK;
}
