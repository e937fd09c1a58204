#include "exec/aggregate/group_table.h"
#include "vector/hash.h"

static size_t key_width(const group_layout *layout, uint32_t key) {
    return storage_width(layout->key_storages[key]);
}

volley_status group_layout_init(group_layout *layout, arena *owner, expr_list keys,
                                size_t state_bytes, volley_error *err) {
    *layout = (group_layout){.keys = keys,
                             .key_storages = ALLOC(owner, storage_kind, keys.count),
                             .key_offsets = ALLOC(owner, size_t, keys.count)};
    for (uint32_t key = 0; key < keys.count; key++)
        layout->key_storages[key] = type_storage(keys.items[key]->type);
    size_t offset = sizeof(uint64_t);
    for (size_t width = 16; width > 0; width /= 2) { /* The widest first, so each is aligned. */
        for (uint32_t key = 0; key < keys.count; key++) {
            if (key_width(layout, key) != width) continue;
            layout->key_offsets[key] = offset;
            offset += width;
        }
    }
    layout->nulls_offset = offset;
    layout->key_bytes = ROUND_UP(offset + keys.count, sizeof(uint64_t));
    layout->row_bytes = layout->key_bytes + state_bytes;
    return VOLLEY_OK;
}

static void copy_strided(char *to, size_t to_stride, const char *from, size_t from_stride,
                         size_t width, size_t count) {
    FOR_WIDTH(width, for (size_t i = 0; i < count; i++)
                         memcpy(to + i * to_stride, from + i * from_stride, WIDTH));
}

volley_status group_layout_pack(const group_layout *layout, const vector *keys, size_t count,
                                arena *scratch, const char **out, volley_error *err) {
    size_t stride = layout->key_bytes;
    char *rows = NEW_ARRAY(scratch, char, count *stride);
    *out = rows;
    if (!layout->keys.count) return VOLLEY_OK;
    vector *hashed = ALLOC(scratch, vector, layout->keys.count);
    for (uint32_t key = 0; key < layout->keys.count; key++) {
        vector flat;
        TRY(vector_normalize(&keys[key], count, scratch, &flat, err));
        hashed[key] = storage_is_view(flat.storage) ? keys[key] : flat;
        size_t width = key_width(layout, key);
        char *first = rows + layout->key_offsets[key];
        copy_strided(first, stride, flat.values, width, width, count);
        for (size_t i = 0; flat.validity && i < count; i++) {
            if (bitmap_get(flat.validity, i)) continue;
            memset(first + i * stride, 0, width);
            rows[i * stride + layout->nulls_offset + key] = 1;
        }
    }
    uint64_t *hashes = ALLOC(scratch, uint64_t, count);
    TRY(hash_columns(hashes, hashed, layout->keys.count, count, scratch, err));
    copy_strided(rows, stride, (const char *)hashes, sizeof *hashes, sizeof *hashes, count);
    return VOLLEY_OK;
}

volley_status group_layout_unpack(const group_layout *layout, const char *rows, size_t count,
                                  arena *scratch, vector *keys, volley_error *err) {
    for (uint32_t key = 0; key < layout->keys.count; key++) {
        size_t width = key_width(layout, key);
        char *values = ALLOC(scratch, char, count *width);
        copy_strided(values, width, rows + layout->key_offsets[key], layout->row_bytes, width,
                     count);
        uint64_t *validity = NULL;
        for (size_t i = 0; i < count; i++) {
            if (!rows[i * layout->row_bytes + layout->nulls_offset + key]) continue;
            if (!validity) validity = NEED(validity_new(scratch, count));
            bitmap_clear(validity, i);
        }
        keys[key] = vector_flat(layout->keys.items[key]->type, values, validity);
    }
    return VOLLEY_OK;
}
