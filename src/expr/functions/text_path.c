/* The parts of file paths. Nothing here looks at a file. */
#include "expr/functions/text_kernel.h"

typedef struct path {
    byte_span text;
    bool splits_at_slash, splits_at_backslash;
} path;

/* An option that is NULL is as if it were left out, so the kernels are not strict. */
static ALWAYS_INLINE bool has_option(const func_row *row, size_t n, type_id type) {
    return HAS_ARG(n) && row->call->args[n].type.id == type && !IS_NULL_ARG(n);
}

static ALWAYS_INLINE path path_arg(const func_row *row) {
    path self = {SPAN_ARG(0), true, true};
    size_t last = row->call->arg_count - 1;
    if (IS_NULL_ARG(0)) func_return_null(row->call, row->at);
    if (!last || !has_option(row, last, TYPE_VARCHAR)) return self;
    byte_span choice = SPAN_ARG(last);
    self.splits_at_slash = !span_is(choice, "backslash");
    self.splits_at_backslash = !span_is(choice, "forward_slash") && !span_is(choice, "system");
    return self;
}

static bool is_separator(const path *self, size_t at) {
    char byte = self->text.bytes[at];
    return (byte == '/' && self->splits_at_slash) || (byte == '\\' && self->splits_at_backslash);
}

/* The next separator, or the end. */
static size_t part_end(const path *self, size_t at) {
    while (at < self->text.length && !is_separator(self, at)) at++;
    return at;
}

static size_t last_part_start(const path *self) {
    size_t at = self->text.length;
    while (at && !is_separator(self, at - 1)) at--;
    return at;
}

ROW_KERNEL(file_name, string_view) {
    path self = path_arg(row);
    byte_span name = span_from(self.text, last_part_start(&self));
    bool trims = has_option(row, 1, TYPE_BOOLEAN) && ARG(uint8_t, 1);
    const char *dot = trims ? memrchr(name.bytes, '.', name.length) : NULL;
    return text_return(out, name.bytes, dot ?: name.bytes + name.length);
}

ROW_KERNEL(top_folder, string_view) {
    path self = path_arg(row);
    size_t end = part_end(&self, 0);
    *out = span_view(span_until(self.text, end == self.text.length ? 0 : MAX(end, 1)));
    return VOLLEY_OK;
}

ROW_KERNEL(folder_path, string_view) {
    path self = path_arg(row);
    size_t end = last_part_start(&self);
    *out = span_view(span_until(self.text, end && self.text.length > 1 ? end - 1 : end));
    return VOLLEY_OK;
}

LIST_KERNEL(path_parts) {
    path self = path_arg(row);
    for (size_t at = 0, end; at < self.text.length; at = end + 1) {
        end = part_end(&self, at);
        size_t length = end ? end - at : 1; /* The root is a part. */
        if (length) TRY(list_add_span(list, (byte_span){self.text.bytes + at, length}, err));
    }
    return VOLLEY_OK;
}

#define OF_PATH(function_name, function, ...)                                                      \
    .name = (function_name), MAKES_TEXT(function, FUNC_TAKES_CONSTANTS, TYPE_VARCHAR, __VA_ARGS__)

const func_def text_path_functions[] = {
    {OF_PATH("parse_filename", file_name, ),
     .doc = "The last part of a path, without its extension if the flag is true. Here and below, "
            "the separator is `both_slash` (the default), `forward_slash` or `backslash`.",
     .example = {"parse_filename('sales/2024/part.csv', true)", "part"}},
    {OF_PATH("parse_filename", file_name, TYPE_VARCHAR)},
    {OF_PATH("parse_filename", file_name, TYPE_BOOLEAN)},
    {OF_PATH("parse_filename", file_name, TYPE_BOOLEAN, TYPE_VARCHAR)},
    {OF_PATH("parse_dirpath", folder_path, ), .doc = "A path without its last part.",
     .example = {"parse_dirpath('sales/2024/part.csv')", "sales/2024"}},
    {OF_PATH("parse_dirpath", folder_path, TYPE_VARCHAR)},
    {OF_PATH("parse_dirname", top_folder, ), .doc = "The first folder of a path.",
     .example = {"parse_dirname('sales/2024/part.csv')", "sales"}},
    {OF_PATH("parse_dirname", top_folder, TYPE_VARCHAR)},
    {OF_PATH("parse_path", path_parts, ), .bind = func_bind_as_list,
     .doc = "The parts of a path, as a list.",
     .example = {"parse_path('sales/2024/part.csv')", "[sales, 2024, part.csv]"}},
    {OF_PATH("parse_path", path_parts, TYPE_VARCHAR), .bind = func_bind_as_list},
    {0},
};
