#include "format/parquet/delta.h"

#include "format/codec/bit_unpack.h"
#include "format/parquet/varint.h"

enum { STEP_ITEMS = 256 };

bool delta_start(delta_decoder *self, const uint8_t *bytes, const uint8_t *end) {
    uint64_t block_length, miniblocks, total, first;
    if (!varint_read(&bytes, end, &block_length) || !varint_read(&bytes, end, &miniblocks) ||
        !varint_read(&bytes, end, &total) || !varint_read(&bytes, end, &first))
        return false;
    if (!block_length || block_length > INT32_MAX || !miniblocks || miniblocks > block_length ||
        block_length % (miniblocks * 8))
        return false;
    /* The first number is served as a miniblock of one difference of zero. */
    *self = (delta_decoder){.next = bytes,
                            .end = end,
                            .miniblocks_per_block = miniblocks,
                            .miniblock_length = block_length / miniblocks,
                            .remaining = total - (total > 0),
                            .last = (uint64_t)varint_signed(first),
                            .packed = bytes,
                            .length = total > 0};
    return true;
}

static bool next_block(delta_decoder *self) {
    uint64_t least;
    if (!varint_read(&self->next, self->end, &least)) return false;
    if (self->miniblocks_per_block > (size_t)(self->end - self->next)) return false;
    self->least_difference = (uint64_t)varint_signed(least);
    self->widths = self->next;
    self->widths_end = self->next += self->miniblocks_per_block;
    return true;
}

static bool next_miniblock(delta_decoder *self) {
    if (!self->remaining || (self->widths == self->widths_end && !next_block(self))) return false;
    size_t available = (size_t)(self->end - self->next);
    self->width = *self->widths++;
    self->at = 0;
    self->length = MIN(self->remaining, self->miniblock_length);
    if (self->width > 64 || DIVIDE_UP(self->length * self->width, 8) > available) return false;
    self->remaining -= self->length;
    self->packed = self->next;
    self->next += MIN(self->miniblock_length / 8 * self->width, available);
    return true;
}

static void accumulate(delta_decoder *self, uint64_t *restrict out, size_t count) {
    uint64_t number = self->last, least = self->least_difference;
    unsigned width = self->width;
    if (width <= 32) {
        uint32_t differences[STEP_ITEMS + BIT_UNPACK_SLACK];
        bit_unpack(differences, self->packed, width, self->at, count);
        for (size_t i = 0; i < count; i++) out[i] = number += least + differences[i];
    } else {
        for (size_t i = 0, bit = self->at * width; i < count; i++, bit += width) {
            uint64_t word = (uint64_t)(LOAD(uint128, self->packed + bit / 8) >> bit % 8);
            out[i] = number += least + (word & UINT64_MAX >> (64 - width));
        }
    }
    self->last = number;
    self->at += count;
}

bool delta_read(delta_decoder *self, uint64_t *out, size_t count) {
    for (size_t done = 0, taken; done < count; done += taken) {
        if (self->at == self->length && !next_miniblock(self)) return false;
        taken = MIN(MIN(count - done, STEP_ITEMS), self->length - self->at);
        accumulate(self, out + done, taken);
    }
    return true;
}

bool delta_find_end(const delta_decoder *self, const uint8_t **out) {
    delta_decoder ahead = *self;
    while (ahead.remaining)
        if (!next_miniblock(&ahead)) return false;
    *out = ahead.next;
    return true;
}
