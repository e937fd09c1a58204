/* flags.h: booleans as bytes of 0 or 1. These work in whole blocks of 64, so every output must come
 * from flags_alloc, and every input be padded. Nothing here keeps state. */
#pragma once
#include "base/arena.h"
#include "vector/bitmap.h"

enum { FLAGS_BLOCK = 64 };

static inline MUST_USE uint8_t *flags_alloc(arena *owner, size_t count) {
    return arena_alloc(owner, ROUND_UP(count, FLAGS_BLOCK));
}

/* out = in, out &= in and out |= in, with `in` inverted first if `is_inverted`. */
void flags_copy(uint8_t *out, const uint8_t *in, bool is_inverted, size_t count);
void flags_and(uint8_t *out, const uint8_t *in, bool is_inverted, size_t count);
void flags_or(uint8_t *out, const uint8_t *in, bool is_inverted, size_t count);
void flags_from_bits(uint8_t *out, const uint64_t *bits, bool is_inverted, size_t count);
void flags_to_bits(uint64_t *out, const uint8_t *flags, size_t count);

/* One flag per dictionary entry. A short table is also kept as bits, which fit in registers. */
enum { FLAG_TABLE_BITS_MAX = 4096 };
typedef struct flag_table {
    const uint8_t *flags;
    size_t count;
    uint64_t bits[FLAG_TABLE_BITS_MAX / 64];
} flag_table;

/* Borrows `flags`. */
void flag_table_init(flag_table *table, const uint8_t *flags, size_t count);
/* out[i] = table->flags[codes[i]] */
void flag_table_look_up(uint8_t *out, const flag_table *table, const uint32_t *codes, size_t count);

/* The rows that are valid in both. Any of the three may be NULL, for all rows. */
MUST_USE volley_status validity_intersect(const uint64_t *a, const uint64_t *b, size_t count,
                                          arena *scratch, const uint64_t **out, volley_error *err);
