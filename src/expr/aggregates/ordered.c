/* f(x ORDER BY y), for any f. The state logs the rows. To finish, they are sorted and shown to a
 * fresh state of the call without ORDER BY. */
#include "base/cancel.h"
#include "expr/aggregates/log.h"
#include "vector/selection.h"

/* The logged rows of some groups, in the order in which they are to be replayed. */
typedef struct replay {
    vector *columns;
    size_t row_count;
    uint32_t *rows, *groups;
} replay;

static volley_status sort_groups(const aggregate_call *call, const char *states, size_t stride,
                                 size_t count, arena *scratch, replay *out, volley_error *err) {
    out->columns = ALLOC(scratch, vector, call->args.count);
    TRY(aggregate_records_read(call, states, stride, count, scratch, out->columns, &out->row_count,
                               err));
    if (out->row_count > UINT32_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED, "%s() has too many rows to sort", call->name);
    out->rows = ALLOC(scratch, uint32_t, out->row_count);
    out->groups = ALLOC(scratch, uint32_t, out->row_count);
    selection_fill(out->rows, 0, out->row_count);
    sort_input keys = {call->order.items, out->columns + call->unordered->args.count,
                       call->order.count};
    SCOPED(arena) sorting = arena_init(scratch->budget);
    for (size_t group = 0, first = 0; group < count; group++) {
        size_t size = ((const aggregate_log *)(states + group * stride))->count;
        arena_reset(&sorting);
        TRY(sort_rows(&keys, out->rows + first, size, &sorting, err));
        for (size_t end = first + size; first < end; first++) out->groups[first] = (uint32_t)group;
    }
    return VOLLEY_OK;
}

static volley_status ordered_finish(const aggregate_call *call, const char *states, size_t stride,
                                    size_t count, arena *scratch, vector *out, volley_error *err) {
    const aggregate_call *inner = call->unordered;
    SCOPED(arena) sorted = arena_init(scratch->budget);
    SCOPED(arena) gathered = arena_init(scratch->budget);
    replay all;
    TRY(sort_groups(call, states, stride, count, &sorted, &all, err));
    aggregate_states fresh = {.stride = ROUND_UP(inner->steps->state_size, sizeof(uint64_t)),
                              .group_count = count};
    fresh.base = NEW_ARRAY(scratch, char, count *fresh.stride);
    for (size_t first = 0; first < all.row_count; first += BATCH_ROWS_MAX) {
        TRY(cancel_poll(err));
        arena_reset(&gathered);
        batch args = {.column_count = inner->args.count, .columns = all.columns};
        TRY(batch_gather(&args, all.rows + first, MIN(BATCH_ROWS_MAX, all.row_count - first),
                         &gathered, &args, err));
        fresh.groups = all.groups + first;
        TRY(inner->steps->update(inner, fresh, args.columns, args.row_count,
                                 (aggregate_memory){scratch, &gathered}, err));
    }
    return inner->steps->finish(inner, fresh.base, fresh.stride, count, scratch, out, err);
}

const aggregate_steps aggregate_ordered_steps = AGGREGATE_LOG_STEPS(
    aggregate_log, aggregate_records_update, aggregate_log_merge, ordered_finish);
