/* arrow_export.h: fields and batches through the Arrow C data interface, as a struct with a child
 * per column. An export is a copy that belongs to its receiver, who may release it, or a child that
 * was moved out of it, on any thread. It is charged to no budget. */
#pragma once
#include "vector/batch.h"

/* For both, *out is untouched on failure. */
MUST_USE volley_status arrow_export_schema(const field *fields, uint32_t count,
                                           struct ArrowSchema *out, volley_error *err);
/* The columns are flat, and are those of `fields`. */
MUST_USE volley_status arrow_export_batch(const field *fields, const batch *rows,
                                          struct ArrowArray *out, volley_error *err);
