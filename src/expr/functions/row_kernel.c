#include "expr/functions/row_kernel.h"

#include "expr/bind.h"
#include "expr/functions/utf8.h"
#include "vector/value_text.h"

static void print_argument(text_builder *text, const vector *arg, size_t at) {
    enum { SHOWN_CHARACTERS_MAX = 40 };
    value item = vector_get(arg, at);
    if (item.is_null || type_is_numeric(item.type)) {
        value_print(text, &item);
        return;
    }
    text_put(text, "'");
    if (item.type.id == TYPE_VARCHAR) {
        byte_span whole = span_of(&item.as.string);
        size_t shown = utf8_skip(whole, SHOWN_CHARACTERS_MAX);
        text_append(text, whole.bytes, shown);
        text_put(text, shown < whole.length ? "..." : "");
    } else {
        value_print(text, &item);
    }
    text_put(text, "'");
}

volley_status func_refuse_row(const func_call *call, size_t at, const char *cause,
                              volley_error *err) {
    const char *name = call->node->function->name;
    bool is_infix = call->arg_count == 2 && (*name < 'a' || *name > 'z');
    text_builder text = {.owner = call->scratch};
    if (!is_infix) text_printf(&text, "%s(", name);
    for (size_t n = 0; n < call->arg_count; n++) {
        if (n && is_infix) text_printf(&text, " %s ", name);
        if (n && !is_infix) text_put(&text, ", ");
        print_argument(&text, &call->args[n], at);
    }
    if (!is_infix) text_put(&text, ")");
    const char *shown = NEED(text_finish(&text));
    return error_set(err, VOLLEY_BAD_VALUE, "%s in %s", cause, shown);
}

volley_status func_overflow(const func_call *call, size_t at, volley_error *err) {
    if (func_refuse_row(call, at, "overflow", err) != VOLLEY_BAD_VALUE) return err->status;
    return error_prefix(err, "%s ", type_name(call->node->type).text);
}

volley_status func_bind_as_text(func_binding *call, volley_error *err) {
    for (size_t n = 0; n < call->count; n++)
        TRY(expr_bind_cast(call->owner, call->args[n], type_of(TYPE_VARCHAR), false, &call->args[n],
                           err));
    return VOLLEY_OK;
}
