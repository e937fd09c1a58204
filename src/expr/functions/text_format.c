/* Values laid out for people: printf(), format(), sizes and bars. */
#include "expr/bind.h"
#include "expr/functions/format_field.h"
#include "expr/functions/radix.h"
#include "expr/functions/text_kernel.h"
#include <math.h>

/* Reads one row's format. The first fault ends the reading. */
typedef struct format_reader {
    const func_row *row;
    const char *at, *end;
    int next_arg; /* Counted from 0. */
    bool has_numbered_arg;
    const char *fault;
} format_reader;

static void refuse(format_reader *self, const char *fault) {
    self->fault = self->fault ?: fault;
    self->at = self->end;
}

static bool is_at(const format_reader *self, size_t ahead, const char *set) {
    return (size_t)(self->end - self->at) > ahead && self->at[ahead] &&
           strchr(set, self->at[ahead]);
}

/* Returns the next byte if it is in the set, and else 0. */
static char accept(format_reader *self, const char *set) {
    return is_at(self, 0, set) ? *self->at++ : '\0';
}

static char take(format_reader *self) {
    if (self->at == self->end) refuse(self, "an unfinished field");
    return self->fault ? '\0' : *self->at++;
}

static int check_size(format_reader *self, int128 size) {
    if (size < 0 || size > FORMAT_SIZE_MAX) refuse(self, "a width or precision out of range");
    return self->fault ? 0 : (int)size;
}

/* Returns -1 if there are no digits. */
static int read_number(format_reader *self) {
    int number = -1;
    for (char digit; (digit = accept(self, "0123456789"));)
        number = check_size(self, MAX(number, 0) * 10 + digit - '0');
    return number;
}

/* The argument of that number, or the next one for -1. */
static value take_arg(format_reader *self, int number) {
    self->has_numbered_arg |= number >= 0;
    size_t index = 1 + (size_t)(number >= 0 ? number : self->next_arg++);
    if (self->has_numbered_arg && self->next_arg) refuse(self, "numbered and unnumbered fields");
    if (index >= self->row->call->arg_count) refuse(self, "too few arguments");
    if (self->fault) return value_from_integer(type_of(TYPE_BIGINT), 0);
    return vector_get(&self->row->call->args[index], self->row->at);
}

static int take_size(format_reader *self, int number) {
    value item = take_arg(self, number);
    if (type_is_integer(item.type)) return check_size(self, value_to_integer(&item));
    refuse(self, "a width or precision that is not an integer");
    return 0;
}

/* Digits, or a star for an argument. Returns -1 for neither. */
static int read_printf_size(format_reader *self) {
    return accept(self, "*") ? take_size(self, -1) : read_number(self);
}

static void read_printf_flags(format_reader *self, format_field *spec) {
    bool pads_with_zeros = false;
    for (char flag; (flag = accept(self, "-+ 0#,'_"));) {
        switch (flag) {
        case '-': spec->align = '<'; break;
        case '+':
        case ' ': spec->sign = spec->sign == '+' ? '+' : flag; break;
        case '0': pads_with_zeros = true; break;
        case '#': spec->is_alternate = true; break;
        default: spec->separator = flag;
        }
    }
    if (!pads_with_zeros || spec->align == '<') return;
    spec->align = '=';
    spec->fill = '0';
}

/* What follows the %: [n$][flags][width][.precision][length]type. */
static value read_printf_field(format_reader *self, format_field *spec) {
    const char *start = self->at;
    int number = read_number(self);
    if (number < 1 || !accept(self, "$")) {
        self->at = start;
        number = 0;
    }
    spec->is_printf = true;
    spec->align = '>';
    read_printf_flags(self, spec);
    int width = read_printf_size(self);
    spec->width = MAX(width, 0);
    if (accept(self, ".")) spec->precision = read_printf_size(self);
    bool has_bare_point = self->at[-1] == '.';
    while (accept(self, "lLjzt")) continue;
    spec->type = take(self);
    if (has_bare_point && spec->type == 'd') {
        spec->separator = '.';
    } else if (has_bare_point) {
        spec->precision = 0;
    }
    return take_arg(self, number - 1);
}

/* Digits, or an argument in braces. Returns -1 for neither. */
static int read_format_size(format_reader *self) {
    if (!accept(self, "{")) return read_number(self);
    int size = take_size(self, read_number(self));
    if (!accept(self, "}")) refuse(self, "a malformed field");
    return size;
}

/* [[fill]align][sign][#][separator][0][width][separator][.precision][type] */
static void read_format_options(format_reader *self, format_field *spec) {
    if (is_at(self, 1, "<>^=") && !is_at(self, 0, "{}")) spec->fill = take(self);
    spec->align = accept(self, "<>^=");
    spec->sign = accept(self, "+ -");
    if (spec->sign == '-') spec->sign = '\0';
    spec->is_alternate = accept(self, "#");
    spec->separator = accept(self, "t") ? take(self) : accept(self, ",_'");
    if (spec->separator & 0x80) refuse(self, "a separator that is not ASCII");
    if (accept(self, "0")) {
        spec->align = '=';
        spec->fill = '0';
    }
    int width = read_format_size(self);
    spec->width = MAX(width, 0);
    if (!spec->separator && !spec->fill) spec->separator = accept(self, ",_");
    if (accept(self, ".") && (spec->precision = read_format_size(self)) < 0)
        refuse(self, "a malformed field");
    if (!is_at(self, 0, "}")) spec->type = take(self);
}

/* What follows the {. */
static value read_format_field(format_reader *self, format_field *spec) {
    value item = take_arg(self, read_number(self));
    if (accept(self, ":")) read_format_options(self, spec);
    if (take(self) != '}') refuse(self, "a malformed field");
    return item;
}

/* The variant is whether this is printf(). */
ROW_KERNEL(format, string_view) {
    byte_span source = SPAN_ARG(0);
    format_reader reader = {row, source.bytes, source.bytes + source.length};
    text_builder result = {.owner = row->call->scratch};
    char opener = row->variant ? '%' : '{', closer = row->variant ? '%' : '}';
    for (;;) {
        const char *start = reader.at;
        while (reader.at < reader.end && *reader.at != opener && *reader.at != closer) reader.at++;
        text_append(&result, start, (size_t)(reader.at - start));
        if (reader.at == reader.end) break;
        char mark = take(&reader);
        if (accept(&reader, (char[]){mark, '\0'})) {
            text_append(&result, &mark, 1);
            continue;
        }
        if (mark != opener) return REFUSE_ROW("a } that closes no field");
        format_field spec = {.precision = FORMAT_NO_PRECISION};
        value item = (row->variant ? read_printf_field : read_format_field)(&reader, &spec);
        if (reader.fault) return REFUSE_ROW(reader.fault);
        if (!format_field_put(&result, &spec, &item))
            return REFUSE_ROW("a field that does not suit its argument's type");
    }
    return text_return_built(out, &result, err);
}

static volley_status bind_format(func_binding *call, volley_error *err) {
    for (const expr **arg = call->args + 1; arg < call->args + call->count; arg++) {
        sql_type type = (*arg)->type;
        if (type_is_integer(type) || type.id == TYPE_BOOLEAN) continue;
        type = type_of(type_is_numeric(type) ? TYPE_DOUBLE : TYPE_VARCHAR);
        TRY(expr_bind_cast(call->owner, *arg, type, false, arg, err));
    }
    return VOLLEY_OK;
}

/* The variant is the ratio of one unit to the next. */
ROW_KERNEL(byte_size, string_view) {
    static const char *const units[][5] = {{"kB", "MB", "GB", "TB", "PB"},
                                           {"KiB", "MiB", "GiB", "TiB", "PiB"}};
    int64_t size = ARG(int64_t, 0);
    uint64_t ratio = (uint64_t)row->variant, whole = size < 0 ? -(uint64_t)size : (uint64_t)size;
    uint64_t rest = 0;
    size_t steps = 0;
    for (; whole >= ratio && steps < COUNT_OF(units[0]); steps++, whole /= ratio)
        rest = whole % ratio;
    text_builder text = {.owner = row->call->scratch};
    char digits[RADIX_DIGITS_MAX];
    if (size < 0) text_put(&text, "-");
    span_append(&text, radix_format(digits, whole, 10, false));
    if (steps) {
        text_append(&text, (char[]){'.', RADIX_DIGITS[rest * 10 / ratio], ' '}, 3);
        text_put(&text, units[ratio == 1024][steps - 1]);
    } else {
        text_put(&text, whole == 1 ? " byte" : " bytes");
    }
    return text_return_built(out, &text, err);
}

ROW_KERNEL(bar, string_view) {
    enum { USUAL_WIDTH = 80, WIDTH_MAX = 1000, EIGHTHS = 8, BLOCK_BYTES = 3, FULL_BLOCK = 0x2588 };
    double number = ARG(double, 0), low = ARG(double, 1), high = ARG(double, 2);
    double width = HAS_ARG(3) ? ARG(double, 3) : USUAL_WIDTH;
    if (!(width >= 1 && width <= WIDTH_MAX)) return REFUSE_ROW("a width outside 1 to 1000");
    double filled = !(number > low) || isnan(high) ? 0
                    : number >= high               ? width
                                                   : width * (number - low) / (high - low);
    if (!isfinite(filled)) return REFUSE_ROW("an infinite range");
    char *bytes = ALLOC(row->call->scratch, char, ((size_t)width + 1) * BLOCK_BYTES), *end = bytes;
    int eighths = (int)(filled * EIGHTHS);
    for (int column = 0; eighths > 0 || column < (int)width; column++, eighths -= EIGHTHS)
        end = utf8_encode(end, eighths > 0 ? FULL_BLOCK + MAX(EIGHTHS - eighths, 0) : ' ');
    return text_return(out, bytes, end);
}

#define FORMAT(function_name, is_printf, ...)                                                      \
    {.name = (function_name),                                                                      \
     MAKES_TEXT(format, ROW_PARTIAL | FUNC_VARIADIC, TYPE_VARCHAR, PARAM_ANY),                     \
     .variant = (is_printf),                                                                       \
     .bind = bind_format,                                                                          \
     __VA_ARGS__},                                                                                 \
    {                                                                                              \
        .name = (function_name), MAKES_TEXT(format, ROW_PARTIAL, TYPE_VARCHAR),                    \
        .variant = (is_printf)                                                                     \
    }

const func_def text_format_functions[] = {
    FORMAT("printf", true,
           .doc =
               "Formats as C does, with `%d`, `%s`, `%f`, `%e`, `%g`, `%x`, `%o`, `%b` and `%c`. "
               "The flag `,` separates thousands.",
           .example = {"printf('%s: %,.2f', 'total', 1234.5)", "total: 1,234.50"}),
    FORMAT("format", false,
           .doc = "Formats as Python does, with fields such as `{}`, `{1}`, `{:>8}` and `{:,.2f}`.",
           .example = {"format('{} is {:03d}', 'id', 7)", "id is 007"}),
    {.name = "format_bytes",
     .aliases = {"formatReadableSize"},
     MAKES_TEXT(byte_size, ROW_TOTAL, TYPE_BIGINT),
     .variant = 1024,
     .doc = "A number of bytes in KiB, MiB and so on.",
     .example = {"format_bytes(1536)", "1.5 KiB"}},
    {.name = "formatReadableDecimalSize",
     MAKES_TEXT(byte_size, ROW_TOTAL, TYPE_BIGINT),
     .variant = 1000,
     .doc = "A number of bytes in kB, MB and so on.",
     .example = {"formatReadableDecimalSize(1500)", "1.5 kB"}},
    {.name = "bar",
     MAKES_TEXT(bar, ROW_PARTIAL, TYPE_DOUBLE, TYPE_DOUBLE, TYPE_DOUBLE),
     .doc = "Draws a value as a bar between a least and a greatest one, 80 or so many characters "
            "wide.",
     .example = {"bar(7, 0, 8, 4)", "███▌"}},
    {.name = "bar",
     MAKES_TEXT(bar, ROW_PARTIAL, TYPE_DOUBLE, TYPE_DOUBLE, TYPE_DOUBLE, TYPE_DOUBLE)},
    {0},
};
