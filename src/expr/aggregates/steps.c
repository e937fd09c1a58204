#include "expr/aggregates/steps.h"

#include "expr/aggregates/log.h"
#include "vector/selection.h"

static volley_status keep_rows(const uint32_t **numbers, const uint32_t *rows, size_t count,
                               arena *scratch, volley_error *err) {
    uint32_t *kept = ALLOC(scratch, uint32_t, count);
    values_gather(kept, *numbers, sizeof *kept, rows, count);
    *numbers = kept;
    return VOLLEY_OK;
}

volley_status aggregate_input_open(aggregate_states states, const vector *arg, size_t count,
                                   arena *scratch, aggregate_input *out, volley_error *err) {
    static const uint32_t first_slots[BATCH_ROWS_MAX];
    assert(count <= BATCH_ROWS_MAX);
    *out = (aggregate_input){.states = states, .count = count};
    if (!arg) return VOLLEY_OK;
    out->storage = arg->storage;
    out->values = arg->values;
    if (arg->shape == VECTOR_DICTIONARY) out->slots = arg->codes;
    if (arg->shape == VECTOR_CONSTANT) {
        out->slots = first_slots;
        out->count = vector_is_valid(arg, 0) ? count : 0;
        return VOLLEY_OK;
    }
    if (!arg->validity) return VOLLEY_OK;
    uint32_t *rows = ALLOC(scratch, uint32_t, count + SELECTION_SLACK);
    out->count = selection_from_bitmap(rows, arg->validity, count);
    if (out->count == count) return VOLLEY_OK;
    if (states.groups) TRY(keep_rows(&out->states.groups, rows, out->count, scratch, err));
    if (out->slots) return keep_rows(&out->slots, rows, out->count, scratch, err);
    out->slots = rows;
    return VOLLEY_OK;
}

volley_status aggregate_rows_open(const aggregate_call *call, aggregate_states states,
                                  const vector *args, size_t count, unsigned required,
                                  arena *scratch, aggregate_rows *out, volley_error *err) {
    vector *columns = ALLOC(scratch, vector, call->args.count);
    *out = (aggregate_rows){states, columns, count};
    uint64_t *complete = NULL;
    for (uint32_t i = 0; i < call->args.count; i++, required >>= 1) {
        TRY(vector_normalize(&args[i], count, scratch, &columns[i], err));
        if (!(required & 1) || !columns[i].validity) continue;
        if (!complete) complete = NEED(validity_new(scratch, count));
        for (size_t word = 0; word < bitmap_words(count); word++)
            complete[word] &= columns[i].validity[word];
        columns[i].validity = NULL;
    }
    if (!complete) return VOLLEY_OK;
    uint32_t *rows = ALLOC(scratch, uint32_t, count + SELECTION_SLACK);
    out->count = selection_from_bitmap(rows, complete, count);
    if (out->count == count) return VOLLEY_OK;
    if (states.groups) TRY(keep_rows(&out->states.groups, rows, out->count, scratch, err));
    for (uint32_t i = 0; i < call->args.count; i++)
        TRY(vector_gather(&columns[i], rows, out->count, scratch, &columns[i], err));
    return VOLLEY_OK;
}

static size_t borrowed_bytes(const aggregate_steps *steps, const void *state) {
    const string_view *string = state;
    if (!steps->holds_string || string_is_inline(string)) return 0;
    if (!steps->holds_log) return string->length;
    return MAX(((const aggregate_log *)state)->length, STRING_INLINE_MAX + 1);
}

size_t aggregate_state_bytes(const aggregate_steps *steps, const void *state) {
    return steps->state_size + borrowed_bytes(steps, state);
}

char *aggregate_state_write(const aggregate_steps *steps, const void *state, char *out) {
    char *end = mempcpy(out, state, steps->state_size);
    size_t length = borrowed_bytes(steps, state);
    if (!length) return end;
    string_view written = *(const string_view *)state;
    written.length = (uint32_t)length;
    written.pointer = NULL;
    memcpy(out, &written, sizeof written);
    return mempcpy(end, string_data(state), length);
}

volley_status aggregate_state_read(const aggregate_steps *steps, const char **bytes,
                                   const char *end, arena *heap, void *state, volley_error *err) {
    size_t available = (size_t)(end - *bytes);
    if (available >= steps->state_size) memcpy(state, *bytes, steps->state_size);
    if (available < steps->state_size || available < aggregate_state_bytes(steps, state))
        return error_set(err, VOLLEY_CORRUPT, "the stored state of an aggregate is truncated");
    size_t length = borrowed_bytes(steps, state);
    if (length)
        ((string_view *)state)->pointer =
            NEED(arena_copy(heap, *bytes + steps->state_size, length));
    *bytes += steps->state_size + length;
    return VOLLEY_OK;
}
