#include "exec/spill/piece.h"

#include "exec/spill/share.h"

enum { WORD_BYTES = sizeof(uint64_t), SHORT_COPY_BYTES = 32 };
_Static_assert((int)SHORT_COPY_BYTES <= MEMORY_PADDING, "a short copy reads at most padding");

typedef struct column_header {
    int64_t least;
    storage_kind storage;
    uint8_t packed_width; /* 0, 1, 2, 4 or 8. */
    bool has_validity;
} column_header;

static bool is_packed(storage_kind storage) {
    return storage == STORAGE_I32 || storage == STORAGE_I64;
}

#define FOR_PACKED_TYPE(width, statement)                                                          \
    switch (width) {                                                                               \
    case 1: {                                                                                      \
        typedef uint8_t packed;                                                                    \
        statement;                                                                                 \
        break;                                                                                     \
    }                                                                                              \
    case 2: {                                                                                      \
        typedef uint16_t packed;                                                                   \
        statement;                                                                                 \
        break;                                                                                     \
    }                                                                                              \
    case 4: {                                                                                      \
        typedef uint32_t packed;                                                                   \
        statement;                                                                                 \
        break;                                                                                     \
    }                                                                                              \
    default: {                                                                                     \
        typedef uint64_t packed;                                                                   \
        statement;                                                                                 \
        break;                                                                                     \
    }                                                                                              \
    }

/* Fills in the header's range, and returns the end of what it wrote. */
KERNEL(char *, pack_numbers,
       (char *restrict out, column_header *header, const int64_t *numbers, size_t count),
       (out, header, numbers, count)) {
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, numbers[i]);
        greatest = MAX(greatest, numbers[i]);
    }
    uint64_t span = (uint64_t)greatest - (uint64_t)least;
    size_t width = span > UINT32_MAX ? 8 : span > UINT16_MAX ? 4 : span > UINT8_MAX ? 2 : span > 0;
    header->least = least;
    header->packed_width = (uint8_t)width;
    if (!width) return out;
    FOR_PACKED_TYPE(width, for (size_t i = 0; i < count; i++)((packed *)out)[i] =
                               (packed)((uint64_t)numbers[i] - (uint64_t)least));
    return out + ROUND_UP(count * width, WORD_BYTES);
}

/* Writes integers of `out_width` bytes, and returns the end of what it read. */
KERNEL(const char *, unpack_numbers,
       (void *restrict out, size_t out_width, const column_header *header, const char *in,
        size_t count),
       (out, out_width, header, in, count)) {
    uint64_t least = (uint64_t)header->least;
    size_t width = header->packed_width;
#define UNPACK(type)                                                                               \
    if (width) {                                                                                   \
        FOR_PACKED_TYPE(width, for (size_t i = 0; i < count; i++)((type *)out)[i] =                \
                                   (type)(least + ((const packed *)in)[i]));                       \
    } else {                                                                                       \
        for (size_t i = 0; i < count; i++) ((type *)out)[i] = (type)least;                         \
    }
    if (out_width == sizeof(uint32_t)) {
        UNPACK(uint32_t)
    } else {
        UNPACK(uint64_t)
    }
#undef UNPACK
    return in + ROUND_UP(count * width, WORD_BYTES);
}

/* `lengths` is room to work in. */
static char *write_strings(char *out, column_header *header, const string_view *strings,
                           int64_t *lengths, size_t count) {
    for (size_t i = 0; i < count; i++) lengths[i] = strings[i].length;
    out = DISPATCH(pack_numbers)(out, header, lengths, count);
    for (size_t i = 0; i < count; i++) {
        if (strings[i].length <= SHORT_COPY_BYTES) {
            memcpy(out, string_data(&strings[i]), SHORT_COPY_BYTES);
        } else {
            memcpy(out, strings[i].pointer, strings[i].length);
        }
        out += strings[i].length;
    }
    return out + -(uintptr_t)out % WORD_BYTES;
}

static const char *read_strings(string_view *out, const column_header *header, const char *in,
                                size_t count) {
    uint32_t lengths[BATCH_ROWS_MAX];
    in = DISPATCH(unpack_numbers)(lengths, sizeof *lengths, header, in, count);
    for (size_t i = 0; i < count; in += lengths[i++]) out[i] = string_make_padded(in, lengths[i]);
    return in + -(uintptr_t)in % WORD_BYTES;
}

static volley_status write_column(const vector *column, size_t count, arena *scratch, char **out,
                                  volley_error *err) {
    column_header *header = (column_header *)*out;
    *header = (column_header){.storage = column->storage, .has_validity = column->validity};
    char *next = (char *)(header + 1);
    if (column->validity) next = mempcpy(next, column->validity, bitmap_words(count) * WORD_BYTES);
    if (storage_is_view(column->storage)) {
        *out = write_strings(next, header, column->values, ALLOC(scratch, int64_t, count), count);
    } else if (is_packed(column->storage)) {
        const int64_t *numbers;
        TRY(vector_to_int64(column, count, scratch, &numbers, err));
        *out = DISPATCH(pack_numbers)(next, header, numbers, count);
    } else {
        size_t size = count * storage_width(column->storage);
        *out = (char *)memcpy(next, column->values, size) + ROUND_UP(size, WORD_BYTES);
    }
    return VOLLEY_OK;
}

static volley_status read_column(const char **in, sql_type type, size_t count, arena *owner,
                                 vector *out, volley_error *err) {
    const column_header *header = (const column_header *)*in;
    const char *next = (const char *)(header + 1);
    *out = vector_flat(type, NULL, header->has_validity ? (const uint64_t *)next : NULL);
    out->storage = header->storage;
    if (header->has_validity) next += bitmap_words(count) * WORD_BYTES;
    size_t width = storage_width(out->storage);
    if (!storage_is_view(out->storage) && !is_packed(out->storage)) {
        out->values = next;
        *in = next + ROUND_UP(count * width, WORD_BYTES);
        return VOLLEY_OK;
    }
    void *values = NEED(arena_alloc(owner, count * width));
    out->values = values;
    *in = is_packed(out->storage) ? DISPATCH(unpack_numbers)(values, width, header, next, count)
                                  : read_strings(values, header, next, count);
    return VOLLEY_OK;
}

volley_status spill_piece_write(spill_file *file, const batch *rows, arena *scratch,
                                spill_piece *out, volley_error *err) {
    assert(rows->row_count && rows->row_count <= BATCH_ROWS_MAX && !rows->weights);
    batch flat = *rows;
    vector *columns = ALLOC(scratch, vector, rows->column_count);
    for (uint32_t i = 0; i < rows->column_count; i++)
        TRY(vector_flatten(&rows->columns[i], rows->row_count, scratch, &columns[i], err));
    flat.columns = columns;
    *out = (spill_piece){.footprint_bytes = spill_footprint(&flat), .row_count = rows->row_count};

    /* The footprint covers the values twice over, and so their validity too. */
    size_t overhead = sizeof(column_header) + 3 * (size_t)WORD_BYTES + SHORT_COPY_BYTES;
    char *start = ALLOC(scratch, char, out->footprint_bytes + rows->column_count * overhead),
         *end = start;
    for (uint32_t i = 0; i < rows->column_count; i++)
        TRY(write_column(&columns[i], rows->row_count, scratch, &end, err));
    return spill_file_append(file, start, (size_t)(end - start), &out->extent, err);
}

volley_status spill_piece_read(const spill_file *file, const spill_piece *piece, expr_list layout,
                               arena *owner, batch *out, volley_error *err) {
    char *bytes = ALLOC(owner, char, piece->extent.size);
    TRY(spill_file_read(file, piece->extent, bytes, err));
    vector *columns = ALLOC(owner, vector, layout.count);
    const char *next = bytes;
    for (uint32_t i = 0; i < layout.count; i++)
        TRY(read_column(&next, layout.items[i]->type, piece->row_count, owner, &columns[i], err));
    *out = (batch){.row_count = piece->row_count, .column_count = layout.count, .columns = columns};
    return VOLLEY_OK;
}
