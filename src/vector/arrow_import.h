/* arrow_import.h: single values from arrays of the Arrow C data interface. The arrays are borrowed
 * for the call, and trusted to be as long as they say. */
#pragma once
#include "vector/value.h"

/* Copies one row into `owner`. `row` counts from the array's offset. */
MUST_USE volley_status arrow_import_value(const struct ArrowSchema *schema,
                                          const struct ArrowArray *array, int64_t row, arena *owner,
                                          value *out, volley_error *err);
