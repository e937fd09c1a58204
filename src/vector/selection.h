/* selection.h: a selection is an ascending array of row numbers. */
#pragma once
#include "base/compiler.h"

/* Kernels that write a selection of up to n rows may write to n + SELECTION_SLACK slots. */
enum { SELECTION_SLACK = 16 };

/* Writes the rows whose flag is 1 and that are valid, and returns how many. Each flag is 0 or 1,
 * and the flags are padded. `validity` may be NULL. */
size_t selection_from_flags(uint32_t *out, const uint8_t *flags, const uint64_t *validity,
                            size_t count);
/* Writes the rows whose bit is set, and returns how many. */
size_t selection_from_bitmap(uint32_t *out, const uint64_t *bits, size_t count);
/* Writes first, first + 1, and so on. */
void selection_fill(uint32_t *out, uint32_t first, size_t count);
