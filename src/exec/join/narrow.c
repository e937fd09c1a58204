/* Searches the ranges. A bound may fail for rows that the join's other conditions keep from it. The
 * batch then gets whole buckets, and the conditions raise the error if it is due. */
#include "exec/join/ranges.h"

enum { FROM, TO, SECOND_FROM, BOUND_COUNT };

/* By left row. NULL for a bound that the join lacks. */
typedef struct bound_marks {
    uint64_t *of[BOUND_COUNT];
} bound_marks;

static volley_status mark_bounds(const join_ranges *self, join_narrower *worker, const batch *left,
                                 arena *memory, bound_marks *out, volley_error *err) {
    const join_axis *axes = self->axes;
    const expr *bounds[] = {axes[0].from, axes[0].to, axes[1].from}, *present[BOUND_COUNT];
    const int steps[] = {axes[0].skips_from, -axes[0].skips_to, axes[1].skips_from};
    expr_list exprs = {present};
    for (size_t i = 0; i < BOUND_COUNT; i++)
        if (bounds[i]) present[exprs.count++] = bounds[i];
    if (!worker->bounds)
        TRY(evaluator_create(worker->memory, exprs, worker->layout, &worker->bounds, err));
    vector values[BOUND_COUNT];
    TRY(evaluator_run(worker->bounds, left, memory, values, err));
    for (size_t i = 0, next = 0; i < BOUND_COUNT; i++) {
        if (!bounds[i]) continue;
        out->of[i] = ALLOC(memory, uint64_t, left->row_count);
        uint64_t null_mark = i == TO                            ? 0
                             : i == FROM && axes[0].keeps_nulls ? SCALE_MARK_MIN
                                                                : UINT64_MAX;
        TRY(join_scale_mark_bounds(&self->scales[i == SECOND_FROM], &values[next++],
                                   left->row_count, steps[i], null_mark, memory, out->of[i], err));
    }
    return VOLLEY_OK;
}

/* One binary search: for the first of `span` marks, from `place` on, that is above `limit`. */
typedef struct bisection {
    uint64_t limit;
    uint32_t place, span;
} bisection;

/* One level for all searches at a time, so that their loads overlap. */
static void bisect(const uint64_t *marks, bisection *searches, size_t count) {
    uint32_t widest = 0;
    for (size_t i = 0; i < count; i++) widest = MAX(widest, searches[i].span);
    for (; widest > 1; widest -= widest / 2) {
        for (bisection *at = searches; at < searches + count; at++) {
            uint32_t half = at->span / 2;
            at->place += half * (marks[at->place + half] <= at->limit);
            at->span -= half;
        }
    }
    for (bisection *at = searches; at < searches + count; at++)
        at->place += marks[at->place] <= at->limit;
}

/* Moves one end of each large range. Without bounds, it ends before the NULLs. */
static void move_ends(const uint64_t *marks, candidate_range **ranges, bisection *searches,
                      size_t count, const uint64_t *bounds, bool is_first) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        candidate_range *range = ranges[i];
        uint64_t limit = bounds ? bounds[range->probe_row] - is_first : SCALE_MARK_MAX;
        if (range->first == range->end || marks[range->first] > limit) {
            if (!is_first) range->end = range->first;
        } else if (marks[range->end - 1] <= limit) {
            if (is_first) range->first = range->end;
        } else {
            searches[kept] = (bisection){limit, range->first, range->end - range->first};
            ranges[i] = ranges[kept];
            ranges[kept++] = range;
        }
    }
    bisect(marks, searches, kept);
    for (size_t i = 0; i < kept; i++)
        *(is_first ? &ranges[i]->first : &ranges[i]->end) = searches[i].place;
}

volley_status join_ranges_narrow(const join_ranges *self, join_narrower *worker, const batch *left,
                                 const uint8_t *is_settled, arena *memory, join_search *search,
                                 volley_error *err) {
    candidate_range **large = ALLOC(memory, candidate_range *, search->range_count);
    size_t count = 0;
    for (size_t i = 0; i < search->range_count; i++) {
        candidate_range *range = large[count] = &search->ranges[i];
        count += range->end - range->first > self->small_count && !is_settled[range->probe_row];
    }
    if (!count) return VOLLEY_OK;
    bound_marks bounds = {0};
    volley_status status = mark_bounds(self, worker, left, memory, &bounds, err);
    if (status == VOLLEY_BAD_VALUE) { /* An evaluator is not used again after it fails. */
        worker->bounds = NULL;
        arena_reset(worker->memory);
        return VOLLEY_OK;
    }
    TRY(status);
    bisection *searches = ALLOC(memory, bisection, count);
    if (bounds.of[FROM]) move_ends(self->marks, large, searches, count, bounds.of[FROM], true);
    if (!self->axes[0].keeps_nulls)
        move_ends(self->marks, large, searches, count, bounds.of[TO], false);
    if (self->reach) move_ends(self->reach, large, searches, count, bounds.of[SECOND_FROM], true);
    if (self->second.level_count) search->second = &self->second;
    search->second_bounds = bounds.of[SECOND_FROM];
    return VOLLEY_OK;
}
