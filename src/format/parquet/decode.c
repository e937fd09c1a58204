#include "format/parquet/decode.h"

#include "base/cpu.h"

/* Unpacking every item and then gathering wins unless fewer than one in this many are wanted. */
enum { SPARSE_RATIO = 8 };

static size_t bytes_left(const parquet_decoder *self) {
    return (size_t)(self->end - self->bytes);
}

static bool holds_fixed(const parquet_decoder *self, parquet_picks picks) {
    return (picks.first + parquet_picks_span(picks)) * self->column->width <= bytes_left(self);
}

static volley_status decode_plain_fixed(const parquet_decoder *self, parquet_picks picks,
                                        arena *scratch, parquet_stored *out, volley_error *err) {
    if (!holds_fixed(self, picks)) return parquet_bad_values(err);
    size_t width = self->column->width;
    const uint8_t *values = self->bytes + picks.first * width;
    bool is_word = width == 4 || width == 8;
    if (!picks.positions) {
        bool is_aligned = !is_word || !((uintptr_t)values & (width - 1));
        out->values = is_aligned ? values : NEED(arena_copy(scratch, values, picks.count * width));
        return VOLLEY_OK;
    }
    uint8_t *picked = ALLOC(scratch, uint8_t, picks.count * width);
    out->values = picked;
    if (is_word || width == 16) {
        values_gather(picked, values, width, picks.positions, picks.count);
    } else {
        for (size_t i = 0; i < picks.count; i++)
            memcpy(picked + i * width, values + picks.positions[i] * width, width);
    }
    return VOLLEY_OK;
}

static volley_status decode_plain_booleans(const parquet_decoder *self, parquet_picks picks,
                                           arena *scratch, parquet_stored *out, volley_error *err) {
    if (picks.first + parquet_picks_span(picks) > bytes_left(self) * 8)
        return parquet_bad_values(err);
    const uint8_t *bits = self->bytes;
    uint8_t *flags = ALLOC(scratch, uint8_t, picks.count);
    for (size_t i = 0; i < picks.count; i++) {
        size_t bit = picks.first + parquet_picks_position(picks, i);
        flags[i] = bits[bit / 8] >> bit % 8 & 1;
    }
    out->values = flags;
    return VOLLEY_OK;
}

static ALWAYS_INLINE void interleave(uint8_t *restrict out, const uint8_t *streams, size_t stride,
                                     size_t width, parquet_picks picks) {
    for (size_t i = 0; i < picks.count; i++)
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = streams[byte * stride + parquet_picks_position(picks, i)];
}

KERNEL(void, join_streams,
       (uint8_t *restrict out, const uint8_t *streams, size_t stride, size_t width,
        parquet_picks picks),
       (out, streams, stride, width, picks)) {
    if (width == 4 && !picks.positions) {
        interleave(out, streams, stride, 4, picks);
    } else if (width == 8 && !picks.positions) {
        interleave(out, streams, stride, 8, picks);
    } else {
        interleave(out, streams, stride, width, picks);
    }
}

static volley_status decode_split(const parquet_decoder *self, parquet_picks picks, arena *scratch,
                                  parquet_stored *out, volley_error *err) {
    size_t width = self->column->width;
    if (bytes_left(self) % width || !holds_fixed(self, picks)) return parquet_bad_values(err);
    uint8_t *values = ALLOC(scratch, uint8_t, picks.count * width);
    DISPATCH(join_streams)
    (values, self->bytes + picks.first, bytes_left(self) / width, width, picks);
    out->values = values;
    return VOLLEY_OK;
}

static volley_status decode_delta_numbers(parquet_decoder *self, parquet_picks picks,
                                          arena *scratch, parquet_stored *out, volley_error *err) {
    if (!self->is_started && !delta_start(&self->numbers, self->bytes, self->end))
        return parquet_bad_values(err);
    self->is_started = true;
    size_t span = parquet_picks_span(picks);
    size_t room = MIN(BATCH_ROWS_MAX, MAX(span, picks.first - self->at));
    uint64_t *numbers = ALLOC(scratch, uint64_t, room);
    for (size_t step; self->at < picks.first; self->at += step) {
        step = MIN(room, picks.first - self->at);
        if (!delta_read(&self->numbers, numbers, step)) return parquet_bad_values(err);
    }
    if (!delta_read(&self->numbers, numbers, span)) return parquet_bad_values(err);
    self->at += span;
    if (picks.positions)
        for (size_t i = 0; i < picks.count; i++) numbers[i] = numbers[picks.positions[i]];
    out->values = numbers;
    if (self->column->physical == PARQUET_INT64) return VOLLEY_OK;
    uint32_t *halves = ALLOC(scratch, uint32_t, picks.count);
    for (size_t i = 0; i < picks.count; i++) halves[i] = (uint32_t)numbers[i];
    out->values = halves;
    return VOLLEY_OK;
}

/* `out` has BIT_UNPACK_SLACK slots to spare. */
static bool pick_from_runs(parquet_decoder *self, parquet_picks picks, uint32_t *out) {
    size_t span = parquet_picks_span(picks);
    if (!rle_skip(&self->runs, picks.first - self->at)) return false;
    self->at = picks.first + span;
    if (!picks.positions) return rle_read(&self->runs, out, span);
    if (picks.count * SPARSE_RATIO < span)
        return rle_pick(&self->runs, out, picks.positions, picks.count);
    _Alignas(64) uint32_t all[BATCH_ROWS_MAX + BIT_UNPACK_SLACK];
    if (!rle_read(&self->runs, all, span)) return false;
    values_gather(out, all, sizeof *out, picks.positions, picks.count);
    return true;
}

static volley_status decode_rle_booleans(parquet_decoder *self, parquet_picks picks, arena *scratch,
                                         parquet_stored *out, volley_error *err) {
    if (!self->is_started) {
        size_t size = LOAD(uint32_t, self->bytes);
        if (sizeof(uint32_t) + size > bytes_left(self)) return parquet_bad_values(err);
        self->runs = rle_start(self->bytes + sizeof(uint32_t), size, 1);
        self->is_started = true;
    }
    uint32_t *numbers = ALLOC(scratch, uint32_t, picks.count + BIT_UNPACK_SLACK);
    if (!pick_from_runs(self, picks, numbers)) return parquet_bad_values(err);
    uint8_t *flags = ALLOC(scratch, uint8_t, picks.count);
    for (size_t i = 0; i < picks.count; i++) flags[i] = (uint8_t)numbers[i];
    out->values = flags;
    return VOLLEY_OK;
}

KERNEL(uint32_t, greatest_code, (const uint32_t *codes, size_t count), (codes, count)) {
    uint32_t greatest = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) greatest = MAX(greatest, codes[i]);
    return greatest;
}

volley_status parquet_decode_codes(parquet_decoder *self, parquet_picks picks,
                                   uint32_t dictionary_size, arena *scratch, const uint32_t **out,
                                   volley_error *err) {
    if (!self->is_started) {
        if (!bytes_left(self) || self->bytes[0] > 32) return parquet_bad_values(err);
        self->runs = rle_start(self->bytes + 1, bytes_left(self) - 1, self->bytes[0]);
        self->is_started = true;
    }
    uint32_t *codes = ALLOC(scratch, uint32_t, picks.count + BIT_UNPACK_SLACK);
    if (!pick_from_runs(self, picks, codes)) return parquet_bad_values(err);
    bool can_exceed = UINT64_C(1) << self->runs.width > dictionary_size;
    if (can_exceed && DISPATCH(greatest_code)(codes, picks.count) >= dictionary_size)
        return error_set(err, VOLLEY_CORRUPT, "a code lies outside the dictionary");
    *out = codes;
    return VOLLEY_OK;
}

volley_status parquet_decode_values(parquet_decoder *self, parquet_picks picks, arena *scratch,
                                    parquet_stored *out, volley_error *err) {
    parquet_physical_type physical = self->column->physical;
    *out = (parquet_stored){.count = picks.count};
    switch (self->encoding) {
    case PARQUET_PLAIN:
        if (physical == PARQUET_BOOLEAN)
            return decode_plain_booleans(self, picks, scratch, out, err);
        if (physical == PARQUET_BYTE_ARRAY)
            return parquet_decode_plain_strings(self, picks, scratch, out, err);
        return decode_plain_fixed(self, picks, scratch, out, err);
    case PARQUET_RLE:
        if (physical != PARQUET_BOOLEAN) break;
        return decode_rle_booleans(self, picks, scratch, out, err);
    case PARQUET_DELTA_BINARY_PACKED:
        if (physical != PARQUET_INT32 && physical != PARQUET_INT64) break;
        return decode_delta_numbers(self, picks, scratch, out, err);
    case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
    case PARQUET_DELTA_BYTE_ARRAY:
        if (physical < PARQUET_BYTE_ARRAY) break;
        return parquet_decode_delta_strings(self, picks, scratch, out, err);
    case PARQUET_BYTE_STREAM_SPLIT:
        if (physical == PARQUET_BOOLEAN || physical == PARQUET_BYTE_ARRAY) break;
        return decode_split(self, picks, scratch, out, err);
    default:
        return error_set(err, VOLLEY_UNSUPPORTED, "encoding %d is not supported",
                         (int)self->encoding);
    }
    return error_set(err, VOLLEY_CORRUPT, "encoding %d does not fit its type", (int)self->encoding);
}
