#include "expr/kernels/integers.h"

#include "base/cpu.h"

/* One unsigned comparison tests both ends, because what lies below `min` wraps around. */
#define RANGE_KERNELS(U)                                                                           \
    KERNEL(bool, all_within_##U, (const U *values, size_t count, U min, U span),                   \
           (values, count, min, span)) {                                                           \
        U outside = 0;                                                                             \
        for (size_t i = 0; i < count; i++) outside |= (U)(values[i] - min) > span;                 \
        return !outside;                                                                           \
    }                                                                                              \
    KERNEL(void, within_##U,                                                                       \
           (uint8_t *restrict out, const U *values, size_t count, U min, U span, uint8_t flip),    \
           (out, values, count, min, span, flip)) {                                                \
        for (size_t i = 0; i < count; i++) out[i] = ((U)(values[i] - min) <= span) ^ flip;         \
    }
RANGE_KERNELS(uint8_t)
RANGE_KERNELS(uint32_t)
RANGE_KERNELS(uint64_t)
RANGE_KERNELS(uint128)

bool integers_all_within(const void *values, storage_kind storage, size_t count,
                         integer_range range) {
    integer_range stored = integer_range_of_storage(storage);
    range = integer_range_intersect(range, stored);
    if (range.min > range.max) return !count;
    if (range.min == stored.min && range.max == stored.max) return true;
    uint128 min = (uint128)range.min, span = (uint128)range.max - min;
#define RUN(U) DISPATCH(all_within_##U)(values, count, (U)min, (U)span)
    switch (storage) {
    case STORAGE_BOOL: return RUN(uint8_t);
    case STORAGE_I32: return RUN(uint32_t);
    case STORAGE_I64: return RUN(uint64_t);
    default: return RUN(uint128);
    }
#undef RUN
}

void integers_within(uint8_t *out, const void *values, storage_kind storage, size_t count,
                     integer_range range, bool is_negated) {
    range = integer_range_intersect(range, integer_range_of_storage(storage));
    if (range.min > range.max) {
        memset(out, is_negated, count);
        return;
    }
    uint128 min = (uint128)range.min, span = (uint128)range.max - min;
#define RUN(U) DISPATCH(within_##U)(out, values, count, (U)min, (U)span, is_negated)
    switch (storage) {
    case STORAGE_BOOL: RUN(uint8_t); break;
    case STORAGE_I32: RUN(uint32_t); break;
    case STORAGE_I64: RUN(uint64_t); break;
    default: RUN(uint128);
    }
#undef RUN
}
