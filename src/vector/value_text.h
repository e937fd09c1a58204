/* value_text.h: values to text and back, as CAST does it. A TIMESTAMPTZ is in time_zone_in_use. */
#pragma once
#include "vector/value.h"

/* Enough for any value that is not stored as a view. */
enum { VALUE_TEXT_BYTES_MAX = 96 };

/* Writes such a value, which is not NULL, without a NUL, and returns the length. `stored` points to
 * it in type_storage(type). */
size_t value_format(char out[VALUE_TEXT_BYTES_MAX], sql_type type, const void *stored);
/* Appends any value, and "NULL" for NULL. */
void value_print(text_builder *text, const value *item);
/* What value_print does for a list, struct or map that is not NULL. */
void nested_print(text_builder *text, const value *item);
/* Fails with VOLLEY_BAD_VALUE and a message that quotes the text. A string result is in `owner`. */
MUST_USE volley_status value_parse(sql_type type, const char *text, size_t length, arena *owner,
                                   value *out, volley_error *err);
