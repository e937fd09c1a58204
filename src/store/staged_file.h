/* staged_file.h: a local file that is written under a temporary name and appears whole or not at
 * all. One thread uses it at a time, and its arena owns it. */
#pragma once
#include "base/arena.h"

typedef struct staged_file staged_file;

/* Copies `path`. Freeing `owner` before the commit removes what was written. */
MUST_USE volley_status staged_file_create(arena *owner, const char *path, staged_file **out,
                                          volley_error *err);
MUST_USE volley_status staged_file_append(staged_file *file, const void *bytes, size_t size,
                                          volley_error *err);
uint64_t staged_file_size(const staged_file *file);
/* Puts the file at its path, in place of any that is there. It can then only be freed. */
MUST_USE volley_status staged_file_commit(staged_file *file, volley_error *err);
