#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(buffer, format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
        va_end(arguments);                                                                         \
    } while (0)

void error_format(volley_error *err, volley_status status, const char *format, ...) {
    volley_error fresh = {.status = status}; /* The arguments may point into `err`. */
    FORMAT_INTO(fresh.message, format);
    *err = fresh;
}

volley_status error_detail(volley_error *err, const char *format, ...) {
    FORMAT_INTO(err->detail, format);
    return err->status;
}

volley_status error_hint(volley_error *err, const char *format, ...) {
    FORMAT_INTO(err->hint, format);
    return err->status;
}

volley_status error_prefix(volley_error *err, const char *format, ...) {
    char joined[sizeof err->message] = {0};
    FORMAT_INTO(joined, format);
    size_t length = strlen(joined);
    memcpy(joined + length, err->message, strnlen(err->message, sizeof joined - length - 1));
    memcpy(err->message, joined, sizeof joined);
    return err->status;
}
