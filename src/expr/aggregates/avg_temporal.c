/* Averages of intervals, times and timestamps. */
#include "expr/aggregates/steps.h"
#include "vector/calendar.h"

typedef struct interval_sum {
    int128 months, days, micros;
    int64_t count;
} interval_sum;

static void interval_add(interval_sum *into, const interval_sum *from) {
    into->months += from->months;
    into->days += from->days;
    into->micros += from->micros;
    into->count += from->count;
}
AGGREGATE_MERGE(interval_merge, interval_add)

static void interval_add_item(interval_sum *into, const interval *span, int128 weight) {
    interval_add(into, &(interval_sum){weight * span->months, weight * span->days,
                                       weight * span->micros, (int64_t)weight});
}

static volley_status interval_apply(int weight, UNUSED const aggregate_call *call,
                                    const aggregate_input *input, UNUSED volley_error *err) {
    AGGREGATE_EACH(*input, sizeof(interval), interval_add_item(state, item, weight));
    return VOLLEY_OK;
}
AGGREGATE_UPDATE_AND_RETRACT(interval, interval_apply)

/* What the division leaves of the months goes to days, and of the days to microseconds. Returns
 * false if that overflows. */
static bool interval_divide(const interval_sum *sum, interval *out) {
    int128 count = sum->count, month_days = sum->months % count * DAYS_PER_INTERVAL_MONTH;
    int128 day_rest = sum->days % count + month_days % count;
    int128 micros = sum->micros + day_rest % count * MICROS_PER_DAY;
    out->months = (int32_t)(sum->months / count);
    return !__builtin_add_overflow(sum->days / count + month_days / count, day_rest / count,
                                   &out->days) &&
           !__builtin_add_overflow(micros / count, micros % count * 2 / count, &out->micros);
}

static bool interval_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    const interval_sum *sum = state;
    return sum->count && interval_divide(sum, out);
}
AGGREGATE_FINISH(interval_finish_unchecked, interval, interval_result)

static volley_status interval_finish(const aggregate_call *call, const char *states, size_t stride,
                                     size_t count, arena *scratch, vector *out, volley_error *err) {
    TRY(interval_finish_unchecked(call, states, stride, count, scratch, out, err));
    for (size_t i = 0; i < count; i++) {
        if (!vector_is_valid(out, i) && ((const interval_sum *)(states + i * stride))->count)
            return error_set(err, VOLLEY_BAD_VALUE, "INTERVAL overflow in avg()");
    }
    return VOLLEY_OK;
}

const aggregate_steps aggregate_avg_interval_steps = {
    sizeof(interval_sum), interval_update, interval_retract, interval_merge, interval_finish};

typedef struct time_sum {
    int128 ticks;
    int64_t count;
    int64_t latest_count, earliest_count; /* Of 'infinity' and '-infinity'. */
} time_sum;

static void time_add(time_sum *into, const time_sum *from) {
    into->ticks += from->ticks;
    into->count += from->count;
    into->latest_count += from->latest_count;
    into->earliest_count += from->earliest_count;
}
AGGREGATE_MERGE(time_merge, time_add)

static void time_add_item(time_sum *into, int64_t ticks, int64_t weight) {
    time_add(into,
             &(time_sum){(int128)weight * ticks, weight, ticks == TIMESTAMP_INFINITY ? weight : 0,
                         ticks == -TIMESTAMP_INFINITY ? weight : 0});
}

static volley_status time_apply(int weight, UNUSED const aggregate_call *call,
                                const aggregate_input *input, UNUSED volley_error *err) {
    AGGREGATE_EACH(*input, sizeof(int64_t), time_add_item(state, *(const int64_t *)item, weight));
    return VOLLEY_OK;
}
AGGREGATE_UPDATE_AND_RETRACT(time, time_apply)

/* An infinity outweighs every finite value, and the two together have no average. */
static bool time_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    const time_sum *sum = state;
    if (!sum->count || (sum->latest_count && sum->earliest_count)) return false;
    int64_t mean = (int64_t)(sum->ticks / sum->count) + (sum->ticks % sum->count > sum->count / 2);
    *(int64_t *)out = sum->latest_count     ? TIMESTAMP_INFINITY
                      : sum->earliest_count ? -TIMESTAMP_INFINITY
                                            : mean;
    return true;
}
AGGREGATE_FINISH(time_finish, int64_t, time_result)

const aggregate_steps aggregate_avg_time_steps = {sizeof(time_sum), time_update, time_retract,
                                                  time_merge, time_finish};
