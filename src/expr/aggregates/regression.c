/* Covariance, correlation and the line of least squares. All share one state. As in standard SQL,
 * the dependent variable y is the first argument. */
#include "expr/aggregates/steps.h"
#include <math.h>

/* The sums are of products of distances from the means, which do not cancel as plain ones would. */
typedef struct scatter {
    double count, mean_x, mean_y, xx, yy, xy;
} scatter;

static ALWAYS_INLINE void scatter_add_point(scatter *into, double x, double y) {
    double count = ++into->count, from_x = x - into->mean_x, from_y = y - into->mean_y;
    into->mean_x += from_x / count;
    into->mean_y += from_y / count;
    into->xx += from_x * (x - into->mean_x);
    into->yy += from_y * (y - into->mean_y);
    into->xy += from_x * (y - into->mean_y);
}

static volley_status scatter_update(const aggregate_call *call, aggregate_states states,
                                    const vector *args, size_t count, aggregate_memory memory,
                                    volley_error *err) {
    aggregate_rows rows;
    TRY(aggregate_rows_open(call, states, args, count, AGGREGATE_REQUIRE_ALL, memory.scratch, &rows,
                            err));
    const double *y = rows.columns[0].values, *x = rows.columns[1].values;
    for (size_t i = 0; i < rows.count; i++)
        scatter_add_point(aggregate_state_at(rows.states, i), x[i], y[i]);
    return VOLLEY_OK;
}

static void scatter_add(scatter *into, const scatter *from) {
    if (into->count == 0) {
        *into = *from;
    } else if (from->count > 0) {
        double share = from->count / (into->count + from->count), weight = into->count * share;
        double x = from->mean_x - into->mean_x, y = from->mean_y - into->mean_y;
        into->xx += from->xx + x * x * weight;
        into->yy += from->yy + y * y * weight;
        into->xy += from->xy + x * y * weight;
        into->mean_x += x * share;
        into->mean_y += y * share;
        into->count += from->count;
    }
}
AGGREGATE_MERGE(scatter_merge, scatter_add)

/* 0 / 0 would be a NaN with its sign set. */
static double ratio(double above, double below) {
    return below == 0 ? NAN : above / below;
}

static double correlation(const scatter *all) {
    return ratio(all->xy / all->count, sqrt(all->xx / all->count) * sqrt(all->yy / all->count));
}

static double slope(const scatter *all) {
    return ratio(all->xy / all->count, all->xx / all->count);
}

#define SCATTER_STEPS(name, is_defined, formula)                                                   \
    AGGREGATE_FORMULA(name, scatter, all->count > 0 && (is_defined), formula)                      \
    static const aggregate_steps name##_steps = {sizeof(scatter), scatter_update, NULL,            \
                                                 scatter_merge, name##_finish}

SCATTER_STEPS(corr, true, correlation(all));
SCATTER_STEPS(covar_pop, true, all->xy / all->count);
SCATTER_STEPS(covar_samp, all->count > 1, all->xy / (all->count - 1));
SCATTER_STEPS(regr_avgx, true, all->mean_x);
SCATTER_STEPS(regr_avgy, true, all->mean_y);
SCATTER_STEPS(regr_sxx, true, all->xx);
SCATTER_STEPS(regr_syy, true, all->yy);
SCATTER_STEPS(regr_sxy, true, all->xy);
SCATTER_STEPS(regr_slope, true, slope(all));
SCATTER_STEPS(regr_intercept, all->xx != 0 && isfinite(slope(all)),
              all->mean_y - slope(all) * all->mean_x);
SCATTER_STEPS(regr_r2, all->xx != 0, all->yy == 0 ? 1 : correlation(all) * correlation(all));

static bool count_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    *(int64_t *)out = (int64_t)((const scatter *)state)->count;
    return true;
}
AGGREGATE_FINISH(count_finish_unchecked, int64_t, count_result)

static volley_status count_finish(const aggregate_call *call, const char *states, size_t stride,
                                  size_t count, arena *scratch, vector *out, volley_error *err) {
    for (size_t i = 0; i < count; i++)
        if (((const scatter *)(states + i * stride))->count > UINT32_MAX)
            return error_set(err, VOLLEY_BAD_VALUE, "UINTEGER overflow in regr_count()");
    return count_finish_unchecked(call, states, stride, count, scratch, out, err);
}
static const aggregate_steps regr_count_steps = {sizeof(scatter), scatter_update, NULL,
                                                 scatter_merge, count_finish};

#define POINTS "(1, 1), (3, 5), (NULL, 0)"
#define SCATTER_ROW(function, description, answer)                                                 \
    {                                                                                              \
        .name = #function, .params = {TYPE_DOUBLE, TYPE_DOUBLE}, .result = TYPE_DOUBLE,            \
        .steps = &function##_steps, .doc = (description),                                          \
        .example = {#function "(y, x)", POINTS, answer},                                           \
    }

const aggregate_def aggregate_regression_defs[] = {
    SCATTER_ROW(corr, "Pearson's correlation coefficient. NaN if an argument does not vary.",
                "1.0"),
    SCATTER_ROW(covar_pop, "The covariance of a whole population.", "2.0"),
    SCATTER_ROW(covar_samp, "The covariance of a sample.", "4.0"),
    SCATTER_ROW(regr_slope, "The slope of the line that fits the points (x, y) by least squares.",
                "2.0"),
    SCATTER_ROW(regr_intercept, "The y of that line where x is 0.", "-1.0"),
    SCATTER_ROW(regr_r2, "The share of the variance of y that the line explains.", "1.0"),
    SCATTER_ROW(regr_avgx, "The mean of x over the points.", "2.0"),
    SCATTER_ROW(regr_avgy, "The mean of y over the points.", "3.0"),
    SCATTER_ROW(regr_sxx, "The sum of the squared distances of x from its mean.", "2.0"),
    SCATTER_ROW(regr_syy, "The sum of the squared distances of y from its mean.", "8.0"),
    SCATTER_ROW(regr_sxy, "The sum of the products of the distances from the two means.", "4.0"),
    {.name = "regr_count",
     .params = {TYPE_DOUBLE, TYPE_DOUBLE},
     .result = TYPE_UINTEGER,
     .counts = true,
     .steps = &regr_count_steps,
     .doc = "Counts the points: the rows in which neither argument is NULL.",
     .example = {"regr_count(y, x)", POINTS, "2"}},
    {0},
};
