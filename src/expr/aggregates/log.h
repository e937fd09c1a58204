/* log.h: the state of an aggregate that grows with its input: bytes that are only appended to.
 * The room doubles when it is full, and the first few bytes need no heap at all. */
#pragma once
#include "expr/aggregates/steps.h"

typedef struct aggregate_log {
    string_view room; /* Spans the unused bytes too. */
    uint32_t length;
    uint32_t count; /* Of items, whatever the aggregate takes those to be. */
} aggregate_log;

#define AGGREGATE_LOG_BYTES_MAX ((size_t)UINT32_MAX)

/* Aligned to 8 once the log has outgrown its view. */
static ALWAYS_INLINE char *aggregate_log_data(const aggregate_log *log) {
    return (char *)string_data(&log->room);
}

/* memcpy for a whole log, which can take long enough to hold up a cancellation. */
MUST_USE volley_status aggregate_log_copy(void *out, const void *bytes, size_t size,
                                          volley_error *err);
MUST_USE volley_status aggregate_log_grow(aggregate_log *log, size_t length, arena *heap,
                                          volley_error *err);

/* Appends `size` bytes for the caller to fill, at *out. Earlier bytes may move. */
static ALWAYS_INLINE MUST_USE volley_status aggregate_log_extend(aggregate_log *log, size_t size,
                                                                 arena *heap, char **out,
                                                                 volley_error *err) {
    size_t length = log->length + size;
    if (UNLIKELY(length > MAX(log->room.length, STRING_INLINE_MAX)))
        TRY(aggregate_log_grow(log, length, heap, err));
    *out = aggregate_log_data(log) + log->length;
    log->length = (uint32_t)length;
    return VOLLEY_OK;
}

static ALWAYS_INLINE MUST_USE volley_status aggregate_log_append(aggregate_log *log,
                                                                 const void *bytes, size_t size,
                                                                 uint32_t count, arena *heap,
                                                                 volley_error *err) {
    char *end;
    TRY(aggregate_log_extend(log, size, heap, &end, err));
    memcpy(end, bytes, size);
    log->count += count;
    return VOLLEY_OK;
}

/* For a loop that appends to the log of each row: fetches where a later row is going to write. */
static ALWAYS_INLINE void aggregate_log_prefetch(const aggregate_rows *rows, size_t row) {
    enum { DISTANCE = 16 };
    if (row + 2 * DISTANCE >= rows->count) return;
    __builtin_prefetch(aggregate_state_at(rows->states, row + 2 * DISTANCE));
    const aggregate_log *log = aggregate_state_at(rows->states, row + DISTANCE);
    __builtin_prefetch(aggregate_log_data(log) + log->length, 1);
}

/* Puts each log after the one that it is merged into. */
aggregate_merge aggregate_log_merge;

/* The steps of a state that begins with a log. */
#define AGGREGATE_LOG_STEPS(type, update, merge, ...)                                              \
    { sizeof(type), update, NULL, merge, __VA_ARGS__, .holds_string = true, .holds_log = true }

/* Writes the result for a state whose log has items. It may borrow from the state and the heap. */
typedef volley_status aggregate_log_result(void *out, const aggregate_call *call, const void *state,
                                           aggregate_memory memory, volley_error *err);
/* A finish step, which gives NULL for a log without items. */
MUST_USE volley_status aggregate_log_finish(const aggregate_call *call, const char *states,
                                            size_t stride, size_t count,
                                            aggregate_log_result *result, arena *scratch,
                                            vector *out, volley_error *err);
#define AGGREGATE_LOG_FINISH(name, result)                                                         \
    static volley_status name(const aggregate_call *call, const char *states, size_t stride,       \
                              size_t count, arena *scratch, vector *out, volley_error *err) {      \
        return aggregate_log_finish(call, states, stride, count, result, scratch, out, err);       \
    }

/* A record is one row of some flat columns of full width, NULLs included, as an item of a log. */
MUST_USE volley_status aggregate_record_append(aggregate_log *log, const vector *columns,
                                               size_t column_count, size_t row, arena *heap,
                                               volley_error *err);
/* Reads the next field of a record into `out`, and returns whether it is not NULL. A string
 * borrows from the log. */
bool aggregate_record_field(const char **cursor, storage_kind storage, void *out);
/* Logs every row of the arguments as a record. */
aggregate_update aggregate_records_update;
/* Turns the records of `count` logs, one log after another, into a flat vector for each of the
 * call's arguments. */
MUST_USE volley_status aggregate_records_read(const aggregate_call *call, const char *states,
                                              size_t stride, size_t count, arena *scratch,
                                              vector *columns, size_t *row_count,
                                              volley_error *err);
