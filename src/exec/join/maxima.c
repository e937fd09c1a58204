#include "exec/join/maxima.h"

static ALWAYS_INLINE uint64_t number_at(const maxima *self, size_t level, size_t place) {
    return __atomic_load_n(&self->levels[level][place], __ATOMIC_RELAXED);
}

/* Numbers only fall, so a race can only leave a summary too high, which the next pass repairs. */
static void summarize_block(const maxima *self, size_t level, size_t place) {
    uint64_t greatest = 0;
    for (size_t i = 0; i < MAXIMA_BLOCK; i++) {
        uint64_t number = number_at(self, level - 1, place * MAXIMA_BLOCK + i);
        greatest = MAX(greatest, number);
    }
    if (number_at(self, level, place) != greatest)
        __atomic_store_n(&self->levels[level][place], greatest, __ATOMIC_RELAXED);
}

volley_status maxima_init(maxima *self, size_t count, bool is_erasable, arena *owner,
                          volley_error *err) {
    *self = (maxima){.count = count, .is_erasable = is_erasable};
    for (;; count = DIVIDE_UP(count, MAXIMA_BLOCK)) {
        assert(self->level_count < MAXIMA_LEVELS_MAX);
        size_t padded = ROUND_UP(count, MAXIMA_BLOCK), unset = self->level_count ? 0 : count;
        uint64_t *level = self->levels[self->level_count++] = ALLOC(owner, uint64_t, padded);
        memset(level + unset, 0, (padded - unset) * sizeof *level);
        if (count <= MAXIMA_BLOCK) return VOLLEY_OK;
    }
}

void maxima_summarize(maxima *self) {
    size_t count = self->count;
    for (size_t level = 1; level < self->level_count; level++) {
        count = DIVIDE_UP(count, MAXIMA_BLOCK);
        for (size_t place = 0; place < count; place++) summarize_block(self, level, place);
    }
}

size_t maxima_find(const maxima *self, size_t first, size_t end, uint64_t least) {
    size_t level = 0, place = first;
    if (first < end && number_at(self, 0, first) >= least) return first;
    for (bool has_passed_block = false;; has_passed_block = true) {
        for (; place % MAXIMA_BLOCK == 0 && level + 1 < self->level_count; place /= MAXIMA_BLOCK) {
            level++;
            if (has_passed_block && self->is_erasable)
                summarize_block(self, level, place / MAXIMA_BLOCK - 1);
        }
        do {
            if (place << level * MAXIMA_BLOCK_BITS >= end) return end;
            for (; number_at(self, level, place) >= least; level--, place *= MAXIMA_BLOCK)
                if (level == 0) return place;
        } while (++place % MAXIMA_BLOCK);
    }
}
