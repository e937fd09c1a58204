/* Lists, structs and maps as text: [1, 2], {'a': 1}, (1, 2) for unnamed fields, and {key=value}. */
#include "vector/nested.h"
#include "vector/value_text.h"
#include "vector/value_text_scan.h"

/* Whether the text would read back as something else. */
static bool needs_quotes(const char *bytes, size_t length) {
    text_scanner text = {bytes, bytes + length};
    if (!length || scan_is_space(bytes[0]) || scan_is_space(bytes[length - 1])) return true;
    if (length == strlen("null") && scan_word(&text, "null")) return true;
    for (size_t i = 0; i < length; i++)
        if (bytes[i] && strchr("\"'(),:=[\\]{}", bytes[i])) return true;
    return false;
}

static void print_quoted(text_builder *text, const char *bytes, size_t length) {
    text_put(text, "'");
    size_t start = 0;
    for (size_t at = 0; at < length; at++) {
        if (bytes[at] != '\'' && bytes[at] != '\\') continue;
        text_append(text, bytes + start, at - start);
        text_put(text, "\\");
        start = at;
    }
    text_append(text, bytes + start, length - start);
    text_put(text, "'");
}

static void print_item(text_builder *text, const nested_items *items, size_t index, sql_type type) {
    value item = nested_value(items, index, type);
    if (item.is_null || type_is_nested(type) || type_is_numeric(type)) {
        value_print(text, &item);
        return;
    }
    char formatted[VALUE_TEXT_BYTES_MAX];
    text_builder blob = {.owner = text->owner};
    const char *bytes = formatted;
    size_t length;
    if (type.id == TYPE_VARCHAR) {
        bytes = string_data(&item.as.string);
        length = item.as.string.length;
    } else if (type.id == TYPE_BLOB) {
        value_print(&blob, &item);
        text->failed |= blob.failed;
        bytes = blob.data ?: "";
        length = blob.length;
    } else {
        length = value_format(formatted, type, &item.as);
    }
    (needs_quotes(bytes, length) ? print_quoted : text_append)(text, bytes, length);
}

static void print_struct(text_builder *text, const nested_items *fields, sql_type type) {
    bool is_tuple = type_is_tuple(type);
    text_put(text, is_tuple ? "(" : "{");
    for (uint32_t i = 0; i < type.member_count; i++) {
        if (i) text_put(text, ", ");
        if (!is_tuple) {
            print_quoted(text, type.members[i].name, strlen(type.members[i].name));
            text_put(text, ": ");
        }
        print_item(text, fields, i, type.members[i].type);
    }
    text_put(text, !is_tuple ? "}" : type.member_count == 1 ? ",)" : ")");
}

static void print_entry(text_builder *text, const nested_items *entries, size_t index,
                        sql_type map) {
    value entry = nested_value(entries, index, type_element(map));
    nested_items pair = nested_open(&entry.as.string);
    print_item(text, &pair, 0, map.members[0].type);
    text_put(text, "=");
    print_item(text, &pair, 1, map.members[1].type);
}

void nested_print(text_builder *text, const value *item) {
    nested_items items = nested_open(&item->as.string);
    if (item->type.id == TYPE_STRUCT) {
        print_struct(text, &items, item->type);
        return;
    }
    bool is_map = item->type.id == TYPE_MAP;
    text_put(text, is_map ? "{" : "[");
    for (size_t i = 0; i < items.count && !text->failed; i++) {
        if (i) text_put(text, ", ");
        if (is_map) {
            print_entry(text, &items, i, item->type);
        } else if (type_element(item->type).is_json) { /* Unquoted, the list reads as JSON. */
            value element = nested_value(&items, i, type_element(item->type));
            value_print(text, &element);
        } else {
            print_item(text, &items, i, type_element(item->type));
        }
    }
    text_put(text, is_map ? "}" : "]");
}
