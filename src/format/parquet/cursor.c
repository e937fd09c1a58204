#include "format/parquet/cursor.h"

#include "base/cpu.h"
#include "format/parquet/decode.h"
#include <inttypes.h>

struct parquet_cursor {
    const parquet_column *column;
    uint32_t row_group;
    parquet_pages pages;

    bool has_dictionary_page;
    parquet_page dictionary_page;
    vector dictionary; /* Lacks only codes. Its id is 0 until it is decoded. */
    buffer dictionary_bytes;
    arena dictionary_memory;

    /* The data page that ends before row `page_end` of the row group. */
    uint64_t page_end;
    uint64_t next_row; /* The levels are consumed up to here, */
    size_t next_value; /* and this many of the page's rows before it are not NULL. */
    rle_decoder levels;
    parquet_decoder decoder;
    buffer page_bytes, previous_string;
};

/* The part of a read that comes from one page. */
typedef struct piece {
    vector rows;
    size_t count;
} piece;
typedef LIST(piece) piece_list;

void parquet_cursor_release(parquet_cursor *self) {
    self->pages.chunk = NULL;
    buffer_cleanup(&self->pages.ahead);
    buffer_cleanup(&self->dictionary_bytes);
    arena_cleanup(&self->dictionary_memory);
    buffer_cleanup(&self->page_bytes);
    buffer_cleanup(&self->previous_string);
}

static void release_cursor(void *object) {
    parquet_cursor_release(object);
}

parquet_cursor *parquet_cursor_create(arena *owner, parquet_source *source) {
    buffer empty = {.budget = owner->budget};
    parquet_cursor fresh = {.pages = {.source = source, .ahead = empty},
                            .dictionary_bytes = empty,
                            .dictionary_memory = arena_init(owner->budget),
                            .page_bytes = empty,
                            .previous_string = empty};
    parquet_cursor *self = arena_copy(owner, &fresh, sizeof fresh);
    return self ? arena_defer(owner, release_cursor, self) : NULL;
}

void parquet_cursor_enter(parquet_cursor *self, const parquet_file *file, uint32_t row_group,
                          const parquet_column *column) {
    const parquet_chunk *chunk = &file->row_groups[row_group].chunks[column->leaf];
    if (chunk == self->pages.chunk) return;
    parquet_pages_start(&self->pages, file, chunk);
    self->column = column;
    self->row_group = row_group;
    self->has_dictionary_page = false;
    self->dictionary.dictionary_id = 0;
    self->page_end = self->next_row = 0;
}

static volley_status load_dictionary(parquet_cursor *self, volley_error *err) {
    const parquet_page *page = &self->dictionary_page;
    if (!self->has_dictionary_page || !page->value_count)
        return error_set(err, VOLLEY_CORRUPT, "a page has codes, but there is no dictionary");
    if (page->encoding != PARQUET_PLAIN && page->encoding != PARQUET_PLAIN_DICTIONARY)
        return error_set(err, VOLLEY_UNSUPPORTED, "dictionary encoding %d is not supported",
                         (int)page->encoding);
    arena *memory = &self->dictionary_memory;
    arena_reset(memory);
    parquet_decoder decoder = {.column = self->column, .encoding = PARQUET_PLAIN};
    TRY(parquet_pages_load(&self->pages, page, 0, &self->dictionary_bytes, &decoder.bytes, err));
    decoder.end = decoder.bytes + page->size;
    parquet_stored entries;
    TRY(parquet_decode_values(&decoder, (parquet_picks){.count = page->value_count}, memory,
                              &entries, err));
    TRY(parquet_convert(self->column, entries, memory, &self->dictionary, err));
    self->dictionary.shape = VECTOR_DICTIONARY;
    self->dictionary.dictionary_size = page->value_count;
    self->dictionary.dictionary_id = vector_new_dictionary_id();
    return VOLLEY_OK;
}

/* Where a page's values will start. Version 1 compresses its levels too, so this bets on the usual
 * case of no NULL: a length, the header of one run, and its byte. A lost bet costs a copy. */
static size_t expected_level_bytes(const parquet_cursor *self, const parquet_page *page) {
    if (page->type == PARQUET_DATA_PAGE_V2) return page->repetition_bytes + page->definition_bytes;
    if (!self->column->is_optional) return 0;
    size_t header_bits = 64 - (size_t)__builtin_clzll(2 * (uint64_t)page->value_count);
    return sizeof(uint32_t) + DIVIDE_UP(header_bits, 7) + 1;
}

static volley_status load_page(parquet_cursor *self, const parquet_page *page, volley_error *err) {
    const uint8_t *body;
    TRY(parquet_pages_load(&self->pages, page, expected_level_bytes(self, page), &self->page_bytes,
                           &body, err));
    size_t levels_at = page->repetition_bytes, level_bytes = page->definition_bytes;
    if (page->type == PARQUET_DATA_PAGE && self->column->is_optional) {
        if (page->level_encoding != PARQUET_RLE)
            return error_set(err, VOLLEY_UNSUPPORTED, "level encoding %d is not supported",
                             (int)page->level_encoding);
        levels_at = sizeof(uint32_t);
        level_bytes = LOAD(uint32_t, body);
        if (levels_at + level_bytes > page->size)
            return error_set(err, VOLLEY_CORRUPT, "a page's definition levels reach past its end");
    }
    self->levels = rle_start(body + levels_at, level_bytes, 1);
    self->decoder = (parquet_decoder){.column = self->column,
                                      .encoding = page->encoding,
                                      .bytes = body + levels_at + level_bytes,
                                      .end = body + page->size,
                                      .previous = &self->previous_string};
    self->next_row = self->page_end - page->value_count;
    self->next_value = 0;
    return VOLLEY_OK;
}

/* Loads the page that holds `row`. Of those before it, only the headers are read. */
static volley_status seek_page(parquet_cursor *self, uint64_t row, volley_error *err) {
    parquet_page page;
    do {
        TRY(parquet_pages_next(&self->pages, &page, err));
        if (page.type == PARQUET_DICTIONARY_PAGE) {
            if (self->has_dictionary_page)
                return error_set(err, VOLLEY_CORRUPT, "it has two dictionaries");
            self->has_dictionary_page = true;
            self->dictionary_page = page;
        } else {
            self->page_end += page.value_count;
        }
    } while (self->page_end <= row);
    if (self->page_end > self->pages.chunk->value_count)
        return error_set(err, VOLLEY_CORRUPT, "its pages hold more rows than the row group");
    return load_page(self, &page, err);
}

static volley_status read_values(parquet_cursor *self, parquet_picks picks, arena *scratch,
                                 vector *out, volley_error *err) {
    parquet_decoder *decoder = &self->decoder;
    if (decoder->encoding == PARQUET_RLE_DICTIONARY ||
        decoder->encoding == PARQUET_PLAIN_DICTIONARY) {
        if (!self->dictionary.dictionary_id) TRY(load_dictionary(self, err));
        *out = self->dictionary;
        return parquet_decode_codes(decoder, picks, out->dictionary_size, scratch, &out->codes,
                                    err);
    }
    parquet_stored stored;
    TRY(parquet_decode_values(decoder, picks, scratch, &stored, err));
    return parquet_convert(self->column, stored, scratch, out, err);
}

/* For the selected rows: their validity, and the positions among the values of those that have
 * one. Returns how many do. */
KERNEL(size_t, locate_values,
       (uint32_t *restrict positions, uint64_t *restrict validity, const uint64_t *present,
        parquet_picks rows),
       (positions, validity, present, rows)) {
    uint32_t before[BATCH_ROWS_MAX / 64];
    for (uint32_t word = 0, total = 0; word < bitmap_words(parquet_picks_span(rows)); word++) {
        before[word] = total;
        total += (uint32_t)__builtin_popcountll(present[word]);
    }
    size_t found = 0;
    for (size_t i = 0; i < rows.count; i++) {
        uint32_t row = rows.positions[i];
        uint64_t word = present[row / 64], is_valid = word >> row % 64 & 1;
        uint64_t earlier = word & ((UINT64_C(1) << row % 64) - 1);
        positions[found] = before[row / 64] + (uint32_t)__builtin_popcountll(earlier);
        validity[i / 64] |= is_valid << i % 64;
        found += is_valid;
    }
    return found;
}

/* Moves the values, of which there is one at least, to their rows. A NULL repeats a neighbour. */
static volley_status spread_values(vector *values, const uint64_t *validity, size_t count,
                                   arena *scratch, volley_error *err) {
    uint32_t *slots = ALLOC(scratch, uint32_t, count), seen = 0;
    for (size_t i = 0; i < count; i++) {
        seen += bitmap_get(validity, i);
        slots[i] = seen - (seen > 0);
    }
    TRY(vector_gather(values, slots, count, scratch, values, err));
    values->validity = validity;
    return VOLLEY_OK;
}

/* `picks` counts rows here, from the next value on. `present` marks the `present_count` with one.
 */
static volley_status read_with_nulls(parquet_cursor *self, parquet_picks picks,
                                     const uint64_t *present, size_t present_count, arena *scratch,
                                     vector *out, volley_error *err) {
    parquet_picks values = {.first = picks.first, .count = present_count};
    const uint64_t *validity = present;
    if (picks.positions) {
        uint32_t *positions = ALLOC(scratch, uint32_t, picks.count);
        uint64_t *selected = NEW_ARRAY(scratch, uint64_t, bitmap_words(picks.count));
        values.count = DISPATCH(locate_values)(positions, selected, present, picks);
        values.positions = positions;
        validity = selected;
    }
    if (!values.count) {
        value null = value_null(self->column->type);
        return vector_constant(&null, scratch, out, err);
    }
    TRY(read_values(self, values, scratch, out, err));
    return values.count == picks.count ? VOLLEY_OK
                                       : spread_values(out, validity, picks.count, scratch, err);
}

/* Consumes the levels of `count` rows. `*present` is NULL if they all have a value. */
static volley_status read_levels(parquet_cursor *self, size_t count, arena *scratch,
                                 uint64_t **present, volley_error *err) {
    size_t ones = count;
    if (count && self->column->is_optional && !rle_skip_ones(&self->levels, count)) {
        uint64_t *bits = present ? NEW_ARRAY(scratch, uint64_t, bitmap_words(count) + 1) : NULL;
        if (!rle_read_bits(&self->levels, bits, count, &ones))
            return error_set(err, VOLLEY_CORRUPT,
                             "a page's definition levels are malformed or too few");
        if (present && ones < count) *present = bits;
    }
    self->next_row += count;
    self->next_value += ones;
    return VOLLEY_OK;
}

/* The rows lie in the page in hand. */
static volley_status read_from_page(parquet_cursor *self, parquet_rows rows, arena *scratch,
                                    vector *out, volley_error *err) {
    TRY(read_levels(self, rows.first - self->next_row, scratch, NULL, err));
    parquet_picks picks = {self->next_value, rows.selection, rows.count};
    uint64_t *present = NULL;
    TRY(read_levels(self, parquet_picks_span(picks), scratch, &present, err));
    if (!present) return read_values(self, picks, scratch, out, err);
    return read_with_nulls(self, picks, present, self->next_value - picks.first, scratch, out, err);
}

static uint64_t row_at(parquet_rows rows, size_t index) {
    return rows.first + (rows.selection ? rows.selection[index] : index);
}

/* Finds the rows, from index `done` on, that lie in the same page, and loads that page. */
static volley_status next_part(parquet_cursor *self, parquet_rows rows, size_t done, arena *scratch,
                               parquet_rows *out, volley_error *err) {
    uint64_t first = row_at(rows, done);
    assert(first >= self->next_row);
    if (first >= self->page_end) TRY(seek_page(self, first, err));
    if (!done && rows.first >= self->next_row && row_at(rows, rows.count - 1) < self->page_end) {
        *out = rows;
        return VOLLEY_OK;
    }
    if (!rows.selection) {
        *out =
            (parquet_rows){.first = first, .count = MIN(rows.count - done, self->page_end - first)};
        return VOLLEY_OK;
    }
    size_t count = 1;
    while (done + count < rows.count && row_at(rows, done + count) < self->page_end) count++;
    uint32_t *selection = ALLOC(scratch, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        selection[i] = rows.selection[done + i] - rows.selection[done];
    *out = (parquet_rows){first, selection, count};
    return VOLLEY_OK;
}

static volley_status join_validity(piece_list pieces, size_t count, arena *scratch, vector *out,
                                   volley_error *err) {
    bool has_null = false;
    LIST_EACH (part, pieces) has_null |= part->rows.validity != NULL;
    out->validity = NULL;
    if (!has_null) return VOLLEY_OK;
    uint64_t *validity = NEW_ARRAY(scratch, uint64_t, bitmap_words(count));
    size_t row = 0;
    LIST_EACH (part, pieces) {
        for (size_t i = 0; i < part->count; i++, row++)
            validity[row / 64] |= (uint64_t)vector_is_valid(&part->rows, i) << row % 64;
    }
    out->validity = validity;
    return VOLLEY_OK;
}

/* Codes stay codes if every page has them, since a chunk has one dictionary. */
static volley_status join_pieces(piece_list pieces, size_t count, arena *scratch, vector *out,
                                 volley_error *err) {
    bool are_codes = true, are_narrow = true;
    LIST_EACH (part, pieces) {
        are_codes &= part->rows.shape == VECTOR_DICTIONARY;
        are_narrow &= vector_is_narrow(&part->rows);
    }
    *out = are_codes ? pieces.items[0].rows : vector_flat(pieces.items[0].rows.type, NULL, NULL);
    if (are_narrow) out->storage = STORAGE_I64;
    size_t width = are_codes ? sizeof(uint32_t) : storage_width(out->storage);
    char *joined = ALLOC(scratch, char, count *width), *next = joined;
    LIST_EACH (part, pieces) {
        vector flat;
        if (!are_codes)
            TRY((are_narrow ? vector_flatten : vector_normalize)(&part->rows, part->count, scratch,
                                                                 &flat, err));
        next = mempcpy(next, are_codes ? part->rows.codes : flat.values, part->count * width);
    }
    if (are_codes) {
        out->codes = (const uint32_t *)joined;
    } else {
        out->values = joined;
    }
    return join_validity(pieces, count, scratch, out, err);
}

static volley_status read_rows(parquet_cursor *self, parquet_rows rows, arena *scratch, vector *out,
                               volley_error *err) {
    assert(rows.count);
    piece_list pieces = {0};
    for (size_t done = 0; done < rows.count;) {
        parquet_rows part;
        TRY(next_part(self, rows, done, scratch, &part, err));
        TRY(read_from_page(self, part, scratch, out, err));
        if (part.count == rows.count) return VOLLEY_OK;
        done += part.count;
        /* The next page takes the buffer of this one. */
        if (done < rows.count && out->shape == VECTOR_FLAT)
            TRY(vector_copy(out, part.count, scratch, scratch, out, err));
        LIST_PUSH(scratch, &pieces, (piece){*out, part.count});
    }
    return join_pieces(pieces, rows.count, scratch, out, err);
}

volley_status parquet_cursor_read(parquet_cursor *self, parquet_rows rows, arena *scratch,
                                  vector *out, volley_error *err) {
    volley_status status = read_rows(self, rows, scratch, out, err);
    if (status != VOLLEY_CORRUPT && status != VOLLEY_UNSUPPORTED && status != VOLLEY_BAD_VALUE)
        return status;
    error_prefix(err, "column \"%s\" of Parquet file \"%s\" %s: ", self->column->name,
                 self->pages.file->path,
                 status == VOLLEY_CORRUPT ? "is damaged" : "cannot be read");
    return error_detail(err, "Row group %u was read up to byte %" PRIu64 " of the file.",
                        self->row_group, self->pages.next_offset);
}
