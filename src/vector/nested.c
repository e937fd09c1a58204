#include "vector/nested.h"

int nested_compare(const string_view *a, const string_view *b) {
    if (string_equal(a, b)) return 0; /* The usual outcome for keys whose hashes are equal. */
    nested_items left = nested_open(a), right = nested_open(b);
    for (size_t i = 0; i < MIN(left.count, right.count); i++) {
        value_payload x, y;
        bool has_x = nested_get(&left, i, &x), has_y = nested_get(&right, i, &y);
        int order =
            has_x && has_y ? storage_compare(nested_storage(&left, i), &x, &y) : has_y - has_x;
        if (order) return order;
    }
    return COMPARE(left.count, right.count);
}

bool nested_equal(const string_view *a, const string_view *b) {
    /* Equal values can differ in their bytes, by zeros, NaNs and intervals, but not in length. */
    return a->words[0] == b->words[0] && nested_compare(a, b) == 0;
}

void list_read(void *values, const nested_items *list, size_t first, size_t count) {
    if (list->ends) {
        for (size_t i = 0; i < count; i++)
            ((string_view *)values)[i] = nested_view(list, first + i);
    } else {
        memcpy(values, list->bytes + nested_offset(list, first),
               count * storage_width(list->storage));
    }
}

volley_status list_unpack(const vector *lists, size_t count, arena *scratch, list_column *out,
                          volley_error *err) {
    uint32_t *offsets = ALLOC(scratch, uint32_t, count + 1);
    size_t total = offsets[0] = 0;
    for (size_t row = 0; row < count; row++) {
        total += nested_count(nested_at(lists, row));
        offsets[row + 1] = (uint32_t)total;
    }
    if (total > INT32_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED, "one batch has more than %d list elements",
                         INT32_MAX);
    sql_type type = type_element(lists->type);
    size_t width = storage_width(type_storage(type));
    char *values = ALLOC(scratch, char, total *width);
    uint64_t *validity = NULL;
    for (size_t row = 0; row < count; row++) {
        nested_items list = nested_open(nested_at(lists, row));
        list_read(values + offsets[row] * width, &list, 0, list.count);
        if (!list.validity) continue;
        if (!validity) validity = NEED(validity_new(scratch, total));
        for (size_t i = 0; i < list.count; i++)
            if (!nested_is_valid(&list, i)) bitmap_clear(validity, offsets[row] + i);
    }
    *out = (list_column){vector_flat(type, values, validity), offsets};
    return VOLLEY_OK;
}

volley_status struct_unpack(const vector *structs, uint32_t index, size_t count, arena *scratch,
                            vector *out, volley_error *err) {
    sql_type type = structs->type.members[index].type;
    size_t width = storage_width(type_storage(type));
    char *values = NEW_ARRAY(scratch, char, count *width);
    uint64_t *validity = NULL;
    for (size_t row = 0; row < count; row++) {
        nested_items fields = nested_open(nested_at(structs, row));
        if (nested_get(&fields, index, values + row * width)) continue;
        if (!validity) validity = NEED(validity_new(scratch, count));
        bitmap_clear(validity, row);
    }
    *out = vector_flat(type, values, validity);
    return VOLLEY_OK;
}
