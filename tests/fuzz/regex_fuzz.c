/* The input is a byte of options, a pattern, a newline and a text. A search that needs the place of
 * a match must agree with one that does not, though they may take different roads. */
#include "base/utf8.h"
#include "expr/regex/regex.h"
#include <stdlib.h>

static volley_status check(unsigned options, byte_span pattern, byte_span text, volley_error *err) {
    SCOPED(arena) memory = arena_init(NULL);
    regex *matcher;
    bool exists, is_found;
    TRY(regex_new(&memory, options, &matcher, err));
    TRY(regex_use(matcher, pattern, err));
    TRY(regex_test(matcher, text, &exists, err));
    TRY(regex_find(matcher, text, 0, &is_found, err));
    if (exists != is_found) abort();
    return VOLLEY_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    byte_span input = {(const char *)data + 1, size - 1};
    const char *newline = memchr(input.bytes, '\n', input.length);
    if (!newline || !utf8_is_valid(input.bytes, input.length)) return 0;
    size_t length = (size_t)(newline - input.bytes);
    volley_error err;
    check(data[0], span_until(input, length), span_from(input, length + 1), &err);
    return 0;
}
