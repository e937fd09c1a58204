#include "base/bridge/float_text.h"

#include <charconv>

char *float_text_from_f32(char *out, float number) {
    return std::to_chars(out, out + FLOAT_TEXT_BYTES_MAX, number, std::chars_format::scientific)
        .ptr;
}

char *float_text_from_f64(char *out, double number) {
    return std::to_chars(out, out + FLOAT_TEXT_BYTES_MAX, number, std::chars_format::scientific)
        .ptr;
}

char *float_text_with_precision(char *out, char *limit, double number, char style, int precision) {
    auto format = style == 'e'   ? std::chars_format::scientific
                  : style == 'f' ? std::chars_format::fixed
                                 : std::chars_format::general;
    return std::to_chars(out, limit, number, format, precision).ptr;
}

const char *float_text_to_f32(const char *text, const char *end, float *out) {
    return std::from_chars(text, end, *out).ptr;
}

const char *float_text_to_f64(const char *text, const char *end, double *out) {
    return std::from_chars(text, end, *out).ptr;
}
