/* store.h: where files live. A store is a table of functions that any thread may call. One thread
 * uses an open file at a time, and closes it. Errors name the path. */
#pragma once
#include "base/arena.h"

typedef enum store_kind { STORE_MISSING, STORE_FILE, STORE_FOLDER } store_kind;

typedef struct store_entry {
    const char *name; /* Without its folder. */
    store_kind kind;
    bool is_link;
} store_entry;
typedef LIST(store_entry) store_entries;

/* Two reads that see the same identity see the same content. */
typedef struct store_identity {
    uint64_t size;
    uint64_t version[2]; /* The store's own: for a local file, its inode and change time. */
} store_identity;

typedef struct store store;

/* All zeros is a closed file. */
typedef struct store_file {
    const store *home;
    const char *path; /* Borrowed. */
    intptr_t handle;
    store_identity identity;
} store_file;

struct store {
    volley_status (*probe)(const char *path, store_kind *out, volley_error *err);
    /* Appends the entries in any order. The folder is empty or ends in a slash. */
    volley_status (*list)(const char *folder, arena *owner, store_entries *out, volley_error *err);
    volley_status (*open)(const char *path, store_file *out, volley_error *err);
    volley_status (*read)(const store_file *file, uint64_t offset, size_t size, void *out,
                          volley_error *err);
    void (*close)(store_file *file);
};
extern const store store_local;

/* The store that holds `path`. */
MUST_USE volley_status store_for_path(const char *path, const store **out, volley_error *err);
/* With `expected`, fails unless the file still has that identity. */
MUST_USE volley_status store_open(const char *path, const store_identity *expected, store_file *out,
                                  volley_error *err);
/* Reads a range that lies within the file. Fails if the file has changed since it was opened. */
MUST_USE volley_status store_read(const store_file *file, uint64_t offset, size_t size, void *out,
                                  volley_error *err);
void store_file_cleanup(store_file *file); /* Accepts a closed file. */
/* For stores: fails unless the file has the `expected` identity. */
MUST_USE volley_status store_check_identity(const char *path, const store_identity *expected,
                                            const store_identity *found, volley_error *err);

typedef LIST(const char *) store_paths;

/* Appends, sorted, the files that a path, a folder or a glob names; none is an error. In a glob,
 * `*`, `?` and `[]` match within a name, and `**` matches any depth of folders without following
 * links to them. A folder, named or matched by its extension, means all the files below it, and is
 * refused if a link or a table format's log puts that in doubt. A leading "~/" is the home folder.
 * Names that begin with "_" or "." are a writer's bookkeeping, and match only a part of a glob that
 * begins so too. */
MUST_USE volley_status store_expand(const char *pattern, arena *owner, store_paths *out,
                                    volley_error *err);
