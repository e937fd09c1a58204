/* snappy.h: decodes a raw Snappy block. It keeps no state and allocates nothing. */
#pragma once
#include "base/compiler.h"

/* Returns whether `in` is a valid block of exactly `out_size` bytes. Both blocks are followed by
 * MEMORY_PADDING bytes, which may be read after `in` and overwritten after `out`. */
MUST_USE bool snappy_decode(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size);
