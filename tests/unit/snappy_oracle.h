/* snappy_oracle.h: runs a block through Volley's Snappy decoder and through libsnappy. */
#pragma once
#include "base/memory.h"
#include "format/codec/snappy/snappy.h"
#include <snappy-c.h>
#include <stdlib.h>

typedef enum snappy_verdict { BOTH_ACCEPT, BOTH_REFUSE, THEY_DIFFER } snappy_verdict;

enum { HEADER_BYTES_MAX = 5 };

/* Puts the header for `out_size` before the elements. The buffers are as small
 * as the interface allows, so that a sanitizer sees any stray access. */
static snappy_verdict snappy_compare(const uint8_t *elements, size_t size, size_t out_size) {
    uint8_t header[HEADER_BYTES_MAX];
    size_t header_size = 0, rest = out_size;
    for (; rest >= 0x80; rest >>= 7) header[header_size++] = (uint8_t)(rest | 0x80);
    header[header_size++] = (uint8_t)rest;

    size_t in_size = header_size + size, room = out_size;
    uint8_t *in = malloc(in_size + MEMORY_PADDING), *out = malloc(out_size + MEMORY_PADDING);
    char *expected = malloc(out_size + 1);
    memset(in, (int)size, in_size + MEMORY_PADDING);
    memset(out, 0xa5, out_size);
    memcpy(mempcpy(in, header, header_size), elements, size);
    bool valid = snappy_uncompress((char *)in, in_size, expected, &room) == SNAPPY_OK;
    bool same = snappy_decode(in, in_size, out, out_size) == valid &&
                (!valid || memcmp(out, expected, out_size) == 0);
    free(in);
    free(out);
    free(expected);
    if (!same) return THEY_DIFFER;
    return valid ? BOTH_ACCEPT : BOTH_REFUSE;
}
