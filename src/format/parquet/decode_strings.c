#include "base/cpu.h"
#include "format/parquet/decode.h"

enum { LENGTH_BYTES = sizeof(uint32_t), STEP_ITEMS = 256 };

KERNEL(size_t, count_high_bytes, (const uint8_t *bytes, size_t size), (bytes, size)) {
    enum { BLOCK_BYTES = 128 * 64 }; /* A lane of 16 bits cannot overflow within a block. */
    size_t total = 0;
    for (size_t start = 0; start < size; start += BLOCK_BYTES) {
        uint16_t subtotal = 0;
        for (size_t i = start; i < MIN(size, start + BLOCK_BYTES); i++) subtotal += bytes[i] >> 7;
        total += subtotal;
    }
    return total;
}

KERNEL(bool, has_high_byte, (const uint8_t *bytes, size_t size), (bytes, size)) {
    uint8_t seen = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < size; i++) seen |= bytes[i];
    return seen >> 7;
}

/* Whether the bytes are ASCII but for `high_count` that are known to be no part of a string. */
static bool is_ascii_text(const parquet_decoder *self, const uint8_t *bytes, size_t size,
                          size_t high_count) {
    if (self->column->type.id != TYPE_VARCHAR) return false;
    if (!high_count) return !DISPATCH(has_high_byte)(bytes, size);
    return DISPATCH(count_high_bytes)(bytes, size) == high_count;
}

/* A walk over strings that each follow their length. Every length depends on the one before, so
 * the walk is bound by the latency of a load, and the other work hides behind it. */
typedef struct plain_walk {
    const uint8_t *at, *end;
    size_t high_count; /* Of the lengths' first bytes, those that are not ASCII. */
} plain_walk;

static ALWAYS_INLINE bool walk_past(plain_walk *walk, uint32_t *length) {
    *length = LOAD(uint32_t, walk->at); /* At the end, this reads padding. */
    if (UNLIKELY((size_t)*length + LENGTH_BYTES > (size_t)(walk->end - walk->at))) return false;
    walk->at += (size_t)*length + LENGTH_BYTES;
    walk->high_count += *length >> 7 & 1;
    return true;
}

KERNEL(bool, walk_all, (plain_walk * state, string_view *restrict out, size_t count),
       (state, out, count)) {
    plain_walk walk = *state;
    for (size_t i = 0; i < count; i++) {
        const char *text = (const char *)walk.at + LENGTH_BYTES;
        uint32_t length;
        if (!walk_past(&walk, &length)) return false;
        out[i] = string_make_padded(text, length);
    }
    *state = walk;
    return true;
}

/* Notes every start first, since a branch per string on whether it is wanted would mispredict. */
KERNEL(bool, walk_picked, (plain_walk * state, string_view *restrict out, parquet_picks picks),
       (state, out, picks)) {
    plain_walk walk = *state;
    const uint8_t *starts[BATCH_ROWS_MAX];
    for (size_t i = 0, span = parquet_picks_span(picks); i < span; i++) {
        uint32_t length;
        starts[i] = walk.at;
        if (!walk_past(&walk, &length)) return false;
    }
    for (size_t i = 0; i < picks.count; i++) {
        const char *start = (const char *)starts[picks.positions[i]];
        out[i] = string_make_padded(start + LENGTH_BYTES, LOAD(uint32_t, start));
    }
    *state = walk;
    return true;
}

volley_status parquet_decode_plain_strings(parquet_decoder *self, parquet_picks picks,
                                           arena *scratch, parquet_stored *out, volley_error *err) {
    /* Checking a few strings one by one is cheaper than checking all that lies between them. */
    enum { SPARSE_RATIO = 16 };
    plain_walk walk = {self->bytes, self->end};
    for (size_t skipped = self->at; skipped < picks.first; skipped++) {
        uint32_t length;
        if (!walk_past(&walk, &length)) return parquet_bad_values(err);
    }
    const uint8_t *start = walk.at;
    size_t span = parquet_picks_span(picks);
    if (span * LENGTH_BYTES > (size_t)(self->end - start)) return parquet_bad_values(err);
    string_view *strings = ALLOC(scratch, string_view, picks.count);
    walk.high_count = 0;
    if (!(picks.positions ? DISPATCH(walk_picked)(&walk, strings, picks)
                          : DISPATCH(walk_all)(&walk, strings, span)))
        return parquet_bad_values(err);
    self->bytes = walk.at;
    self->at = picks.first + span;
    out->values = strings;
    out->is_ascii = picks.count * SPARSE_RATIO >= span &&
                    is_ascii_text(self, start, (size_t)(walk.at - start), walk.high_count);
    return VOLLEY_OK;
}

/* DELTA_LENGTH_BYTE_ARRAY is the lengths and then the bytes. DELTA_BYTE_ARRAY puts before those how
 * many bytes each string shares with the one before. */
static bool start_delta_strings(parquet_decoder *self) {
    self->is_started = true;
    if (self->encoding == PARQUET_DELTA_BYTE_ARRAY &&
        !(delta_start(&self->prefixes, self->bytes, self->end) &&
          delta_find_end(&self->prefixes, &self->bytes)))
        return false;
    return delta_start(&self->numbers, self->bytes, self->end) &&
           delta_find_end(&self->numbers, &self->bytes);
}

/* Consumes a string. `out` borrows from the page or, until the next string, from the decoder. */
static volley_status next_delta_string(parquet_decoder *self, uint32_t prefix, uint32_t suffix,
                                       string_view *out, volley_error *err) {
    if (prefix > self->previous_length || suffix > (size_t)(self->end - self->bytes))
        return parquet_bad_values(err);
    const char *text = (const char *)self->bytes;
    self->bytes += suffix;
    if (self->encoding == PARQUET_DELTA_BYTE_ARRAY) {
        self->previous_length = prefix + suffix;
        char *whole = NEED(buffer_reserve(self->previous, self->previous_length, prefix));
        memcpy(whole + prefix, text, suffix);
        text = whole;
    }
    *out = string_make_padded(text, prefix + suffix);
    return VOLLEY_OK;
}

static volley_status pack_fixed(size_t width, arena *scratch, parquet_stored *stored,
                                volley_error *err) {
    const string_view *strings = stored->values;
    for (size_t i = 0; i < stored->count; i++)
        if (strings[i].length != width) return parquet_bad_values(err);
    char *packed = ALLOC(scratch, char, stored->count *width);
    for (size_t i = 0; i < stored->count; i++)
        memcpy(packed + i * width, string_data(&strings[i]), width);
    stored->values = packed;
    return VOLLEY_OK;
}

volley_status parquet_decode_delta_strings(parquet_decoder *self, parquet_picks picks,
                                           arena *scratch, parquet_stored *out, volley_error *err) {
    if (!self->is_started && !start_delta_strings(self)) return parquet_bad_values(err);
    bool has_prefixes = self->encoding == PARQUET_DELTA_BYTE_ARRAY;
    const uint8_t *start = self->bytes;
    string_view *strings = ALLOC(scratch, string_view, picks.count);
    size_t stop = picks.first + parquet_picks_span(picks), found = 0;
    while (self->at < stop) {
        uint64_t prefixes[STEP_ITEMS] = {0}, suffixes[STEP_ITEMS];
        size_t step = MIN(STEP_ITEMS, stop - self->at);
        if (!delta_read(&self->numbers, suffixes, step) ||
            (has_prefixes && !delta_read(&self->prefixes, prefixes, step)))
            return parquet_bad_values(err);
        for (size_t i = 0; i < step; i++, self->at++) {
            TRY(next_delta_string(self, (uint32_t)prefixes[i], (uint32_t)suffixes[i],
                                  &strings[found], err));
            if (self->at != picks.first + parquet_picks_position(picks, found)) continue;
            if (has_prefixes) TRY(string_own(&strings[found], scratch, err));
            found++;
        }
    }
    out->values = strings;
    out->is_ascii = !has_prefixes && is_ascii_text(self, start, (size_t)(self->bytes - start), 0);
    return self->column->width ? pack_fixed(self->column->width, scratch, out, err) : VOLLEY_OK;
}
