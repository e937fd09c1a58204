#include "vector/type.h"

#include "base/name.h"
#include <stdio.h>

static const struct {
    const char *name;
    storage_kind storage;
    int128 min, max;
} types[TYPE_COUNT] = {
    [TYPE_NULL] = {"NULL", STORAGE_I32},
    [TYPE_BOOLEAN] = {"BOOLEAN", STORAGE_BOOL},
    [TYPE_TINYINT] = {"TINYINT", STORAGE_I32, INT8_MIN, INT8_MAX},
    [TYPE_SMALLINT] = {"SMALLINT", STORAGE_I32, INT16_MIN, INT16_MAX},
    [TYPE_INTEGER] = {"INTEGER", STORAGE_I32, INT32_MIN, INT32_MAX},
    [TYPE_BIGINT] = {"BIGINT", STORAGE_I64, INT64_MIN, INT64_MAX},
    [TYPE_HUGEINT] = {"HUGEINT", STORAGE_I128, INT128_MIN, INT128_MAX},
    [TYPE_UTINYINT] = {"UTINYINT", STORAGE_I32, 0, UINT8_MAX},
    [TYPE_USMALLINT] = {"USMALLINT", STORAGE_I32, 0, UINT16_MAX},
    [TYPE_UINTEGER] = {"UINTEGER", STORAGE_I64, 0, UINT32_MAX},
    [TYPE_UBIGINT] = {"UBIGINT", STORAGE_I128, 0, UINT64_MAX},
    [TYPE_DECIMAL] = {"DECIMAL", STORAGE_I128},
    [TYPE_FLOAT] = {"FLOAT", STORAGE_F32},
    [TYPE_DOUBLE] = {"DOUBLE", STORAGE_F64},
    [TYPE_DATE] = {"DATE", STORAGE_I32},
    [TYPE_TIME] = {"TIME", STORAGE_I64},
    [TYPE_TIME_NS] = {"TIME_NS", STORAGE_I64},
    [TYPE_TIMESTAMP] = {"TIMESTAMP", STORAGE_I64},
    [TYPE_TIMESTAMP_NS] = {"TIMESTAMP_NS", STORAGE_I64},
    [TYPE_TIMESTAMPTZ] = {"TIMESTAMPTZ", STORAGE_I64},
    [TYPE_TIMESTAMPTZ_NS] = {"TIMESTAMPTZ_NS", STORAGE_I64},
    [TYPE_INTERVAL] = {"INTERVAL", STORAGE_INTERVAL},
    [TYPE_VARCHAR] = {"VARCHAR", STORAGE_STRING},
    [TYPE_BLOB] = {"BLOB", STORAGE_STRING},
    [TYPE_UUID] = {"UUID", STORAGE_I128},
    [TYPE_LIST] = {"LIST", STORAGE_NESTED},
    [TYPE_STRUCT] = {"STRUCT", STORAGE_NESTED},
    [TYPE_MAP] = {"MAP", STORAGE_NESTED},
};

bool type_equal(sql_type a, sql_type b) {
    if (a.id != b.id || a.precision != b.precision || a.scale != b.scale) return false;
    if (a.member_count != b.member_count) return false;
    for (uint32_t i = 0; i < a.member_count; i++) {
        if (a.id == TYPE_STRUCT && !name_equal(a.members[i].name, b.members[i].name)) return false;
        if (!type_equal(a.members[i].type, b.members[i].type)) return false;
    }
    return true;
}

storage_kind type_storage(sql_type type) {
    if (type.id == TYPE_DECIMAL && type.precision <= DECIMAL_DIGITS_I64) return STORAGE_I64;
    return types[type.id].storage;
}

int128 decimal_power_of_ten(int exponent) {
#define FIVE_POWERS(first) (first), (first)*10, (first)*100, (first)*1000, (first)*10000
    static const uint64_t powers[] = {FIVE_POWERS(1ULL), FIVE_POWERS(100000ULL),
                                      FIVE_POWERS(10000000000ULL),
                                      FIVE_POWERS(1000000000000000ULL)};
#undef FIVE_POWERS
    assert(exponent >= 0 && exponent <= DECIMAL_DIGITS_MAX);
    return (int128)powers[exponent / 2] * powers[exponent - exponent / 2];
}

void type_range(sql_type type, int128 *min, int128 *max) {
    assert(type_is_integer(type) || type.id == TYPE_DECIMAL);
    bool is_decimal = type.id == TYPE_DECIMAL;
    *max = is_decimal ? decimal_power_of_ten(type.precision) - 1 : types[type.id].max;
    *min = is_decimal ? -*max : types[type.id].min;
}

type_label type_name(sql_type type) {
    type_label label;
    if (type.id == TYPE_DECIMAL) {
        snprintf(label.text, sizeof label.text, "DECIMAL(%d,%d)", type.precision, type.scale);
    } else {
        snprintf(label.text, sizeof label.text, "%s", types[type.id].name);
    }
    return label;
}

void type_print(text_builder *text, sql_type type) {
    if (type.id == TYPE_LIST) {
        type_print(text, type.members[0].type);
        text_put(text, "[]");
        return;
    }
    text_put(text, type_name(type).text);
    for (uint32_t i = 0; i < type.member_count; i++) {
        text_put(text, i ? ", " : "(");
        if (type.id == TYPE_STRUCT) text_printf(text, "%s ", type.members[i].name);
        type_print(text, type.members[i].type);
    }
    if (type.member_count) text_put(text, ")");
}
