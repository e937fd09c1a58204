/* avg(INTERVAL). */
#include "expr/aggregates/steps.h"
#include "vector/calendar.h"

typedef struct interval_sum {
    int128 months, days, micros;
    int64_t count;
} interval_sum;

static void sum_add(interval_sum *into, const interval_sum *from) {
    into->months += from->months;
    into->days += from->days;
    into->micros += from->micros;
    into->count += from->count;
}
AGGREGATE_MERGE(sum_merge, sum_add)

static void sum_add_interval(interval_sum *into, const interval *span, int128 weight) {
    sum_add(into, &(interval_sum){weight * span->months, weight * span->days, weight * span->micros,
                                  (int64_t)weight});
}

static volley_status sum_apply(int weight, UNUSED const aggregate_call *call,
                               const aggregate_input *input, UNUSED volley_error *err) {
    AGGREGATE_EACH(*input, sizeof(interval), sum_add_interval(state, item, weight));
    return VOLLEY_OK;
}
AGGREGATE_UPDATE_AND_RETRACT(sum, sum_apply)

/* What the division leaves of the months goes to days, and of the days to microseconds. Returns
 * false if that overflows. */
static bool sum_divide(const interval_sum *sum, interval *out) {
    int128 count = sum->count, month_days = sum->months % count * DAYS_PER_INTERVAL_MONTH;
    int128 day_rest = sum->days % count + month_days % count;
    int128 micros = sum->micros + day_rest % count * MICROS_PER_DAY;
    out->months = (int32_t)(sum->months / count);
    return !__builtin_add_overflow(sum->days / count + month_days / count, day_rest / count,
                                   &out->days) &&
           !__builtin_add_overflow(micros / count, micros % count * 2 / count, &out->micros);
}

static bool avg_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    const interval_sum *sum = state;
    return sum->count && sum_divide(sum, out);
}
AGGREGATE_FINISH(avg_finish_unchecked, interval, avg_result)

static volley_status avg_finish(const aggregate_call *call, const char *states, size_t stride,
                                size_t count, arena *scratch, vector *out, volley_error *err) {
    TRY(avg_finish_unchecked(call, states, stride, count, scratch, out, err));
    for (size_t i = 0; i < count; i++) {
        if (!vector_is_valid(out, i) && ((const interval_sum *)(states + i * stride))->count)
            return error_set(err, VOLLEY_BAD_VALUE, "INTERVAL overflow in avg()");
    }
    return VOLLEY_OK;
}

const aggregate_steps aggregate_avg_interval_steps = {sizeof(interval_sum), sum_update, sum_retract,
                                                      sum_merge, avg_finish};
