#include "vector/nested_build.h"

volley_status list_check_count(uint128 count, volley_error *err) {
    if (count <= NESTED_ITEMS_MAX) return VOLLEY_OK;
    return error_set(err, VOLLEY_LIMIT_EXCEEDED, "a list has more than %d elements",
                     NESTED_ITEMS_MAX);
}

/* Sets up the view, writes the header, and points *body at the `body_bytes` that follow it. */
static ALWAYS_INLINE volley_status begin_value(nested_header header, size_t body_bytes,
                                               arena *owner, string_view *out, char **body,
                                               volley_error *err) {
    size_t length = sizeof header + body_bytes;
    if (length > STRING_LENGTH_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED, "a list, struct or map is larger than 2 GiB");
    *out = (string_view){.words = {length, 0}};
    char *bytes = out->bytes;
    if (length > STRING_INLINE_MAX) out->pointer = bytes = ALLOC(owner, char, length);
    memcpy(out->prefix, &header, sizeof header);
    memcpy(bytes, &header, sizeof header);
    *body = bytes + sizeof header;
    return VOLLEY_OK;
}

/* Adds the bytes of item `index` after those of the items before it, and returns their end. */
static ALWAYS_INLINE uint32_t put_item(char *ends, char *bytes, size_t index, uint32_t offset,
                                       const void *item, size_t length) {
    uint32_t end = offset + (uint32_t)length;
    memcpy(bytes + offset, item, length);
    memcpy(ends + index * sizeof end, &end, sizeof end);
    return end;
}

static bool has_nulls(const uint64_t *validity, size_t first, size_t count) {
    for (size_t i = 0; validity && i < count; i++)
        if (!bitmap_get(validity, first + i)) return true;
    return false;
}

static ALWAYS_INLINE size_t element_length(const vector *views, size_t row) {
    return validity_get(views->validity, row) ? ((const string_view *)views->values)[row].length
                                              : 0;
}

static void put_views(char *ends, const vector *elements, size_t first, size_t count) {
    const string_view *views = (const string_view *)elements->values + first;
    char *bytes = ends + count * sizeof(uint32_t);
    uint32_t offset = 0;
    for (size_t i = 0; i < count; i++)
        offset = put_item(ends, bytes, i, offset, string_data(&views[i]),
                          element_length(elements, first + i));
}

volley_status list_make(const vector *elements, size_t first, size_t count, arena *owner,
                        string_view *out, volley_error *err) {
    *out = (string_view){0};
    if (!count) return VOLLEY_OK;
    TRY(list_check_count(count, err));
    nested_header header = {count, elements->storage, has_nulls(elements->validity, first, count)};
    bool is_view = storage_is_view(elements->storage);
    size_t width = is_view ? sizeof(uint32_t) : storage_width(elements->storage);
    size_t bitmap_bytes = header.has_nulls ? DIVIDE_UP(count, 8) : 0, item_bytes = count * width;
    for (size_t i = 0; is_view && i < count; i++) item_bytes += element_length(elements, first + i);
    char *bitmap;
    TRY(begin_value(header, bitmap_bytes + item_bytes, owner, out, &bitmap, err));

    char *items = bitmap + bitmap_bytes;
    if (is_view) {
        put_views(items, elements, first, count);
    } else {
        memcpy(items, (const char *)elements->values + first * width, item_bytes);
    }
    if (!header.has_nulls) return VOLLEY_OK;
    memset(bitmap, 0, bitmap_bytes);
    for (size_t i = 0; i < count; i++) {
        if (bitmap_get(elements->validity, first + i)) {
            ((uint8_t *)bitmap)[i / 8] |= 1 << i % 8;
        } else if (!is_view) {
            memset(items + i * width, 0, width);
        }
    }
    return VOLLEY_OK;
}

volley_status list_pack(string_view *out, const list_column *lists, size_t count, arena *owner,
                        volley_error *err) {
    const uint32_t *offsets = lists->offsets;
    vector elements;
    TRY(vector_normalize(&lists->elements, offsets[count], owner, &elements, err));
    for (size_t i = 0; i < count; i++)
        TRY(list_make(&elements, offsets[i], offsets[i + 1] - offsets[i], owner, &out[i], err));
    return VOLLEY_OK;
}

typedef struct field_bytes {
    uint8_t tag;
    size_t length;
    const void *bytes;
} field_bytes;

static ALWAYS_INLINE field_bytes field_bytes_of(storage_kind storage, const void *item,
                                                bool is_valid) {
    if (!is_valid) return (field_bytes){NESTED_NULL, 0, item};
    if (!storage_is_view(storage)) return (field_bytes){storage, storage_width(storage), item};
    return (field_bytes){storage, ((const string_view *)item)->length, string_data(item)};
}

static ALWAYS_INLINE field_bytes field_of_values(const void *fields, size_t index,
                                                 UNUSED size_t row) {
    const value *item = (const value *)fields + index;
    return field_bytes_of(type_storage(item->type), &item->as, !item->is_null);
}

static ALWAYS_INLINE field_bytes field_of_vectors(const void *fields, size_t index, size_t row) {
    const vector *column = (const vector *)fields + index;
    return field_bytes_of(column->storage,
                          (const char *)column->values + row * storage_width(column->storage),
                          validity_get(column->validity, row));
}

static ALWAYS_INLINE volley_status put_struct(field_bytes (*field_at)(const void *, size_t, size_t),
                                              const void *fields, size_t count, size_t row,
                                              arena *owner, string_view *out, volley_error *err) {
    size_t item_bytes = 0;
    for (size_t i = 0; i < count; i++) item_bytes += field_at(fields, i, row).length;
    char *tags;
    TRY(begin_value((nested_header){count, NESTED_MIXED},
                    count * (1 + sizeof(uint32_t)) + item_bytes, owner, out, &tags, err));
    char *ends = tags + count, *bytes = ends + count * sizeof(uint32_t);
    uint32_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        field_bytes item = field_at(fields, i, row);
        tags[i] = (char)item.tag;
        offset = put_item(ends, bytes, i, offset, item.bytes, item.length);
    }
    return VOLLEY_OK;
}

volley_status struct_make(const value *fields, size_t field_count, arena *owner, string_view *out,
                          volley_error *err) {
    return put_struct(field_of_values, fields, field_count, 0, owner, out, err);
}

volley_status struct_pack(string_view *out, const vector *fields, size_t field_count, size_t count,
                          arena *owner, volley_error *err) {
    vector *flat = ALLOC(owner, vector, field_count);
    for (size_t i = 0; i < field_count; i++)
        TRY(vector_normalize(&fields[i], count, owner, &flat[i], err));
    for (size_t row = 0; row < count; row++)
        TRY(put_struct(field_of_vectors, flat, field_count, row, owner, &out[row], err));
    return VOLLEY_OK;
}

volley_status list_builder_reserve(list_builder *self, size_t count, volley_error *err) {
    if (self->values && count <= self->capacity - self->count) return VOLLEY_OK;
    TRY(list_check_count((uint128)self->count + count, err));
    size_t capacity = MAX(self->count + count, MAX(64, 2 * self->capacity));
    char *values = ALLOC(self->scratch, char, capacity * self->width);
    uint64_t *validity = NEED(validity_new(self->scratch, capacity));
    if (self->values) {
        memcpy(values, self->values, self->count * self->width);
        memcpy(validity, self->validity, bitmap_words(self->count) * sizeof *validity);
    }
    self->values = values;
    self->validity = validity;
    self->capacity = capacity;
    return VOLLEY_OK;
}

volley_status list_builder_add_from(list_builder *self, const nested_items *list, size_t first,
                                    size_t count, volley_error *err) {
    TRY(list_builder_reserve(self, count, err));
    list_read(self->values + self->count * self->width, list, first, count);
    for (size_t i = 0; list->validity && i < count; i++) {
        if (nested_is_valid(list, first + i)) continue;
        bitmap_clear(self->validity, self->count + i);
        self->has_nulls = true;
    }
    self->count += count;
    return VOLLEY_OK;
}

void list_builder_clear(list_builder *self) {
    if (self->has_nulls) memset(self->validity, 0xff, bitmap_words(self->count) * sizeof(uint64_t));
    self->has_nulls = false;
    self->count = 0;
}

volley_status list_builder_finish(list_builder *self, arena *owner, string_view *out,
                                  volley_error *err) {
    vector elements = list_builder_elements(self);
    TRY(list_make(&elements, 0, self->count, owner, out, err));
    list_builder_clear(self);
    return VOLLEY_OK;
}
