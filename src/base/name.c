#include "base/name.h"

enum { COMPARED_BYTES_MAX = 64 };

static char fold(char letter) {
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

bool name_equal(const char *a, const char *b) {
    for (; *a && fold(*a) == fold(*b); a++) b++;
    return *a == *b;
}

uint64_t name_hash(const char *name) {
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a. */
    for (; *name; name++) hash = (hash ^ (uint8_t)fold(*name)) * 0x100000001b3;
    return hash ^ hash >> 32;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    uint8_t cost[COMPARED_BYTES_MAX + 1][COMPARED_BYTES_MAX + 1];
    for (size_t j = 0; j <= b_length; j++) cost[0][j] = (uint8_t)j;
    for (size_t i = 1; i <= a_length; i++) {
        cost[i][0] = (uint8_t)i;
        for (size_t j = 1; j <= b_length; j++) {
            int replaced = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            int best = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void name_consider(name_suggestion *suggestion, const char *candidate) {
    size_t wanted_length = strnlen(suggestion->wanted, COMPARED_BYTES_MAX);
    size_t length = strnlen(candidate, COMPARED_BYTES_MAX);
    size_t distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
    if (2 * distance > MAX(wanted_length, length)) return;
    if (suggestion->best && distance >= suggestion->distance) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

volley_status name_suggest(const name_suggestion *suggestion, volley_error *err) {
    if (!suggestion->best) return err->status;
    return error_hint(err, "The closest name is \"%s\".", suggestion->best);
}
