/* Statistics of one column of doubles, beyond its mean and variance. */
#include "expr/aggregates/steps.h"
#include <math.h>

/* Defines an update step from a function that adds a number to a state. */
#define UPDATE_BY_NUMBER(name, add)                                                                \
    static volley_status name(UNUSED const aggregate_call *call, aggregate_states states,          \
                              const vector *args, size_t count, aggregate_memory memory,           \
                              volley_error *err) {                                                 \
        aggregate_input input;                                                                     \
        TRY(aggregate_input_open(states, args, count, memory.scratch, &input, err));               \
        AGGREGATE_EACH(input, sizeof(double), add(state, *(const double *)item));                  \
        return VOLLEY_OK;                                                                          \
    }

#define STATISTIC_STEPS(name, type, update, is_defined, formula)                                   \
    AGGREGATE_FORMULA(name, type, is_defined, formula)                                             \
    static const aggregate_steps name##_steps = {sizeof(type), update, NULL, type##_merge,         \
                                                 name##_finish}

/* Sums of the powers of the distances from the mean. */
typedef struct shape {
    double count, mean, squares, cubes, fourths;
} shape;

/* Each side's sums are moved to the common mean by the binomial theorem. */
static ALWAYS_INLINE void shape_move(shape *into, const shape *from, double by) {
    into->squares += from->squares + from->count * by * by;
    into->cubes += from->cubes + by * (3 * from->squares + from->count * by * by);
    into->fourths +=
        from->fourths + by * (4 * from->cubes + by * (6 * from->squares + from->count * by * by));
}

static ALWAYS_INLINE void shape_add(shape *into, const shape *from) {
    if (into->count == 0) {
        *into = *from;
    } else if (from->count > 0) {
        shape both = {.count = into->count + from->count};
        double step = (from->mean - into->mean) / both.count;
        both.mean = into->mean + step * from->count;
        shape_move(&both, into, -step * from->count);
        shape_move(&both, from, step * into->count);
        *into = both;
    }
}
AGGREGATE_MERGE(shape_merge, shape_add)

static ALWAYS_INLINE void shape_add_number(shape *into, double number) {
    shape_add(into, &(shape){.count = 1, .mean = number});
}
UPDATE_BY_NUMBER(shape_update, shape_add_number)

static double skewness(const shape *all) {
    double n = all->count;
    return n * sqrt(n - 1) / (n - 2) * (all->cubes / all->squares) / sqrt(all->squares);
}

static double excess_kurtosis(const shape *all) {
    return all->count * (all->fourths / all->squares) / all->squares - 3;
}

static double sample_kurtosis(const shape *all) {
    double n = all->count;
    return (n - 1) * ((n + 1) * excess_kurtosis(all) + 6) / ((n - 2) * (n - 3));
}

STATISTIC_STEPS(skewness, shape, shape_update, all->count > 2 && all->squares != 0, skewness(all));
STATISTIC_STEPS(kurtosis, shape, shape_update, all->count > 3 && all->squares != 0,
                sample_kurtosis(all));
STATISTIC_STEPS(kurtosis_pop, shape, shape_update, all->squares != 0, excess_kurtosis(all));
STATISTIC_STEPS(sem, shape, shape_update, all->count > 0,
                sqrt(all->squares / all->count) / sqrt(all->count));

/* A sum, and what its additions have rounded away. */
typedef struct careful_sum {
    double count, total, lost;
} careful_sum;

static ALWAYS_INLINE void careful_sum_add(careful_sum *into, const careful_sum *from) {
    double total = into->total + from->total, taken = total - into->total;
    into->lost += (into->total - (total - taken)) + (from->total - taken) + from->lost;
    into->total = total;
    into->count += from->count;
}
AGGREGATE_MERGE(careful_sum_merge, careful_sum_add)

static ALWAYS_INLINE void careful_sum_add_number(careful_sum *into, double number) {
    careful_sum_add(into, &(careful_sum){1, number, 0});
}
UPDATE_BY_NUMBER(careful_sum_update, careful_sum_add_number)

static ALWAYS_INLINE void careful_sum_add_log(careful_sum *into, double number) {
    careful_sum_add_number(into, number < 0 ? NAN : log(number));
}
UPDATE_BY_NUMBER(log_sum_update, careful_sum_add_log)

static double careful_total(const careful_sum *all) {
    return isfinite(all->total) ? all->total + all->lost : all->total;
}

STATISTIC_STEPS(fsum, careful_sum, careful_sum_update, all->count > 0, careful_total(all));
STATISTIC_STEPS(favg, careful_sum, careful_sum_update, all->count > 0,
                careful_total(all) / all->count);
STATISTIC_STEPS(geomean, careful_sum, log_sum_update, all->count > 0,
                exp(careful_total(all) / all->count));

typedef struct product {
    double total;
    bool has_total;
} product;

static ALWAYS_INLINE void product_add_number(product *into, double number) {
    *into = (product){into->has_total ? into->total * number : number, true};
}
UPDATE_BY_NUMBER(product_update, product_add_number)

static void product_add(product *into, const product *from) {
    if (from->has_total) product_add_number(into, from->total);
}
AGGREGATE_MERGE(product_merge, product_add)
STATISTIC_STEPS(product, product, product_update, all->has_total, all->total);

typedef struct weighted_sum {
    double count, total, weight;
} weighted_sum;

static ALWAYS_INLINE void weighted_sum_add(weighted_sum *into, const weighted_sum *from) {
    into->count += from->count;
    into->total += from->total;
    into->weight += from->weight;
}
AGGREGATE_MERGE(weighted_sum_merge, weighted_sum_add)

static volley_status weighted_sum_update(const aggregate_call *call, aggregate_states states,
                                         const vector *args, size_t count, aggregate_memory memory,
                                         volley_error *err) {
    aggregate_rows rows;
    TRY(aggregate_rows_open(call, states, args, count, AGGREGATE_REQUIRE_ALL, memory.scratch, &rows,
                            err));
    const double *numbers = rows.columns[0].values, *weights = rows.columns[1].values;
    for (size_t i = 0; i < rows.count; i++)
        weighted_sum_add(aggregate_state_at(rows.states, i),
                         &(weighted_sum){1, numbers[i] * weights[i], weights[i]});
    return VOLLEY_OK;
}
STATISTIC_STEPS(weighted_avg, weighted_sum, weighted_sum_update, all->count > 0,
                all->total / all->weight);

#define STATISTIC_ROW(function)                                                                    \
    .name = #function, .params = {TYPE_DOUBLE}, .result = TYPE_DOUBLE, .steps = &function##_steps
#define CANCELLING "(1e100), (3), (-1e100)"

const aggregate_def aggregate_statistics_defs[] = {
    {STATISTIC_ROW(skewness), .doc = "The skewness of a sample of three values or more.",
     .example = {"round(skewness(x), 3)", "(1), (2), (4), (9)", "1.331"}},
    {STATISTIC_ROW(kurtosis), .doc = "The excess kurtosis of a sample of four values or more.",
     .example = {"round(kurtosis(x), 3)", "(1), (2), (4), (9)", "1.5"}},
    {STATISTIC_ROW(kurtosis_pop), .doc = "The excess kurtosis of a whole population.",
     .example = {"kurtosis_pop(x)", "(1), (3)", "-2.0"}},
    {STATISTIC_ROW(sem),
     .doc = "The standard error of the mean: `stddev_pop` over the square root of the count.",
     .example = {"round(sem(x), 3)", "(1), (1), (5), (5)", "1.0"}},
    {STATISTIC_ROW(fsum), .aliases = {"kahan_sum", "sumkahan"},
     .doc = "A sum that makes up for the rounding of its additions.",
     .example = {"fsum(x)", CANCELLING, "3.0"}},
    {STATISTIC_ROW(favg), .doc = "`fsum` divided by the count.",
     .example = {"favg(x)", CANCELLING, "1.0"}},
    {STATISTIC_ROW(geomean), .aliases = {"geometric_mean"}, .doc = "The geometric mean.",
     .example = {"round(geomean(x), 3)", "(2), (8)", "4.0"}},
    {STATISTIC_ROW(product), .doc = "Multiplies the values.",
     .example = {"product(x)", "(2), (NULL), (8)", "16.0"}},
    {.name = "weighted_avg",
     .aliases = {"wavg"},
     .params = {TYPE_DOUBLE, TYPE_DOUBLE},
     .result = TYPE_DOUBLE,
     .steps = &weighted_avg_steps,
     .doc = "The mean of the first argument, with the second as its weight.",
     .example = {"weighted_avg(x, y)", "(1, 3), (5, 1)", "2.0"}},
    {0},
};
