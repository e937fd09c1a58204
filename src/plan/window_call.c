#include "plan/window_call.h"

window_call window_row_number(uint32_t partition_key_count) {
    return (window_call){.function = WINDOW_ROW_NUMBER,
                         .call = {.name = "row_number", .type = type_of(TYPE_BIGINT)},
                         .partition_key_count = partition_key_count,
                         .frame = FRAME_DEFAULT};
}

bool window_call_spans_partition(const window_call *call) {
    frame_shape frame = call->frame;
    bool all_are_peers =
        frame.unit != FRAME_ROWS && call->peer_key_count == call->partition_key_count;
    for (size_t side = 0; side < 2; side++)
        if (frame_edge_has_offset(frame.edges[side]) ||
            (frame.edges[side] == FRAME_CURRENT_ROW && !all_are_peers))
            return false;
    return frame.exclusion == FRAME_EXCLUDE_NONE;
}

bool window_call_reads_peers(const window_call *call) {
    if (call->function < WINDOW_FIRST_VALUE)
        return call->function >= WINDOW_RANK && call->function <= WINDOW_CUME_DIST;
    frame_shape frame = call->frame;
    bool is_bounded =
        frame.edges[0] != FRAME_UNBOUNDED_PRECEDING || frame.edges[1] != FRAME_UNBOUNDED_FOLLOWING;
    return (is_bounded && frame.unit != FRAME_ROWS) || frame.exclusion >= FRAME_EXCLUDE_GROUP;
}

volley_status window_call_each_expr(window_call *call, window_expr_visitor *visit, void *context,
                                    volley_error *err) {
    LIST_EACH (arg, call->call.args) TRY(visit(context, arg, err));
    const expr **optional[] = {&call->call.filter, &call->offsets[0], &call->offsets[1],
                               &call->range_key};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (*optional[i]) TRY(visit(context, optional[i], err));
    return VOLLEY_OK;
}

void frame_print(text_builder *text, frame_shape frame,
                 void (*print)(text_builder *text, const void *context, size_t side),
                 const void *context) {
    static const char *const units[] = {"RANGE", "ROWS", "GROUPS"};
    static const char *const edges[] = {"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW",
                                        " FOLLOWING", "UNBOUNDED FOLLOWING"};
    static const char *const exclusions[] = {"", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP",
                                             " EXCLUDE TIES"};
    text_put(text, units[frame.unit]);
    for (size_t side = 0; side < 2; side++) {
        text_put(text, side ? " AND " : " BETWEEN ");
        if (frame_edge_has_offset(frame.edges[side])) print(text, context, side);
        text_put(text, edges[frame.edges[side]]);
    }
    text_put(text, exclusions[frame.exclusion]);
}

bool window_call_equal(const window_call *a, const window_call *b) {
    if (a->function != b->function || a->ignores_nulls != b->ignores_nulls ||
        a->partition_key_count != b->partition_key_count ||
        a->peer_key_count != b->peer_key_count || !frame_shape_equal(a->frame, b->frame) ||
        !expr_equal_optional(a->offsets[0], b->offsets[0]) ||
        !expr_equal_optional(a->offsets[1], b->offsets[1]) ||
        !expr_equal_optional(a->range_key, b->range_key))
        return false;
    return a->function == WINDOW_AGGREGATE ? aggregate_call_equal(&a->call, &b->call)
                                           : expr_lists_equal(a->call.args, b->call.args);
}
