/* Functions that make JSON. */
#include "expr/functions/json_kernel.h"

static volley_status bind_json(func_binding *call, UNUSED volley_error *err) {
    call->type = type_json();
    return VOLLEY_OK;
}

static volley_status write_arg(text_builder *out, const func_row *row, size_t n,
                               volley_error *err) {
    value item = vector_get(&row->call->args[n], row->at);
    return json_write_value(out, &item, row->call->prepared, err);
}

ROW_KERNEL(to_json, string_view) {
    text_builder text = {.owner = row->call->scratch};
    TRY(write_arg(&text, row, 0, err));
    return text_return_built(out, &text, err);
}

ROW_KERNEL(make_array, string_view) {
    text_builder text = {.owner = row->call->scratch};
    text_put(&text, "[");
    for (size_t n = 0; n < row->call->arg_count; n++) {
        if (n) text_put(&text, ",");
        TRY(write_arg(&text, row, n, err));
    }
    text_put(&text, "]");
    return text_return_built(out, &text, err);
}

static volley_status bind_object(func_binding *call, volley_error *err) {
    if (call->count % 2)
        return error_set(err, VOLLEY_INVALID, "json_object() takes a value after each key");
    for (size_t n = 0; n < call->count; n += 2) {
        if (call->args[n]->type.id == TYPE_VARCHAR) continue;
        error_format(err, VOLLEY_INVALID, "the keys of json_object() are text, not %s",
                     type_name(call->args[n]->type).text);
        return error_hint(err, "Cast argument %zu to VARCHAR.", n + 1);
    }
    return bind_json(call, err);
}

ROW_KERNEL(make_object, string_view) {
    text_builder text = {.owner = row->call->scratch};
    text_put(&text, "{");
    for (size_t n = 0; n < row->call->arg_count; n += 2) {
        value key = vector_get(&row->call->args[n], row->at);
        if (key.is_null) return REFUSE_ROW("a NULL key");
        if (n) text_put(&text, ",");
        json_write_string(&text, string_data(&key.as.string), key.as.string.length);
        text_put(&text, ":");
        TRY(write_arg(&text, row, n + 1, err));
    }
    text_put(&text, "}");
    return text_return_built(out, &text, err);
}

ROW_KERNEL(indent, string_view) {
    const json_node *root;
    TRY(json_parse_view(row->call->prepared, TEXT_ARG(0), &root, err));
    text_builder text = {.owner = row->call->scratch};
    json_write_indented(&text, root);
    return text_return_built(out, &text, err);
}

#define MAKES_JSON(function_name, hook, ...)                                                       \
    .name = (function_name), MAKES_TEXT(__VA_ARGS__), .bind = (hook), .prepare = json_prepare_parser
#define ANY_COUNT (FUNC_VARIADIC | FUNC_TAKES_CONSTANTS | FUNC_CAN_FAIL)

const func_def json_build_functions[] = {
    {MAKES_JSON("to_json", bind_json, to_json, ROW_PARTIAL, PARAM_ANY),
     .aliases = {"json_quote", "row_to_json", "array_to_json"},
     .doc = "Any value as JSON. Text becomes a string, where a cast would read it as JSON.",
     .example = {"to_json('say \"hi\"')", "\"say \\\"hi\\\"\""}},
    {MAKES_JSON("json_array", bind_json, make_array, ANY_COUNT, PARAM_ANY),
     .doc = "An array of the arguments, NULLs included.",
     .example = {"json_array(1, NULL, 'a')", "[1,null,\"a\"]"}},
    {MAKES_JSON("json_array", bind_json, make_array, 0, 0)},
    {MAKES_JSON("json_object", bind_object, make_object, ANY_COUNT, PARAM_ANY),
     .doc = "An object of keys and values, which take turns.",
     .example = {"json_object('a', 1, 'b', NULL)", "{\"a\":1,\"b\":null}"}},
    {MAKES_JSON("json_object", bind_object, make_object, 0, 0)},
    {.name = "json_pretty",
     MAKES_TEXT(indent, ROW_PARTIAL, TYPE_VARCHAR),
     .prepare = json_prepare_parser,
     .doc = "JSON as text with a line for each value, indented.",
     .example = {"replace(json_pretty('[1]'), chr(10), '/')", "[/    1/]"}},
    {0},
};
