/* date_scan.h: reading a moment from text by a format of strptime. Keeps no state. */
#pragma once
#include "expr/functions/moment.h"
#include "vector/value_text_scan.h"

/* What the specifiers of a format ask of the result's type. */
typedef struct date_format_needs {
    bool zone, nanos;
} date_format_needs;

/* Adds to *needs. Fails for a specifier that is not known. */
MUST_USE volley_status date_scan_check(text_scanner format, date_format_needs *needs,
                                       volley_error *err);
/* For a format that passed the check. `zone` serves where the text has no zone or offset. */
scan_outcome date_scan(text_scanner text, text_scanner format, const time_zone *zone, moment *out,
                       volley_error *err);
