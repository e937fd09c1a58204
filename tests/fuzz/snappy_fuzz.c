/* Compares the Snappy decoder with libsnappy. Random bytes are hardly ever a valid block, so the
 * input follows a preamble that its copies can reach into, under a header that fits its lengths. */
#include "../unit/snappy_oracle.h"
#include "base/cpu.h"
#include "vector/hash.h"

enum { SEED_BYTES = 59, PREAMBLE_BYTES_MAX = 4096, OUTPUT_BYTES_MAX = 1 << 20 };

static size_t put_preamble(uint8_t *out, size_t copy_count) {
    if (copy_count == 0) return 0;
    uint8_t *next = out;
    *next++ = (SEED_BYTES - 1) << 2;
    for (size_t i = 1; i <= SEED_BYTES; i++) *next++ = (uint8_t)hash_integer(i);
    for (size_t i = 0; i < copy_count; i++)
        next = mempcpy(next, (uint8_t[]){0xfe, SEED_BYTES, 0}, 3);
    return (size_t)(next - out);
}

/* SIZE_MAX for a literal of 2^32 bytes, which libsnappy 1.1.9 takes for an empty one. */
static size_t claimed_size(const uint8_t *elements, size_t size) {
    size_t total = 0;
    for (size_t at = 0; at < size;) {
        size_t tag = elements[at++], kind = tag & 3;
        size_t length = kind == 1 ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
        if (kind == 0 && length > 60) {
            uint32_t stored = 0;
            memcpy(&stored, elements + at, MIN(length - 60, size - at));
            if (stored == UINT32_MAX) return SIZE_MAX;
            at += length - 60;
            length = (size_t)stored + 1;
        }
        at += kind == 0 ? length : kind + (kind == 3);
        total += length;
    }
    return total;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    cpu_level_use(cpu_level_detect());
    uint8_t *elements = malloc(PREAMBLE_BYTES_MAX + size);
    size_t length = put_preamble(elements, 5 * (size_t)data[0]);
    memcpy(elements + length, data + 2, size - 2);
    length += size - 2;
    size_t claimed = claimed_size(elements, length);
    if (claimed != SIZE_MAX) {
        claimed = MIN(claimed, OUTPUT_BYTES_MAX);
        if (snappy_compare(elements, length, claimed) == THEY_DIFFER) abort();
        if (snappy_compare(elements, length, claimed * data[1] / 128) == THEY_DIFFER) abort();
    }
    free(elements);
    return 0;
}
