#include "expr/aggregates/log.h"

#include "base/cancel.h"

enum { ROOM_BYTES_MIN = 24, COPY_BYTES = 1 << 20 };
/* A field is a byte that says whether it has a value, then the value. A string is its length, or
 * this for NULL, then its bytes. */
#define NULL_LENGTH UINT32_MAX

volley_status aggregate_log_copy(void *out, const void *bytes, size_t size, volley_error *err) {
    for (size_t done = 0; done < size; done += COPY_BYTES) {
        if (done) TRY(cancel_poll(err));
        memcpy((char *)out + done, (const char *)bytes + done, MIN(COPY_BYTES, size - done));
    }
    return VOLLEY_OK;
}

volley_status aggregate_log_grow(aggregate_log *log, size_t length, arena *heap,
                                 volley_error *err) {
    if (length > AGGREGATE_LOG_BYTES_MAX) {
        error_format(err, VOLLEY_LIMIT_EXCEEDED,
                     "an aggregate keeps more than 4 GB of the values of one group");
        return error_hint(err, "approx_quantile and approx_count_distinct take any number.");
    }
    /* Rooms of a power of two would have all their ends in a few sets of the cache. */
    size_t capacity = MAX(length, 2 * (size_t)log->room.length + ROOM_BYTES_MIN);
    capacity = MIN(capacity, AGGREGATE_LOG_BYTES_MAX);
    char *bytes = ALLOC(heap, char, capacity);
    TRY(aggregate_log_copy(bytes, aggregate_log_data(log), log->length, err));
    log->room = (string_view){.length = (uint32_t)capacity, .pointer = bytes};
    return VOLLEY_OK;
}

volley_status aggregate_log_merge(UNUSED const aggregate_call *call, aggregate_states into,
                                  const char *from, size_t from_stride, size_t count,
                                  aggregate_memory memory, volley_error *err) {
    for (size_t i = 0; i < count; i++) {
        const aggregate_log *part = (const aggregate_log *)(from + i * from_stride);
        aggregate_log *log = aggregate_state_at(into, i);
        char *end;
        TRY(aggregate_log_extend(log, part->length, memory.heap, &end, err));
        TRY(aggregate_log_copy(end, aggregate_log_data(part), part->length, err));
        log->count += part->count;
    }
    return VOLLEY_OK;
}

volley_status aggregate_log_finish(const aggregate_call *call, const char *states, size_t stride,
                                   size_t count, aggregate_log_result *result, arena *scratch,
                                   vector *out, volley_error *err) {
    size_t width = storage_width(type_storage(call->type));
    char *values = NEW_ARRAY(scratch, char, count *width);
    uint64_t *validity = NEED(validity_new(scratch, count));
    SCOPED(arena) per_group = arena_init(scratch->budget);
    for (size_t i = 0; i < count; i++, states += stride) {
        if (!((const aggregate_log *)states)->count) {
            bitmap_clear(validity, i);
            continue;
        }
        TRY(cancel_poll(err));
        arena_reset(&per_group);
        TRY(result(values + i * width, call, states, (aggregate_memory){scratch, &per_group}, err));
    }
    *out = vector_flat(call->type, values, validity);
    return VOLLEY_OK;
}

static ALWAYS_INLINE size_t field_bytes(const vector *column, size_t row) {
    bool is_valid = validity_get(column->validity, row);
    if (!storage_is_view(column->storage))
        return 1 + (is_valid ? storage_width(column->storage) : 0);
    return sizeof(uint32_t) + (is_valid ? ((const string_view *)column->values)[row].length : 0);
}

static ALWAYS_INLINE char *write_field(char *out, const vector *column, size_t row) {
    bool is_valid = validity_get(column->validity, row);
    if (storage_is_view(column->storage)) {
        const string_view *string = (const string_view *)column->values + row;
        out = mempcpy(out, &(uint32_t){is_valid ? string->length : NULL_LENGTH}, sizeof(uint32_t));
        return is_valid ? mempcpy(out, string_data(string), string->length) : out;
    }
    *out++ = (char)is_valid;
    if (!is_valid) return out;
    FOR_WIDTH(storage_width(column->storage),
              return mempcpy(out, (const char *)column->values + row * WIDTH, WIDTH));
}

volley_status aggregate_record_append(aggregate_log *log, const vector *columns,
                                      size_t column_count, size_t row, arena *heap,
                                      volley_error *err) {
    size_t size = 0;
    for (size_t i = 0; i < column_count; i++) size += field_bytes(&columns[i], row);
    char *out;
    TRY(aggregate_log_extend(log, size, heap, &out, err));
    for (size_t i = 0; i < column_count; i++) out = write_field(out, &columns[i], row);
    log->count++;
    return VOLLEY_OK;
}

bool aggregate_record_field(const char **cursor, storage_kind storage, void *out) {
    if (storage_is_view(storage)) {
        uint32_t length = LOAD(uint32_t, *cursor), bytes = length == NULL_LENGTH ? 0 : length;
        *(string_view *)out = string_make(*cursor + sizeof length, bytes);
        *cursor += sizeof length + bytes;
        return length != NULL_LENGTH;
    }
    size_t width = storage_width(storage);
    if (!*(*cursor)++) {
        memset(out, 0, width);
        return false;
    }
    FOR_WIDTH(width, memcpy(out, *cursor, WIDTH));
    *cursor += width;
    return true;
}

volley_status aggregate_records_update(const aggregate_call *call, aggregate_states states,
                                       const vector *args, size_t count, aggregate_memory memory,
                                       volley_error *err) {
    aggregate_rows rows;
    TRY(aggregate_rows_open(call, states, args, count, 0, memory.scratch, &rows, err));
    for (size_t i = 0; i < count; i++) {
        aggregate_log_prefetch(&rows, i);
        TRY(aggregate_record_append(aggregate_state_at(states, i), rows.columns, call->args.count,
                                    i, memory.heap, err));
    }
    return VOLLEY_OK;
}

static volley_status read_record(const char **cursor, vector *columns, size_t column_count,
                                 size_t row, size_t row_count, arena *scratch, volley_error *err) {
    for (vector *column = columns; column < columns + column_count; column++) {
        char *slot = (char *)column->values + row * storage_width(column->storage);
        if (aggregate_record_field(cursor, column->storage, slot)) continue;
        if (!column->validity) column->validity = NEED(validity_new(scratch, row_count));
        bitmap_clear((uint64_t *)column->validity, row);
    }
    return VOLLEY_OK;
}

volley_status aggregate_records_read(const aggregate_call *call, const char *states, size_t stride,
                                     size_t count, arena *scratch, vector *columns,
                                     size_t *row_count, volley_error *err) {
    size_t total = 0, row = 0;
    for (size_t i = 0; i < count; i++)
        total += ((const aggregate_log *)(states + i * stride))->count;
    for (uint32_t i = 0; i < call->args.count; i++) {
        sql_type type = call->args.items[i]->type;
        size_t bytes = total * storage_width(type_storage(type));
        columns[i] = vector_flat(type, ALLOC(scratch, char, bytes), NULL);
    }
    for (size_t i = 0; i < count; i++) {
        const aggregate_log *log = (const aggregate_log *)(states + i * stride);
        const char *cursor = aggregate_log_data(log);
        for (size_t end = row + log->count; row < end; row++) {
            TRY(cancel_poll_at(row, err));
            TRY(read_record(&cursor, columns, call->args.count, row, total, scratch, err));
        }
    }
    *row_count = total;
    return VOLLEY_OK;
}
