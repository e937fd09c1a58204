/* catalog.h: the views, external tables, macros and prepared statements of one connection, in
 * memory. It keeps their definitions alone, so every statement sees the files as they are then. One
 * thread uses a catalog at a time, and no statement borrows from it once bound. */
#pragma once
#include "table/table.h"

/* Every entry is in this one database and schema. */
#define CATALOG_DATABASE "memory"
#define CATALOG_SCHEMA "main"

/* Views and tables share their names. Each other kind has its own. */
typedef enum catalog_kind {
    CATALOG_VIEW,
    CATALOG_EXTERNAL_TABLE,
    CATALOG_MACRO,
    CATALOG_TABLE_MACRO,
    CATALOG_PREPARED,
} catalog_kind;

typedef struct catalog_entry {
    catalog_kind kind;
    const char *name;
    /* A view's query as SQL, a table's location, or else the statement that made the entry. */
    const char *definition;
    const char *const *column_names; /* For the first columns of a view. */
    uint32_t column_name_count;
} catalog_entry;

/* A table that a higher layer computes when a statement names it, such as system.settings. */
typedef struct catalog_system_table {
    const char *schema, *name;
    /* The table lives in `owner`. `context` is the catalog's. */
    volley_status (*open)(void *context, arena *owner, const table **out, volley_error *err);
} catalog_system_table;

/* Start it as all zeros, but for the system tables, which are borrowed. */
typedef struct catalog {
    const catalog_system_table *system_tables;
    size_t system_table_count;
    void *context;
    void *entries; /* Private. */
} catalog;

/* Frees every entry. */
void catalog_cleanup(catalog *self);
/* NULL if there is none. The entry is valid until its name is put or removed. */
const catalog_entry *catalog_find_kind(const catalog *self, catalog_kind kind, const char *name);
/* A view or a table. */
static inline const catalog_entry *catalog_find(const catalog *self, const char *name) {
    return catalog_find_kind(self, CATALOG_VIEW, name);
}
/* Copies `entry`, in place of any of its name. A failure changes nothing. */
MUST_USE volley_status catalog_put(catalog *self, const catalog_entry *entry, volley_error *err);
void catalog_remove(catalog *self, const catalog_entry *entry);

/* Every entry that shares its names with the kind, in their order. The list is in `owner`; the
 * entries are borrowed. */
typedef LIST(const catalog_entry *) catalog_entry_list;
MUST_USE volley_status catalog_list(const catalog *self, catalog_kind kind, arena *owner,
                                    catalog_entry_list *out, volley_error *err);
