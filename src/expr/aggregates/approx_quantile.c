/* approx_quantile, by a t-digest: the values are summed up in clusters of neighbours, which are
 * small near the extremes, where a quantile is most sensitive. The log holds the clusters, then the
 * values that have come since it was last compressed, each as a cluster of one. */
#include "expr/aggregates/fractions.h"
#include "expr/bind.h"
#include "expr/cast/cast.h"
#include "vector/hash.h"
#include "vector/selection.h"
#include <math.h>

/* A full log is compressed to between RESOLUTION and twice that many clusters. */
enum { CLUSTERS_MAX = 1024, RESOLUTION = 150 };

typedef struct cluster {
    double mean, weight;
} cluster;

/* Copies the clusters in ascending order, and gives their total weight. */
static volley_status sort_clusters(const aggregate_log *log, arena *scratch, cluster **out,
                                   double *total, volley_error *err) {
    const cluster *clusters = (const cluster *)aggregate_log_data(log);
    double *means = ALLOC(scratch, double, log->count);
    uint32_t *rows = ALLOC(scratch, uint32_t, log->count);
    *total = 0;
    for (size_t i = 0; i < log->count; i++) {
        means[i] = clusters[i].mean;
        *total += clusters[i].weight;
    }
    selection_fill(rows, 0, log->count);
    vector column = vector_flat(type_of(TYPE_DOUBLE), means, NULL);
    TRY(sort_rows(&(sort_input){&(sort_key){0}, &column, 1}, rows, log->count, scratch, err));
    *out = ALLOC(scratch, cluster, log->count);
    values_gather(*out, clusters, sizeof(cluster), rows, log->count);
    return VOLLEY_OK;
}

/* How far through the values a cluster that starts at this fraction may reach. */
static double reach_from(double fraction) {
    double angle = asin(2 * fraction - 1) + M_PI / RESOLUTION;
    return angle >= M_PI_2 ? 1 : (sin(angle) + 1) / 2;
}

static double between(double from, double to, double share) {
    double mixed = from * (1 - share) + to * share; /* Their difference could overflow. */
    return MAX(MIN(from, to), MIN(mixed, MAX(from, to)));
}

/* The least and the greatest value stay on their own. Clusters drift in the direction of the pass,
 * so that is left to chance. */
static volley_status compress(aggregate_log *log, memory_budget *budget, volley_error *err) {
    SCOPED(arena) scratch = arena_init(budget);
    cluster *sorted, *kept = (cluster *)aggregate_log_data(log);
    double total, reach = 0;
    TRY(sort_clusters(log, &scratch, &sorted, &total, err));
    double passed = 0;
    uint32_t count = 0;
    bool descends = hash_integer((uint64_t)total) & 1;
    for (size_t i = 0; i < log->count; i++) {
        cluster next = sorted[descends ? log->count - 1 - i : i];
        if (i < 2 || i + 1 == log->count || passed + next.weight > reach) {
            kept[count++] = next;
            reach = total * reach_from(passed / total);
        } else {
            cluster *last = &kept[count - 1];
            last->weight += next.weight;
            last->mean = between(last->mean, next.mean, next.weight / last->weight);
        }
        passed += next.weight;
    }
    log->count = count;
    log->length = count * (uint32_t)sizeof(cluster);
    return VOLLEY_OK;
}

static ALWAYS_INLINE volley_status add_cluster(aggregate_log *log, cluster added,
                                               aggregate_memory memory, volley_error *err) {
    if (UNLIKELY(log->count == CLUSTERS_MAX)) TRY(compress(log, memory.scratch->budget, err));
    return aggregate_log_append(log, &added, sizeof added, 1, memory.heap, err);
}

static volley_status update(UNUSED const aggregate_call *call, aggregate_states states,
                            const vector *args, size_t count, aggregate_memory memory,
                            volley_error *err) {
    aggregate_input input;
    TRY(aggregate_input_open(states, args, count, memory.scratch, &input, err));
#define ADD_EACH(type)                                                                             \
    AGGREGATE_EACH(input, sizeof(type), double number = (double)*(const type *)item;               \
                   if (isfinite(number))                                                           \
                       TRY(add_cluster(state, (cluster){number, 1}, memory, err)))
    switch (input.storage) {
    case STORAGE_I32: ADD_EACH(int32_t); break;
    case STORAGE_I64: ADD_EACH(int64_t); break;
    case STORAGE_I128: ADD_EACH(int128); break;
    default: ADD_EACH(double);
    }
#undef ADD_EACH
    return VOLLEY_OK;
}

static volley_status merge(UNUSED const aggregate_call *call, aggregate_states into,
                           const char *from, size_t from_stride, size_t count,
                           aggregate_memory memory, volley_error *err) {
    for (size_t i = 0; i < count; i++) {
        const aggregate_log *part = (const aggregate_log *)(from + i * from_stride);
        for (size_t at = 0; at < part->count; at++)
            TRY(add_cluster(aggregate_state_at(into, i),
                            ((const cluster *)aggregate_log_data(part))[at], memory, err));
    }
    return VOLLEY_OK;
}

/* A cluster's mean is taken to lie at the middle of its weight. */
static double estimate(const cluster *sorted, size_t count, double place) {
    double middle = sorted[0].weight / 2;
    for (size_t i = 0; i + 1 < count; i++) {
        double step = (sorted[i].weight + sorted[i + 1].weight) / 2;
        if (place < middle + step)
            return between(sorted[i].mean, sorted[i + 1].mean, MAX(0, place - middle) / step);
        middle += step;
    }
    return sorted[count - 1].mean;
}

/* Rounding to a double may have taken a value past the end of its type. */
static value value_near(sql_type type, double number) {
    if (type.id == TYPE_DOUBLE) return (value){type, .as.f64 = number};
    int128 max = type_storage(type) == STORAGE_I32 ? INT32_MAX : INT64_MAX, min = -max;
    if (cast_is_exact_number(type)) type_range(type, &min, &max);
    return value_from_integer(type, number >= (double)max   ? max
                                    : number <= (double)min ? min
                                                            : (int128)nearbyint(number));
}

static volley_status result(value *out, const aggregate_call *call, const void *state,
                            arena *scratch, volley_error *err) {
    const aggregate_log *log = state;
    cluster *sorted;
    double total;
    TRY(sort_clusters(log, scratch, &sorted, &total, err));
    for (uint32_t i = 0; i < call->constants.count; i++) {
        double place = call->constants.items[i].as.f64 * total;
        out[i] = value_near(call->args.items[0]->type, estimate(sorted, log->count, place));
    }
    return VOLLEY_OK;
}
FRACTIONS_FINISH(finish, result)

static const aggregate_steps steps = AGGREGATE_LOG_STEPS(
    aggregate_log, update, merge, finish, .bounded_log_bytes = 2 * sizeof(cluster) * CLUSTERS_MAX);

static sql_type result_type(sql_type type) {
    switch (type.id) {
    case TYPE_NULL:
    case TYPE_TINYINT:
    case TYPE_UTINYINT:
    case TYPE_USMALLINT:
    case TYPE_UINTEGER: return type_of(TYPE_BIGINT);
    case TYPE_UBIGINT: return type_of(TYPE_HUGEINT);
    case TYPE_FLOAT: return type_of(TYPE_DOUBLE);
    case TYPE_TIMESTAMP_S:
    case TYPE_TIMESTAMP_MS: return type_of(TYPE_TIMESTAMP);
    default: return type;
    }
}

static volley_status bind(arena *owner, aggregate_call *call, volley_error *err) {
    const expr **arg = call->args.items;
    sql_type type = result_type((*arg)->type);
    if (!type_is_numeric(type) && !cast_is_instant(type) && !type_is_time_of_day(type.id))
        return aggregate_refuse_types(call->name, arg, 1, err);
    TRY(expr_bind_cast(owner, *arg, type, false, arg, err));
    TRY(fractions_bind(owner, call, err));
    LIST_EACH (fraction, call->constants)
        if (fraction->as.f64 < 0)
            return error_set(err, VOLLEY_INVALID,
                             "the fraction of %s() must be from 0 to 1, not %g", call->name,
                             fraction->as.f64);
    return VOLLEY_OK;
}

const aggregate_def aggregate_approx_quantile_defs[] = {
    {.name = "approx_quantile",
     .params = {AGGREGATE_ANY, AGGREGATE_ANY},
     .constant_count = 1,
     .result = AGGREGATE_ANY,
     .ignores_order = true,
     .steps = &steps,
     .bind = bind,
     .doc = "Estimates a quantile of numbers or times, in 16 kB. Skips infinities and NaN.",
     .example = {"approx_quantile(x, 0.5)", "(1), (NULL), (3), (8)", "3"}},
    {0},
};
