/* integers.h: reading and writing integers of any storage, for the loops that are not worth a copy
 * per width, and a range check that is. Nothing here keeps state. */
#pragma once
#include "vector/vector.h"

static ALWAYS_INLINE int128 integer_load(const void *values, storage_kind storage, size_t slot) {
    switch (storage) {
    case STORAGE_BOOL: return ((const uint8_t *)values)[slot];
    case STORAGE_I32: return ((const int32_t *)values)[slot];
    case STORAGE_I64: return ((const int64_t *)values)[slot];
    default: return ((const int128 *)values)[slot];
    }
}

static ALWAYS_INLINE int128 integer_at(const vector *column, size_t row) {
    return integer_load(column->values, column->storage, vector_slot(column, row));
}

static ALWAYS_INLINE void integer_store(void *values, storage_kind storage, size_t slot,
                                        int128 number) {
    switch (storage) {
    case STORAGE_BOOL: ((uint8_t *)values)[slot] = (uint8_t)number; break;
    case STORAGE_I32: ((int32_t *)values)[slot] = (int32_t)number; break;
    case STORAGE_I64: ((int64_t *)values)[slot] = (int64_t)number; break;
    default: ((int128 *)values)[slot] = number;
    }
}

/* The numbers from `min` to `max`, or none if those are in the wrong order. */
typedef struct integer_range {
    int128 min, max;
} integer_range;

static inline integer_range integer_range_of(sql_type type) {
    integer_range range;
    type_range(type, &range.min, &range.max);
    return range;
}

static inline integer_range integer_range_of_storage(storage_kind storage) {
    switch (storage) {
    case STORAGE_BOOL: return (integer_range){0, 1};
    case STORAGE_I32: return (integer_range){INT32_MIN, INT32_MAX};
    case STORAGE_I64: return (integer_range){INT64_MIN, INT64_MAX};
    default: return (integer_range){INT128_MIN, INT128_MAX};
    }
}

static inline integer_range integer_range_intersect(integer_range a, integer_range b) {
    return (integer_range){MAX(a.min, b.min), MIN(a.max, b.max)};
}

static ALWAYS_INLINE bool integer_range_holds(integer_range range, int128 number) {
    return number >= range.min && number <= range.max;
}

/* Whether all of `count` values lie in the range. */
bool integers_all_within(const void *values, storage_kind storage, size_t count,
                         integer_range range);
/* Writes 1 for each value that lies in the range, or with `is_negated` for each that does not. */
void integers_within(uint8_t *out, const void *values, storage_kind storage, size_t count,
                     integer_range range, bool is_negated);
