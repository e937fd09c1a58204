#include "base/random.h"

#include <errno.h>
#include <sys/random.h>

static _Thread_local random_source *thread_source;

void random_use(random_source *source) {
    thread_source = source;
}

void random_restart(uint64_t seed) {
    if (!thread_source) return;
    thread_source->next_seed = seed;
    thread_source->is_seeded = true;
}

volley_status random_take_seed(uint64_t *out, volley_error *err) {
    if (!thread_source || !thread_source->is_seeded) return random_fill(out, sizeof *out, err);
    *out = thread_source->next_seed++;
    return VOLLEY_OK;
}

volley_status random_fill(void *out, size_t size, volley_error *err) {
    for (size_t filled = 0; filled < size;) {
        ssize_t count = getrandom((char *)out + filled, size - filled, 0);
        if (count < 0 && errno != EINTR)
            return error_set(err, VOLLEY_IO, "the system gave no random bytes: %s",
                             strerror(errno));
        filled += (size_t)MAX(count, 0);
    }
    return VOLLEY_OK;
}
