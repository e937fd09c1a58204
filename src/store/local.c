/* Local files are read, never mapped: a mapped file that shrinks kills the process. */
#include "store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static volley_status refused(const char *action, const char *path, volley_error *err) {
    return error_set(err, errno == ENOENT ? VOLLEY_NOT_FOUND : VOLLEY_IO, "could not %s \"%s\": %m",
                     action, path);
}

static volley_status local_probe(const char *path, store_kind *out, volley_error *err) {
    struct stat status;
    *out = STORE_MISSING;
    if (stat(path, &status) == 0) {
        *out = S_ISDIR(status.st_mode) ? STORE_FOLDER : STORE_FILE;
    } else if (errno != ENOENT && errno != ENOTDIR) {
        return refused("open", path, err);
    }
    return VOLLEY_OK;
}

/* A broken link counts as a file, so that reading it fails instead of leaving its rows out. */
static store_entry describe_entry(DIR *folder, const struct dirent *found) {
    store_entry entry = {.kind = found->d_type == DT_DIR ? STORE_FOLDER : STORE_FILE};
    if (found->d_type != DT_LNK && found->d_type != DT_UNKNOWN) return entry;
    struct stat status;
    entry.is_link = fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISLNK(status.st_mode);
    if (fstatat(dirfd(folder), found->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode))
        entry.kind = STORE_FOLDER;
    return entry;
}

static volley_status list_open_folder(DIR *folder, const char *path, arena *owner,
                                      store_entries *out, volley_error *err) {
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(folder);
        if (!found) return errno ? refused("list", path, err) : VOLLEY_OK;
        if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0) continue;
        store_entry entry = describe_entry(folder, found);
        entry.name = NEED(arena_copy_text(owner, found->d_name, strlen(found->d_name)));
        LIST_PUSH(owner, out, entry);
    }
}

static volley_status local_list(const char *path, arena *owner, store_entries *out,
                                volley_error *err) {
    if (!*path) path = ".";
    DIR *folder = opendir(path);
    if (!folder) return refused("list", path, err);
    volley_status status = list_open_folder(folder, path, owner, out, err);
    closedir(folder);
    return status;
}

static volley_status identify(const store_file *file, store_identity *out, volley_error *err) {
    struct stat status;
    if (fstat((int)file->handle, &status) != 0) return refused("read", file->path, err);
    if (!S_ISREG(status.st_mode))
        return error_set(err, VOLLEY_IO, "\"%s\" is not a regular file", file->path);
    uint64_t changed_ns =
        (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
    *out =
        (store_identity){.size = (uint64_t)status.st_size, .version = {status.st_ino, changed_ns}};
    return VOLLEY_OK;
}

static volley_status local_open(const char *path, store_file *out, volley_error *err) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return refused("open", path, err);
    *out = (store_file){.home = &store_local, .path = path, .handle = descriptor};
    volley_status status = identify(out, &out->identity, err);
    if (status != VOLLEY_OK) store_file_cleanup(out);
    return status;
}

static volley_status local_read(const store_file *file, uint64_t offset, size_t size, void *out,
                                volley_error *err) {
    size_t done = 0;
    while (done < size) {
        ssize_t got =
            pread((int)file->handle, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return refused("read", file->path, err);
        if (got > 0) done += (size_t)got;
    }
    /* Checked afterwards, so that a write during the read is seen too. */
    store_identity now;
    TRY(identify(file, &now, err));
    TRY(store_check_identity(file->path, &file->identity, &now, err));
    if (done < size)
        return error_set(err, VOLLEY_IO, "file \"%s\" is shorter than its stated size", file->path);
    return VOLLEY_OK;
}

static void local_close(store_file *file) {
    close((int)file->handle);
}

const store store_local = {local_probe, local_list, local_open, local_read, local_close};
