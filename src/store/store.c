#include "store/store.h"

volley_status store_for_path(const char *path, const store **out, volley_error *err) {
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (scheme && strncmp(path + scheme, "://", 3) == 0) {
        error_format(err, VOLLEY_UNSUPPORTED, "cannot read \"%s\": %.*s URLs are not supported",
                     path, (int)scheme, path);
        error_hint(err, "Give the path of a local file.");
        return VOLLEY_UNSUPPORTED;
    }
    *out = &store_local;
    return VOLLEY_OK;
}

volley_status store_check_identity(const char *path, const store_identity *expected,
                                   const store_identity *found, volley_error *err) {
    if (memcmp(expected, found, sizeof *found) == 0) return VOLLEY_OK;
    error_format(err, VOLLEY_IO, "file \"%s\" changed while it was being read", path);
    return error_hint(err, "Run the statement again once the file is complete.");
}

volley_status store_open(const char *path, const store_identity *expected, store_file *out,
                         volley_error *err) {
    const store *home;
    TRY(store_for_path(path, &home, err));
    SCOPED(store_file) file = {0};
    TRY(home->open(path, &file, err));
    if (expected) TRY(store_check_identity(path, expected, &file.identity, err));
    *out = file;
    file.home = NULL;
    return VOLLEY_OK;
}

volley_status store_read(const store_file *file, uint64_t offset, size_t size, void *out,
                         volley_error *err) {
    assert(offset <= file->identity.size && size <= file->identity.size - offset);
    return file->home->read(file, offset, size, out, err);
}

void store_file_cleanup(store_file *file) {
    if (file->home) file->home->close(file);
    *file = (store_file){0};
}
