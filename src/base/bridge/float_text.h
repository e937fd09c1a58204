/* float_text.h: the C++ library's exact conversions between floats and text, which ignore the
 * locale. Thread-safe; nothing is allocated. */
#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { FLOAT_TEXT_BYTES_MAX = 32 };

/* These write the fewest digits that read back as `number`, like "-1.25e+02", and return the end.
 */
char *float_text_from_f32(char *out, float number);
char *float_text_from_f64(char *out, double number);
/* Writes what printf does for `style`, which is 'e', 'f' or 'g', and returns the end. It must fit
 * before `limit`. */
char *float_text_with_precision(char *out, char *limit, double number, char style, int precision);

/* These return the end of the number that the text starts with, or `text` if there is none. *out is
 * untouched then, and also when the number is too large or too small for the type. */
const char *float_text_to_f32(const char *text, const char *end, float *out);
const char *float_text_to_f64(const char *text, const char *end, double *out);

#ifdef __cplusplus
}
#endif
