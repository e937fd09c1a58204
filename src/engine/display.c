#include "engine/display.h"

#include <stdio.h>
#include <utf8proc.h>

typedef struct glyph {
    char text[12];
    size_t length, width;
} glyph;

/* Besides C0 and C1: line and paragraph separators, and the overrides of writing direction. */
static bool is_control(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Renders the first character, and returns how many bytes it had. */
static size_t next_glyph(const char *bytes, size_t length, glyph *out) {
    int32_t code;
    ptrdiff_t size = utf8proc_iterate((const uint8_t *)bytes, (ptrdiff_t)length, &code);
    if (size > 0 && !is_control(code)) {
        *out = (glyph){.length = (size_t)size, .width = (size_t)utf8proc_charwidth(code)};
        memcpy(out->text, bytes, out->length);
        return out->length;
    }
    if (size <= 1) {
        const char *named = code == '\n'   ? "\\n"
                            : code == '\r' ? "\\r"
                            : code == '\t' ? "\\t"
                                           : NULL;
        snprintf(out->text, sizeof out->text, "\\x%02X", (uint8_t)*bytes);
        if (named) memcpy(out->text, named, strlen(named) + 1);
    } else {
        snprintf(out->text, sizeof out->text, "\\u%04X", (unsigned)code);
    }
    out->length = out->width = strlen(out->text);
    return size > 0 ? (size_t)size : 1;
}

size_t display_append(text_builder *text, const char *bytes, size_t length, size_t width_max) {
    size_t width = 0;
    for (size_t at = 0; at < length;) {
        glyph next;
        at += next_glyph(bytes + at, length - at, &next);
        if (width + next.width > width_max) {
            text_put(text, "...");
            return width + strlen("...");
        }
        text_append(text, next.text, next.length);
        width += next.width;
    }
    return width;
}
