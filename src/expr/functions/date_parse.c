/* strptime. Once it is bound, every argument after the text is one constant format. */
#include "expr/bind.h"
#include "expr/functions/date_scan.h"
#include "vector/nested.h"

static text_scanner scanner_of(const string_view *text) {
    return (text_scanner){string_data(text), string_data(text) + text->length};
}

/* The variant is whether text that matches no format gives NULL. */
ROW_KERNEL(parse_moment, int64_t) {
    static const char *const causes[] = {[SCAN_MALFORMED] = "text that does not match the format",
                                         [SCAN_OUT_OF_RANGE] = "no such date or time",
                                         [SCAN_UNKNOWN_ZONE] = "unknown time zone"};
    const expr *node = row->call->node;
    scan_outcome nearest = SCAN_MALFORMED;
    for (size_t n = 1; n < node->arg_count; n++) {
        moment when;
        scan_outcome outcome =
            date_scan(scanner_of(TEXT_ARG(0)), scanner_of(&node->args[n]->constant.as.string),
                      moment_zone_of(node->type.id), &when, err);
        if (outcome == SCAN_FAILED) return err->status;
        if (outcome == SCAN_OK && moment_store(out, when, node->type.id)) return VOLLEY_OK;
        nearest = MAX(nearest, outcome == SCAN_OK ? SCAN_OUT_OF_RANGE : outcome);
    }
    if (row->variant) RETURN_NULL();
    return REFUSE_ROW(causes[nearest]);
}

static volley_status spread_formats(func_binding *call, const value *list, volley_error *err) {
    nested_items formats = nested_open(&list->as.string);
    expr_list args = {0};
    LIST_PUSH(call->owner, &args, call->args[0]);
    for (uint32_t i = 0; i < formats.count; i++) {
        value format = nested_value(&formats, i, type_of(TYPE_VARCHAR));
        if (!format.is_null)
            LIST_PUSH(call->owner, &args, NEED(expr_constant(call->owner, format)));
    }
    if (args.count == 1)
        return error_set(err, VOLLEY_INVALID, "%s needs a format", call->function->name);
    call->args = args.items;
    call->count = args.count;
    return VOLLEY_OK;
}

static volley_status bind_formats(func_binding *call, volley_error *err) {
    const expr *given = call->args[1];
    sql_type type = given->type.id == TYPE_LIST ? type_element(given->type) : given->type;
    if (given->kind != EXPR_CONSTANT || (type.id != TYPE_VARCHAR && type.id != TYPE_NULL))
        return error_set(err, VOLLEY_INVALID,
                         "the format of %s must be constant text, or a list of such",
                         call->function->name);
    if (given->constant.is_null) return VOLLEY_OK;
    if (given->type.id == TYPE_LIST) TRY(spread_formats(call, &given->constant, err));
    date_format_needs needs = {0};
    for (size_t n = 1; n < call->count; n++)
        TRY(date_scan_check(scanner_of(&call->args[n]->constant.as.string), &needs, err));
    if (needs.zone)
        call->type = type_of(needs.nanos ? TYPE_TIMESTAMPTZ_NS : TYPE_TIMESTAMPTZ);
    else if (needs.nanos)
        call->type = type_of(TYPE_TIMESTAMP_NS);
    return VOLLEY_OK;
}

#define PARSE(function_name, function_flags, is_try)                                               \
    .name = (function_name), .params = {TYPE_VARCHAR, PARAM_ANY}, .result = TYPE_TIMESTAMP,        \
    .flags = (function_flags), .variant = (is_try), .bind = bind_formats, .kernel = parse_moment

const func_def date_parse_functions[] = {
    {PARSE("strptime", ROW_PARTIAL, false),
     .doc = "Reads a timestamp by a format of `strftime`, or by the first in a list that fits. "
            "`%z` or `%Z` makes it a `TIMESTAMPTZ`, and `%n` keeps nanoseconds.",
     .example = {"strptime('9 Feb 2024', '%d %b %Y')", "2024-02-09 00:00:00"}},
    {PARSE("try_strptime", ROW_TOTAL, true), .doc = "The same, but NULL where no format fits.",
     .example = {"try_strptime('30 Feb 2024', '%d %b %Y')", "NULL"}},
    {0},
};
