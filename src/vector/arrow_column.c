#include "vector/arrow_column.h"

#include "vector/nested.h"
#include "vector/time_zone.h"
#include "vector/value_text.h"
#include "vector/zoned_time.h"
#include <stdio.h>

static const arrow_type arrow_types[TYPE_COUNT] = {
    [TYPE_NULL] = {ARROW_NULL, "n"},
    [TYPE_BOOLEAN] = {ARROW_BOOL, "b"},
    [TYPE_TINYINT] = {ARROW_INT, "c", 1, .is_signed = true},
    [TYPE_SMALLINT] = {ARROW_INT, "s", 2, .is_signed = true},
    [TYPE_INTEGER] = {ARROW_INT, "i", 4, .is_signed = true},
    [TYPE_BIGINT] = {ARROW_INT, "l", 8, .is_signed = true},
    [TYPE_HUGEINT] = {ARROW_DECIMAL, "d:38,0", 16, .precision = DECIMAL_DIGITS_MAX},
    [TYPE_UTINYINT] = {ARROW_INT, "C", 1},
    [TYPE_USMALLINT] = {ARROW_INT, "S", 2},
    [TYPE_UINTEGER] = {ARROW_INT, "I", 4},
    [TYPE_UBIGINT] = {ARROW_INT, "L", 8},
    [TYPE_DECIMAL] = {ARROW_DECIMAL, "", 16},
    [TYPE_FLOAT] = {ARROW_FLOAT, "f", 4},
    [TYPE_DOUBLE] = {ARROW_FLOAT, "g", 8},
    [TYPE_DATE] = {ARROW_DATE, "tdD", 4},
    [TYPE_TIME] = {ARROW_TIME, "ttu", 8},
    [TYPE_TIME_NS] = {ARROW_TIME, "ttn", 8},
    [TYPE_TIMETZ] = {ARROW_TIME, "ttu", 8},
    [TYPE_TIMESTAMP_S] = {ARROW_TIMESTAMP, "tss:", 8},
    [TYPE_TIMESTAMP_MS] = {ARROW_TIMESTAMP, "tsm:", 8},
    [TYPE_TIMESTAMP] = {ARROW_TIMESTAMP, "tsu:", 8},
    [TYPE_TIMESTAMP_NS] = {ARROW_TIMESTAMP, "tsn:", 8},
    [TYPE_TIMESTAMPTZ] = {ARROW_TIMESTAMP, "tsu:", 8},
    [TYPE_TIMESTAMPTZ_NS] = {ARROW_TIMESTAMP, "tsn:", 8},
    [TYPE_INTERVAL] = {ARROW_INTERVAL, "tin", 16},
    [TYPE_VARCHAR] = {ARROW_UTF8, "u"},
    [TYPE_BLOB] = {ARROW_BINARY, "z"},
    [TYPE_UUID] = {ARROW_UTF8, "u"},
    [TYPE_LIST] = {ARROW_LIST, "+l"},
    [TYPE_STRUCT] = {ARROW_STRUCT, "+s"},
    [TYPE_MAP] = {ARROW_MAP, "+m"},
};

arrow_type arrow_type_of(sql_type type) {
    arrow_type result = arrow_types[type.id];
    if (type.id == TYPE_DECIMAL) {
        result.precision = type.precision;
        result.scale = type.scale;
        snprintf(result.format, sizeof result.format, "d:%d,%d", type.precision, type.scale);
    }
    if (type_is_zoned(type.id))
        snprintf(result.format, sizeof result.format, "%s%s", arrow_types[type.id].format,
                 time_zone_in_use->arrow_name);
    return result;
}

volley_status arrow_field_of(const field *column, arena *owner, arrow_field *out,
                             volley_error *err) {
    sql_type type = column->type;
    uint32_t count = type.id == TYPE_MAP ? 1 : type.member_count;
    arrow_field *children = ALLOC(owner, arrow_field, count);
    const char *name = NEED(arena_copy_text(owner, column->name, strlen(column->name)));
    *out = (arrow_field){name, type, true, count, children};
    for (uint32_t i = 0; i < count; i++) {
        field member = type.members[i];
        if (type.id == TYPE_LIST) member.name = "l";
        if (type.id == TYPE_MAP) member = (field){"entries", type_element(type)};
        if (type_is_tuple(type)) member.name = NEED(arena_printf(owner, "element%u", i + 1));
        TRY(arrow_field_of(&member, owner, &children[i], err));
    }
    if (type.id != TYPE_MAP) return VOLLEY_OK;
    arrow_field *key = children->children;
    children->is_nullable = key->is_nullable = false;
    /* Arrow's null type is always nullable. A map with such keys is empty. */
    if (key->type.id == TYPE_NULL) key->type = type_of(TYPE_INTEGER);
    return VOLLEY_OK;
}

static void add_buffer(arrow_column *out, const void *data, size_t bytes) {
    out->buffers[out->buffer_count] = data;
    out->buffer_bytes[out->buffer_count++] = bytes;
}

static volley_status convert_validity(const vector *column, size_t count, arena *owner,
                                      arrow_column *out, volley_error *err) {
    uint64_t *bits = NULL;
    if (column->validity) {
        size_t word_count = bitmap_words(count);
        bits = NEED(arena_copy(owner, column->validity, word_count * sizeof *bits));
        if (count % 64) bits[word_count - 1] &= ~(UINT64_MAX << count % 64);
        out->null_count = count;
        for (size_t i = 0; i < word_count; i++)
            out->null_count -= (size_t)__builtin_popcountll(bits[i]);
    }
    add_buffer(out, out->null_count ? bits : NULL, out->null_count ? DIVIDE_UP(count, 8) : 0);
    return VOLLEY_OK;
}

static volley_status convert_booleans(const vector *column, size_t count, arena *owner,
                                      arrow_column *out, volley_error *err) {
    const uint8_t *truths = column->values;
    uint64_t *bits = NEW_ARRAY(owner, uint64_t, bitmap_words(count));
    for (size_t row = 0; row < count; row++)
        bits[row / 64] |= (uint64_t)(truths[row] & validity_get(column->validity, row)) << row % 64;
    add_buffer(out, bits, DIVIDE_UP(count, 8));
    return VOLLEY_OK;
}

static volley_status convert_strings(const vector *column, size_t count, arena *owner,
                                     arrow_column *out, volley_error *err) {
    const string_view *strings = column->values;
    int32_t *offsets = ALLOC(owner, int32_t, count + 1);
    size_t total = 0;
    offsets[0] = 0;
    for (size_t row = 0; row < count; row++) {
        total += validity_get(column->validity, row) ? strings[row].length : 0;
        offsets[row + 1] = (int32_t)total;
    }
    if (total > INT32_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED, "one batch has more than 2 GiB of strings");
    char *bytes = ALLOC(owner, char, total);
    for (size_t row = 0; row < count; row++) {
        size_t length = (size_t)(offsets[row + 1] - offsets[row]);
        memcpy(bytes + offsets[row], string_data(&strings[row]), length);
    }
    add_buffer(out, offsets, (count + 1) * sizeof *offsets);
    add_buffer(out, bytes, total);
    return VOLLEY_OK;
}

static volley_status convert_uuids(const vector *column, size_t count, arena *owner,
                                   arrow_column *out, volley_error *err) {
    enum { UUID_TEXT_BYTES = 36 };
    int32_t *offsets = ALLOC(owner, int32_t, count + 1);
    char *bytes = ALLOC(owner, char, count *UUID_TEXT_BYTES + VALUE_TEXT_BYTES_MAX);
    size_t total = 0;
    offsets[0] = 0;
    for (size_t row = 0; row < count; row++) {
        value item = vector_get(column, row);
        if (!item.is_null) total += value_format(bytes + total, item.type, &item.as);
        offsets[row + 1] = (int32_t)total;
    }
    add_buffer(out, offsets, (count + 1) * sizeof *offsets);
    add_buffer(out, bytes, total);
    return VOLLEY_OK;
}

static void resize_values(void *out, size_t out_width, const void *in, size_t in_width,
                          size_t count) {
#define RESIZE(to, from)                                                                           \
    if (out_width == sizeof(to) && in_width == sizeof(from))                                       \
        for (size_t i = 0; i < count; i++) ((to *)out)[i] = (to)((const from *)in)[i];
    if (out_width == in_width) memcpy(out, in, count * out_width);
    RESIZE(uint8_t, int32_t)
    RESIZE(uint16_t, int32_t)
    RESIZE(uint32_t, int64_t)
    RESIZE(uint64_t, int128)
    RESIZE(int128, int64_t)
#undef RESIZE
}

static volley_status does_not_fit(const vector *column, size_t row, const char *target,
                                  volley_error *err) {
    char text[VALUE_TEXT_BYTES_MAX];
    value item = vector_get(column, row);
    int length = (int)value_format(text, item.type, &item.as);
    error_format(err, VOLLEY_BAD_VALUE, "%s %.*s does not fit Arrow's %s",
                 type_name(item.type).text, length, text, target);
    return error_hint(err, "Cast the column to VARCHAR.");
}

static volley_status check_hugeints(const vector *column, const int128 *numbers, size_t count,
                                    volley_error *err) {
    int128 bound = decimal_power_of_ten(DECIMAL_DIGITS_MAX);
    for (size_t row = 0; row < count; row++) {
        if (numbers[row] >= bound || numbers[row] <= -bound)
            return does_not_fit(column, row, "decimal of 38 digits", err);
    }
    return VOLLEY_OK;
}

/* Arrow's interval has the same layout, but counts nanoseconds. */
static volley_status scale_intervals(const vector *column, interval *spans, size_t count,
                                     volley_error *err) {
    for (size_t row = 0; row < count; row++) {
        if (__builtin_mul_overflow(spans[row].micros, 1000, &spans[row].micros))
            return does_not_fit(column, row, "interval in nanoseconds", err);
    }
    return VOLLEY_OK;
}

/* The infinities keep their values, as they do in DuckDB. */
static void count_in_ticks(int64_t *micros, size_t count, int64_t tick_micros) {
    for (size_t row = 0; row < count; row++)
        if (timestamp_is_finite(micros[row])) micros[row] /= tick_micros;
}

/* Arrow's times have no offset. */
static void drop_offsets(int64_t *times, size_t count) {
    for (size_t row = 0; row < count; row++) times[row] = zoned_time_unpack(times[row]).micros;
}

static volley_status convert_fixed(const vector *column, size_t count, arena *owner,
                                   arrow_column *out, volley_error *err) {
    size_t width = arrow_types[column->type.id].byte_width;
    void *values = ALLOC(owner, char, count *width);
    resize_values(values, width, column->values, storage_width(column->storage), count);
    if (column->type.id == TYPE_TIMETZ) drop_offsets(values, count);
    for (size_t row = 0; out->null_count && row < count; row++)
        if (!bitmap_get(column->validity, row)) memset((char *)values + row * width, 0, width);
    add_buffer(out, values, count * width);
    int64_t tick_micros = type_tick_micros(column->type.id);
    if (tick_micros > 1) count_in_ticks(values, count, tick_micros);
    if (column->type.id == TYPE_HUGEINT) return check_hugeints(column, values, count, err);
    if (column->type.id == TYPE_INTERVAL) return scale_intervals(column, values, count, err);
    return VOLLEY_OK;
}

static volley_status convert_column(const vector *column, size_t count, arena *owner,
                                    arrow_column *out, volley_error *err);

static volley_status convert_lists(const vector *column, size_t count, arena *owner,
                                   arrow_column *out, volley_error *err) {
    SCOPED(arena) scratch = arena_init(owner->budget);
    list_column lists;
    TRY(list_unpack(column, count, &scratch, &lists, err));
    size_t offset_bytes = (count + 1) * sizeof *lists.offsets;
    add_buffer(out, NEED(arena_copy(owner, lists.offsets, offset_bytes)), offset_bytes);
    out->child_count = 1;
    out->children = ALLOC(owner, arrow_column, 1);
    if (column->type.id == TYPE_MAP && column->type.members[0].type.id == TYPE_NULL) {
        TRY(type_map(&scratch, type_of(TYPE_INTEGER), column->type.members[1].type,
                     &lists.elements.type, err));
        lists.elements.type = type_element(lists.elements.type);
    }
    return convert_column(&lists.elements, lists.offsets[count], owner, out->children, err);
}

static volley_status convert_structs(const vector *column, size_t count, arena *owner,
                                     arrow_column *out, volley_error *err) {
    SCOPED(arena) scratch = arena_init(owner->budget);
    out->child_count = column->type.member_count;
    out->children = ALLOC(owner, arrow_column, out->child_count);
    for (uint32_t i = 0; i < out->child_count; i++) {
        vector member;
        TRY(struct_unpack(column, i, count, &scratch, &member, err));
        TRY(convert_column(&member, count, owner, &out->children[i], err));
        arena_reset(&scratch);
    }
    return VOLLEY_OK;
}

static volley_status convert_values(const vector *column, size_t count, arena *owner,
                                    arrow_column *out, volley_error *err) {
    switch (column->type.id) {
    case TYPE_BOOLEAN: return convert_booleans(column, count, owner, out, err);
    case TYPE_VARCHAR:
    case TYPE_BLOB: return convert_strings(column, count, owner, out, err);
    case TYPE_UUID: return convert_uuids(column, count, owner, out, err);
    case TYPE_LIST:
    case TYPE_MAP: return convert_lists(column, count, owner, out, err);
    case TYPE_STRUCT: return convert_structs(column, count, owner, out, err);
    default: return convert_fixed(column, count, owner, out, err);
    }
}

static volley_status convert_column(const vector *column, size_t count, arena *owner,
                                    arrow_column *out, volley_error *err) {
    *out = (arrow_column){.length = count, .null_count = column->type.id == TYPE_NULL ? count : 0};
    if (column->type.id == TYPE_NULL) return VOLLEY_OK;
    TRY(convert_validity(column, count, owner, out, err));
    return convert_values(column, count, owner, out, err);
}

volley_status arrow_column_convert(const vector *column, size_t count, const char *name,
                                   arena *owner, arrow_column *out, volley_error *err) {
    assert(column->shape == VECTOR_FLAT);
    if (convert_column(column, count, owner, out, err))
        return error_prefix(err, "column \"%s\": ", name);
    return VOLLEY_OK;
}
