/* string_agg. Every value is logged after its separator, so that logs can be joined end to end,
 * and the first separator is left out of the result. */
#include "expr/aggregates/log.h"
#include "expr/bind.h"

typedef struct joined_text {
    aggregate_log log;
    uint32_t first_separator_bytes;
    bool has_values;
} joined_text;

static void note_first(joined_text *text, uint32_t separator_bytes) {
    if (!text->has_values) text->first_separator_bytes = separator_bytes;
    text->has_values = true;
}

static volley_status joined_update(const aggregate_call *call, aggregate_states states,
                                   const vector *args, size_t count, aggregate_memory memory,
                                   volley_error *err) {
    static const string_view comma = {.inline_length = 1, .bytes = ","};
    aggregate_rows rows;
    TRY(aggregate_rows_open(call, states, args, count, AGGREGATE_REQUIRE_ALL, memory.scratch, &rows,
                            err));
    const string_view *strings = rows.columns[0].values;
    const string_view *separators = call->args.count > 1 ? rows.columns[1].values : NULL;
    for (size_t i = 0; i < rows.count; i++) {
        aggregate_log_prefetch(&rows, i);
        joined_text *text = aggregate_state_at(rows.states, i);
        const string_view *separator = separators ? &separators[i] : &comma;
        char *end;
        TRY(aggregate_log_extend(&text->log, (size_t)separator->length + strings[i].length,
                                 memory.heap, &end, err));
        memcpy(mempcpy(end, string_data(separator), separator->length), string_data(&strings[i]),
               strings[i].length);
        note_first(text, separator->length);
    }
    return VOLLEY_OK;
}

static volley_status joined_merge(const aggregate_call *call, aggregate_states into,
                                  const char *from, size_t from_stride, size_t count,
                                  aggregate_memory memory, volley_error *err) {
    for (size_t i = 0; i < count; i++) {
        const joined_text *part = (const joined_text *)(from + i * from_stride);
        if (part->has_values) note_first(aggregate_state_at(into, i), part->first_separator_bytes);
    }
    return aggregate_log_merge(call, into, from, from_stride, count, memory, err);
}

static bool joined_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    const joined_text *text = state;
    *(string_view *)out = string_make(aggregate_log_data(&text->log) + text->first_separator_bytes,
                                      text->log.length - text->first_separator_bytes);
    return text->has_values;
}
AGGREGATE_FINISH(joined_finish_unchecked, string_view, joined_result)

static volley_status joined_finish(const aggregate_call *call, const char *states, size_t stride,
                                   size_t count, arena *scratch, vector *out, volley_error *err) {
    for (size_t i = 0; i < count; i++)
        if (((const joined_text *)(states + i * stride))->log.length > STRING_LENGTH_MAX)
            return error_set(err, VOLLEY_LIMIT_EXCEEDED, "a result of string_agg() is over 2 GB");
    return joined_finish_unchecked(call, states, stride, count, scratch, out, err);
}

static const aggregate_steps joined_steps =
    AGGREGATE_LOG_STEPS(joined_text, joined_update, joined_merge, joined_finish);

static volley_status bind_as_text(arena *owner, aggregate_call *call, volley_error *err) {
    return expr_bind_cast(owner, call->args.items[0], call->type, false, call->args.items, err);
}

#define JOINED_ROW                                                                                 \
    .name = "string_agg", .aliases = {"group_concat", "listagg"}, .result = TYPE_VARCHAR,          \
    .steps = &joined_steps, .shows_order = true, .bind = bind_as_text

const aggregate_def aggregate_string_defs[] = {
    {JOINED_ROW, .params = {AGGREGATE_ANY},
     .doc = "Joins the values as text, with a comma or the given separator between them.",
     .example = {"string_agg(x, '-' ORDER BY x)", "('b'), (NULL), ('a')", "a-b"}},
    {JOINED_ROW, .params = {AGGREGATE_ANY, TYPE_VARCHAR}},
    {0},
};
