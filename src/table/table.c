#include "table/table.h"

/* About a page. The strings of a window that spans pages are copied. */
static const double WINDOW_BYTES_PER_FIELD = 1 << 20;

size_t table_window_rows(const table *self, const uint32_t *fields, size_t field_count) {
    double longest = 1;
    for (size_t i = 0; i < field_count; i++) longest = MAX(longest, self->field_bytes[fields[i]]);
    return (size_t)MIN(MAX(WINDOW_BYTES_PER_FIELD / longest, 1), BATCH_ROWS_MAX);
}
