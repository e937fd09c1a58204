#include "store/staged_file.h"
#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct staged_file {
    const char *path, *staging_path;
    int descriptor;
    uint64_t size;
    bool committed;
};

static void release_file(void *object) {
    staged_file *file = object;
    close(file->descriptor);
    if (!file->committed) unlink(file->staging_path);
}

static volley_status write_failure(const staged_file *file, volley_error *err) {
    return error_set(err, VOLLEY_IO, "could not write \"%s\": %s", file->path, strerror(errno));
}

volley_status staged_file_create(arena *owner, const char *path, staged_file **out,
                                 volley_error *err) {
    staged_file *file = NEW(owner, staged_file);
    file->path = NEED(arena_copy_text(owner, path, strlen(path)));
    file->staging_path =
        NEED(arena_printf(owner, "%s.%d-%" PRIx64 ".tmp", path, getpid(), clock_now_ns()));
    file->descriptor = open(file->staging_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor < 0) return write_failure(file, err);
    *out = NEED(arena_defer(owner, release_file, file));
    return VOLLEY_OK;
}

volley_status staged_file_append(staged_file *file, const void *bytes, size_t size,
                                 volley_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file->descriptor, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return write_failure(file, err);
    }
    file->size += size;
    return VOLLEY_OK;
}

uint64_t staged_file_size(const staged_file *file) {
    return file->size;
}

volley_status staged_file_commit(staged_file *file, volley_error *err) {
    /* Without the flush, a power cut could leave the name pointing at part of the bytes. */
    if (fdatasync(file->descriptor) != 0 || rename(file->staging_path, file->path) != 0)
        return write_failure(file, err);
    file->committed = true;
    return VOLLEY_OK;
}
