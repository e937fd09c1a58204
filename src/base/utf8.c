#include "base/utf8.h"

#include <utf8proc.h>

bool utf8_is_valid(const char *text, size_t length) {
    const uint8_t *at = (const uint8_t *)text, *end = at + length;
    while (at < end) {
        if (end - at >= 8 && !(LOAD(uint64_t, at) & 0x8080808080808080)) {
            at += 8;
        } else if (*at < 0x80) {
            at++;
        } else {
            utf8proc_int32_t code_point;
            utf8proc_ssize_t size = utf8proc_iterate(at, end - at, &code_point);
            if (size < 0) return false;
            at += size;
        }
    }
    return true;
}
