/* format_field.h: writes one value as a field of printf() or format() asks. Keeps no state. */
#pragma once
#include "base/text.h"
#include "vector/value.h"

enum { FORMAT_NO_PRECISION = -1, FORMAT_SIZE_MAX = 1000000 };

typedef struct format_field {
    char type;      /* A letter of printf, or 0 for the value's usual form. */
    char align;     /* '<', '>', '^', '=' to fill behind the sign, or 0 for the type's own. */
    char fill;      /* 0 for a space. */
    char sign;      /* What a number that is not negative starts with, or 0. */
    char separator; /* Of thousands, or 0. If it is a point, a comma comes before the fraction. */
    bool is_alternate;
    bool is_printf;       /* An integer then has a precision, and no sign unless it is decimal. */
    int width, precision; /* Up to FORMAT_SIZE_MAX. */
} format_field;

/* For a BOOLEAN, an integer, a DOUBLE or a VARCHAR that is not NULL. Returns false if the field
 * does not suit the value. */
bool format_field_put(text_builder *out, const format_field *spec, const value *item);
