#include "exec/window/marks.h"

#include "vector/bitmap.h"

enum { BLOCK_WORDS = 8, BLOCK_ROWS = 64 * BLOCK_WORDS };

/* The last one is never full, so that the row count has a block too. */
static size_t block_count(const row_marks *self) {
    return self->row_count / BLOCK_ROWS + 1;
}

static size_t bit_count(uint64_t word) {
    return (size_t)__builtin_popcountll(word);
}

volley_status row_marks_init(row_marks *self, size_t row_count, arena *owner, volley_error *err) {
    self->row_count = row_count;
    self->bits = NEW_ARRAY(owner, uint64_t, block_count(self) * BLOCK_WORDS);
    self->counts = ALLOC(owner, size_t, block_count(self) + 1);
    return VOLLEY_OK;
}

void row_marks_add(row_marks *self, size_t first, const uint8_t *flags, size_t count) {
    for (size_t done = 0; done < count;) {
        size_t row = first + done, taken = MIN(count - done, 64 - row % 64);
        uint64_t word = 0;
        for (size_t i = 0; i < taken; i++) word |= (uint64_t)flags[done + i] << i;
        if (word) __atomic_fetch_or(&self->bits[row / 64], word << row % 64, __ATOMIC_RELAXED);
        done += taken;
    }
}

void row_marks_count(row_marks *self) {
    size_t total = 0;
    for (size_t block = 0; block < block_count(self); block++) {
        self->counts[block] = total;
        for (size_t i = 0; i < BLOCK_WORDS; i++)
            total += bit_count(self->bits[block * BLOCK_WORDS + i]);
    }
    self->counts[block_count(self)] = total;
}

size_t row_marks_before(const row_marks *self, size_t row) {
    if (!self->bits) return row > 0;
    size_t count = self->counts[row / BLOCK_ROWS];
    for (size_t i = row / BLOCK_ROWS * BLOCK_WORDS; i < row / 64; i++)
        count += bit_count(self->bits[i]);
    return count + bit_count(self->bits[row / 64] & ((UINT64_C(1) << row % 64) - 1));
}

static size_t find_block(const row_marks *self, size_t index, size_t near) {
    size_t block = near / BLOCK_ROWS;
    if (self->counts[block] <= index && index < self->counts[block + 1]) return block;
    block = 0;
    for (size_t span = block_count(self); span > 1; span -= span / 2)
        block += self->counts[block + span / 2] <= index ? span / 2 : 0;
    return block;
}

size_t row_marks_find(const row_marks *self, size_t index, size_t near) {
    if (!self->bits) return index ? self->row_count : 0;
    if (index >= self->counts[block_count(self)]) return self->row_count;
    size_t block = find_block(self, index, near), word = block * BLOCK_WORDS;
    index -= self->counts[block];
    for (size_t held; index >= (held = bit_count(self->bits[word])); word++) index -= held;
    uint64_t bits = self->bits[word];
    for (; index; index--) bits &= bits - 1;
    return word * 64 + (size_t)__builtin_ctzll(bits);
}

volley_status row_marks_runs(const row_marks *self, size_t first, size_t count, arena *owner,
                             row_spans *out, volley_error *err) {
    row_spans runs = {ALLOC(owner, size_t, count), ALLOC(owner, size_t, count)};
    const uint64_t *bits = self->bits;
    size_t begin = row_marks_find(self, row_marks_before(self, first + 1) - 1, first);
    size_t end = row_marks_find(self, row_marks_before(self, first + count), first + count);
    for (size_t i = 0; i < count; i++) {
        begin = bits && bitmap_get(bits, first + i) ? first + i : begin;
        runs.begin[i] = begin;
    }
    for (size_t i = count; i-- > 0;) {
        runs.end[i] = end;
        end = runs.begin[i] == first + i ? first + i : end;
    }
    *out = runs;
    return VOLLEY_OK;
}
