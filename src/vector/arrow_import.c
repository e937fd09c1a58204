#include "vector/arrow_import.h"

#include "base/utf8.h"
#include "vector/nested_build.h"

#include <stdlib.h>

enum { NESTING_MAX = 100, VIEW_BYTES = 16, VIEW_INLINE_MAX = 12 };

/* A format whose values are integers. One that ends in a colon may have a time zone after it. */
static const struct integer_format {
    const char *format;
    type_id type;
    uint8_t width;
    int64_t factor; /* To the unit of the type. Negative to divide. */
} integer_formats[] = {
    {"c", TYPE_TINYINT, 1, 1},
    {"s", TYPE_SMALLINT, 2, 1},
    {"i", TYPE_INTEGER, 4, 1},
    {"l", TYPE_BIGINT, 8, 1},
    {"C", TYPE_UTINYINT, 1, 1},
    {"S", TYPE_USMALLINT, 2, 1},
    {"I", TYPE_UINTEGER, 4, 1},
    {"L", TYPE_UBIGINT, 8, 1},
    {"tdD", TYPE_DATE, 4, 1},
    {"tdm", TYPE_DATE, 8, -86400000},
    {"tts", TYPE_TIME, 4, 1000000},
    {"ttm", TYPE_TIME, 4, 1000},
    {"ttu", TYPE_TIME, 8, 1},
    {"ttn", TYPE_TIME_NS, 8, 1},
    {"tss:", TYPE_TIMESTAMP, 8, 1000000},
    {"tsm:", TYPE_TIMESTAMP, 8, 1000},
    {"tsu:", TYPE_TIMESTAMP, 8, 1},
    {"tsn:", TYPE_TIMESTAMP_NS, 8, 1},
    {"tDs", TYPE_INTERVAL, 8, 1000000},
    {"tDm", TYPE_INTERVAL, 8, 1000},
    {"tDu", TYPE_INTERVAL, 8, 1},
    {"tDn", TYPE_INTERVAL, 8, -1000},
};

typedef struct cell {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
    int64_t row;
} cell;

static const struct integer_format *find_integer_format(const char *format) {
    for (size_t i = 0; i < COUNT_OF(integer_formats); i++) {
        const char *known = integer_formats[i].format;
        size_t length = strlen(known);
        if (!strncmp(format, known, length) && (!format[length] || known[length - 1] == ':'))
            return &integer_formats[i];
    }
    return NULL;
}

static bool is_any_of(const char *format, const char *a, const char *b, const char *c) {
    return !strcmp(format, a) || !strcmp(format, b) || !strcmp(format, c);
}

/* d:precision,scale[,bits]. Returns the width in bytes, or 0 if Volley has no such type. */
static size_t parse_decimal(const char *format, sql_type *out) {
    char *next;
    long precision = strtol(format + strlen("d:"), &next, 10);
    long scale = *next == ',' ? strtol(next + 1, &next, 10) : -1;
    long bits = *next == ',' ? strtol(next + 1, &next, 10) : 128;
    if (precision < 1 || precision > DECIMAL_DIGITS_MAX || scale < 0 || scale > precision) return 0;
    *out = type_decimal((int)precision, (int)scale);
    return bits == 32 || bits == 64 || bits == 128 ? (size_t)bits / 8 : 0;
}

static bool find_flat_type(const char *format, sql_type *out) {
    const struct integer_format *integer = find_integer_format(format);
    if (integer) {
        *out = type_of(integer->type);
        if (format[strlen(integer->format)])
            out->id = out->id == TYPE_TIMESTAMP ? TYPE_TIMESTAMPTZ : TYPE_TIMESTAMPTZ_NS;
        return true;
    }
    if (!strncmp(format, "d:", 2)) return parse_decimal(format, out);
    static const struct {
        const char *format;
        type_id type;
    } others[] = {{"n", TYPE_NULL},     {"b", TYPE_BOOLEAN},   {"f", TYPE_FLOAT},
                  {"g", TYPE_DOUBLE},   {"u", TYPE_VARCHAR},   {"U", TYPE_VARCHAR},
                  {"vu", TYPE_VARCHAR}, {"z", TYPE_BLOB},      {"Z", TYPE_BLOB},
                  {"vz", TYPE_BLOB},    {"tin", TYPE_INTERVAL}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        *out = type_of(others[i].type);
        if (!strcmp(format, others[i].format)) return true;
    }
    return false;
}

static volley_status import_type(const struct ArrowSchema *schema, int depth, arena *owner,
                                 sql_type *out, volley_error *err) {
    const char *format = schema->format;
    if (depth == NESTING_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED,
                         "Arrow type is nested more than %d levels deep", NESTING_MAX);
    if (schema->dictionary) return import_type(schema->dictionary, depth + 1, owner, out, err);
    if (find_flat_type(format, out)) return VOLLEY_OK;
    if (!is_any_of(format, "+l", "+L", "+s") || schema->n_children < 1)
        return error_set(err, VOLLEY_UNSUPPORTED, "the Arrow format \"%s\" is not supported",
                         format);
    field *members = ALLOC(owner, field, (size_t)schema->n_children);
    for (int64_t i = 0; i < schema->n_children; i++) {
        members[i].name = NEED(arena_printf(owner, "%s", schema->children[i]->name ?: ""));
        TRY(import_type(schema->children[i], depth + 1, owner, &members[i].type, err));
    }
    if (format[1] != 's') return type_list(owner, members->type, out, err);
    return type_struct(members, (size_t)schema->n_children, out, err);
}

static const char *item_at(cell at, size_t width) {
    return (const char *)at.array->buffers[1] + (size_t)(at.array->offset + at.row) * width;
}

static bool bit_at(cell at, int buffer_index) {
    int64_t bit = at.array->offset + at.row;
    return ((const uint8_t *)at.array->buffers[buffer_index])[bit / 8] >> bit % 8 & 1;
}

static int128 integer_at(cell at, size_t width, bool is_signed) {
    assert(width > 0); /* The format was accepted. */
    uint128 bits = 0;
    memcpy(&bits, item_at(at, width), width);
    size_t unused = 8 * (sizeof bits - width);
    return is_signed ? (int128)(bits << unused) >> unused : (int128)bits;
}

static volley_status refuse_value(sql_type type, volley_error *err) {
    return error_set(err, VOLLEY_BAD_VALUE, "a %s cannot hold this Arrow value",
                     type_name(type).text);
}

static volley_status read_integer(cell at, const struct integer_format *how, value *out,
                                  volley_error *err) {
    sql_type type = out->type;
    int128 number =
        integer_at(at, how->width, how->type < TYPE_UTINYINT || how->type > TYPE_UBIGINT);
    if (how->factor < 0 && number % how->factor) return refuse_value(type, err);
    number = how->factor < 0 ? number / -how->factor : number * how->factor;
    int128 max = type.id == TYPE_DATE ? INT32_MAX : INT64_MAX, min = -max;
    if (type_is_time_of_day(type.id)) {
        min = 0;
        max = MICROS_PER_DAY * (type_counts_nanos(type.id) ? 1000 : 1);
    }
    if (!type_is_integer(type) && (number < min || number > max)) return refuse_value(type, err);
    if (type.id == TYPE_INTERVAL)
        out->as.span = (interval){.micros = (int64_t)number};
    else
        *out = value_from_integer(type, number);
    return VOLLEY_OK;
}

static volley_status read_decimal(cell at, value *out, volley_error *err) {
    sql_type type;
    int128 number = integer_at(at, parse_decimal(at.schema->format, &type), true), min, max;
    type_range(out->type, &min, &max);
    if (number < min || number > max) return refuse_value(out->type, err);
    *out = value_from_integer(out->type, number);
    return VOLLEY_OK;
}

static volley_status read_interval(cell at, value *out, volley_error *err) {
    out->as.span = LOAD(interval, item_at(at, sizeof(interval)));
    if (out->as.span.micros % 1000) return refuse_value(out->type, err);
    out->as.span.micros /= 1000;
    return VOLLEY_OK;
}

/* Where a row of a string or a list begins and ends. */
static void read_offsets(cell at, bool is_large, int64_t *first, int64_t *end) {
    *first = (int64_t)integer_at(at, is_large ? 8 : 4, true);
    at.row++;
    *end = (int64_t)integer_at(at, is_large ? 8 : 4, true);
}

static volley_status read_string(cell at, arena *owner, value *out, volley_error *err) {
    const char *format = at.schema->format, *bytes;
    int64_t first = 0, end;
    if (*format == 'v') {
        const char *view = item_at(at, VIEW_BYTES);
        end = LOAD(int32_t, view);
        bytes = end <= VIEW_INLINE_MAX
                    ? view + 4
                    : (const char *)at.array->buffers[2 + LOAD(int32_t, view + 8)] +
                          LOAD(int32_t, view + 12);
    } else {
        read_offsets(at, *format == 'U' || *format == 'Z', &first, &end);
        bytes = first < end ? (const char *)at.array->buffers[2] + first : "";
    }
    if ((uint64_t)end - (uint64_t)first > STRING_LENGTH_MAX) return refuse_value(out->type, err);
    size_t length = (size_t)(end - first);
    bytes = NEED(arena_copy(owner, bytes, length));
    if (out->type.id == TYPE_VARCHAR && !utf8_is_valid(bytes, length))
        return error_set(err, VOLLEY_BAD_VALUE, "text is not valid UTF-8");
    out->as.string = string_make(bytes, length);
    return VOLLEY_OK;
}

static volley_status read_value(cell at, sql_type type, arena *owner, value *out,
                                volley_error *err);

static volley_status read_list(cell at, arena *owner, value *out, volley_error *err) {
    list_builder items = list_builder_init(type_element(out->type), owner);
    cell next = {at.schema->children[0], at.array->children[0]};
    int64_t end;
    for (read_offsets(at, at.schema->format[1] == 'L', &next.row, &end); next.row < end;
         next.row++) {
        value item;
        TRY(read_value(next, items.element, owner, &item, err));
        TRY(list_builder_add(&items, item.is_null ? NULL : &item.as, err));
    }
    return list_builder_finish(&items, owner, &out->as.string, err);
}

static volley_status read_struct(cell at, arena *owner, value *out, volley_error *err) {
    uint32_t count = out->type.member_count;
    value *fields = ALLOC(owner, value, count);
    for (uint32_t i = 0; i < count; i++) {
        cell member = {at.schema->children[i], at.array->children[i], at.array->offset + at.row};
        TRY(read_value(member, out->type.members[i].type, owner, &fields[i], err));
    }
    return struct_make(fields, count, owner, &out->as.string, err);
}

static volley_status read_value(cell at, sql_type type, arena *owner, value *out,
                                volley_error *err) {
    *out = value_null(type);
    if (at.row < 0 || at.row >= at.array->length || at.array->n_children != at.schema->n_children ||
        !at.array->dictionary != !at.schema->dictionary)
        return error_set(err, VOLLEY_INVALID,
                         "an Arrow array lacks a row, or differs from its schema");
    if (type.id == TYPE_NULL || (at.array->buffers[0] && !bit_at(at, 0))) return VOLLEY_OK;
    const struct integer_format *integer = find_integer_format(at.schema->format);
    if (at.schema->dictionary) {
        int64_t code = integer ? (int64_t)integer_at(at, integer->width, false) : -1;
        return read_value((cell){at.schema->dictionary, at.array->dictionary, code}, type, owner,
                          out, err);
    }
    out->is_null = false;
    if (integer) return read_integer(at, integer, out, err);
    switch (type.id) {
    case TYPE_BOOLEAN: out->as.boolean = bit_at(at, 1); return VOLLEY_OK;
    case TYPE_FLOAT: out->as.f32 = LOAD(float, item_at(at, sizeof(float))); return VOLLEY_OK;
    case TYPE_DOUBLE: out->as.f64 = LOAD(double, item_at(at, sizeof(double))); return VOLLEY_OK;
    case TYPE_DECIMAL: return read_decimal(at, out, err);
    case TYPE_INTERVAL: return read_interval(at, out, err);
    case TYPE_LIST: return read_list(at, owner, out, err);
    case TYPE_STRUCT: return read_struct(at, owner, out, err);
    default: return read_string(at, owner, out, err);
    }
}

volley_status arrow_import_value(const struct ArrowSchema *schema, const struct ArrowArray *array,
                                 int64_t row, arena *owner, value *out, volley_error *err) {
    sql_type type;
    TRY(import_type(schema, 0, owner, &type, err));
    return read_value((cell){schema, array, row}, type, owner, out, err);
}
