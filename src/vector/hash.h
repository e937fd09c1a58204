/* hash.h: hashes of SQL values. A hash depends on the value alone, never on the vector's shape, the
 * width of an integer or the CPU level, so any two threads or machines partition alike. Values that
 * compare equal hash alike. Every bit of a hash is usable. */
#pragma once
#include "vector/vector.h"

static ALWAYS_INLINE uint64_t hash_integer(uint64_t number) {
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93;
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93;
    return number ^ number >> 32;
}

static ALWAYS_INLINE uint64_t hash_combine(uint64_t earlier, uint64_t next) {
    return (earlier << 27 | earlier >> 37) * 0x9e3779b97f4a7c15 + next;
}

uint64_t hash_string(const string_view *string);
uint64_t hash_value(const value *item);
/* Writes one hash per row, over all the columns. */
MUST_USE volley_status hash_columns(uint64_t *out, const vector *columns, size_t column_count,
                                    size_t count, arena *scratch, volley_error *err);
