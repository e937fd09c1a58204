/* The aggregate functions, and the choice among their overloads. */
#include "base/name.h"
#include "expr/aggregates/steps.h"
#include "expr/bind.h"

#define ANY_TYPE TYPE_COUNT
#define NUMBERS "(1), (NULL), (3), (5)"
#define TRUTHS "(true), (NULL), (false), (true)"
#define WORDS "(NULL), ('pear'), ('apple'), ('fig')"

static const aggregate_def aggregates[] = {
    {.name = "count",
     .result = TYPE_BIGINT,
     .counts = true,
     .steps = &aggregate_count_steps,
     .doc = "Counts the rows, or the values that are not NULL.",
     .example = {"count(x)", NUMBERS, "3"}},
    {.name = "count",
     .param = ANY_TYPE,
     .result = TYPE_BIGINT,
     .counts = true,
     .steps = &aggregate_count_steps},
    {.name = "count_if",
     .alias = "countif",
     .param = TYPE_BOOLEAN,
     .result = TYPE_HUGEINT,
     .steps = &aggregate_sum_exact_steps,
     .doc = "Counts the values that are true.",
     .example = {"count_if(x)", TRUTHS, "2"}},
    {.name = "sum",
     .param = TYPE_HUGEINT,
     .result = TYPE_HUGEINT,
     .steps = &aggregate_sum_exact_steps,
     .doc = "Adds the values. Integers and decimals add exactly, and overflow is an error.",
     .example = {"sum(x)", NUMBERS, "9"}},
    {.name = "sum",
     .param = TYPE_BOOLEAN,
     .result = TYPE_HUGEINT,
     .steps = &aggregate_sum_exact_steps},
    {.name = "sum",
     .param = TYPE_DECIMAL,
     .result = TYPE_DECIMAL,
     .steps = &aggregate_sum_exact_steps},
    {.name = "sum",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_sum_double_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_HUGEINT,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_avg_exact_steps,
     .doc = "The sum divided by the count.",
     .example = {"avg(x)", NUMBERS, "3.0"}},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_DECIMAL,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_avg_exact_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_avg_double_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_INTERVAL,
     .result = TYPE_INTERVAL,
     .steps = &aggregate_avg_interval_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIME,
     .result = TYPE_TIME,
     .steps = &aggregate_avg_time_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIMESTAMP_NS,
     .result = TYPE_TIMESTAMP_NS,
     .steps = &aggregate_avg_time_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIMESTAMP,
     .result = TYPE_TIMESTAMP,
     .steps = &aggregate_avg_time_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIMESTAMPTZ,
     .result = TYPE_TIMESTAMPTZ,
     .steps = &aggregate_avg_time_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIMESTAMPTZ_NS,
     .result = TYPE_TIMESTAMPTZ_NS,
     .steps = &aggregate_avg_time_steps},
    {.name = "avg",
     .alias = "mean",
     .param = TYPE_TIME_NS,
     .result = TYPE_TIME_NS,
     .steps = &aggregate_avg_time_steps},
    {.name = "min",
     .param = ANY_TYPE,
     .result = ANY_TYPE,
     .ignores_duplicates = true,
     .steps = aggregate_min_steps,
     .doc = "The least value.",
     .example = {"min(x)", WORDS, "apple"}},
    {.name = "max",
     .param = ANY_TYPE,
     .result = ANY_TYPE,
     .ignores_duplicates = true,
     .steps = aggregate_max_steps,
     .doc = "The greatest value. NaN is above every number.",
     .example = {"max(x)", WORDS, "pear"}},
    {.name = "any_value",
     .param = ANY_TYPE,
     .result = ANY_TYPE,
     .ignores_duplicates = true,
     .steps = aggregate_any_value_steps,
     .doc = "One of the values that are not NULL.",
     .example = {"any_value(x)", "(NULL), (7)", "7"}},
    {.name = "first",
     .alias = "arbitrary",
     .param = ANY_TYPE,
     .result = ANY_TYPE,
     .steps = aggregate_first_steps,
     .doc =
         "The first value to arrive, even if NULL. Several threads deliver rows in no set order.",
     .example = {"first(x)", NUMBERS, "1"}},
    {.name = "last",
     .param = ANY_TYPE,
     .result = ANY_TYPE,
     .steps = aggregate_last_steps,
     .doc = "The last value to arrive, even if NULL. Several threads deliver rows in no set order.",
     .example = {"last(x)", NUMBERS, "5"}},
    {.name = "bool_and",
     .param = TYPE_BOOLEAN,
     .result = TYPE_BOOLEAN,
     .ignores_duplicates = true,
     .steps = &aggregate_bool_and_steps,
     .doc = "Whether every value is true.",
     .example = {"bool_and(x)", TRUTHS, "false"}},
    {.name = "bool_or",
     .param = TYPE_BOOLEAN,
     .result = TYPE_BOOLEAN,
     .ignores_duplicates = true,
     .steps = &aggregate_bool_or_steps,
     .doc = "Whether some value is true.",
     .example = {"bool_or(x)", TRUTHS, "true"}},
    {.name = "var_samp",
     .alias = "variance",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_var_samp_steps,
     .doc = "The variance of a sample.",
     .example = {"var_samp(x)", NUMBERS, "4.0"}},
    {.name = "var_pop",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_var_pop_steps,
     .doc = "The variance of a whole population.",
     .example = {"var_pop(x)", "(1), (5)", "4.0"}},
    {.name = "stddev_samp",
     .alias = "stddev",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_stddev_samp_steps,
     .doc = "The standard deviation of a sample.",
     .example = {"stddev_samp(x)", NUMBERS, "2.0"}},
    {.name = "stddev_pop",
     .param = TYPE_DOUBLE,
     .result = TYPE_DOUBLE,
     .steps = &aggregate_stddev_pop_steps,
     .doc = "The standard deviation of a whole population.",
     .example = {"stddev_pop(x)", "(1), (5)", "2.0"}},
};

const aggregate_def *aggregate_def_at(size_t index) {
    return index < COUNT_OF(aggregates) ? &aggregates[index] : NULL;
}

const char *aggregate_name_at(size_t index) {
    const aggregate_def *row = aggregate_def_at(index / 2);
    if (!row) return NULL;
    return index % 2 && row->alias ? row->alias : row->name;
}

static bool has_name(const aggregate_def *row, const char *name) {
    return name_equal(row->name, name) || (row->alias && name_equal(row->alias, name));
}

bool aggregate_exists(const char *name) {
    for (size_t i = 0; i < COUNT_OF(aggregates); i++)
        if (has_name(&aggregates[i], name)) return true;
    return false;
}

/* The type that the row wants the argument in. Returns false if it does not take the argument. */
static bool accepts(const aggregate_def *row, const expr *arg, sql_type *wanted) {
    bool is_as_is = row->param == ANY_TYPE || row->param == arg->type.id ||
                    (row->param == TYPE_HUGEINT && type_is_integer(arg->type));
    *wanted = is_as_is ? arg->type : type_of(row->param);
    if (is_as_is) return true;
    if (row->param == TYPE_DOUBLE && type_is_numeric(arg->type)) return true;
    if (row->param == TYPE_TIMESTAMP_NS && arg->type.id == TYPE_DATE) return true;
    return row->param && arg->type.id == TYPE_NULL;
}

static volley_status make_call(arena *owner, const aggregate_def *row, const expr *arg,
                               aggregate_call *out, volley_error *err) {
    aggregate_call call = {.name = row->name,
                           .steps = row->steps,
                           .type = type_of(row->result),
                           .counts = row->counts,
                           .ignores_duplicates = row->ignores_duplicates};
    if (arg) {
        LIST_PUSH(owner, &call.args, arg);
        if (row->result == TYPE_DECIMAL)
            call.type = type_decimal(DECIMAL_DIGITS_MAX, arg->type.scale);
        if (row->result == ANY_TYPE) {
            call.type = arg->type;
            call.steps += type_storage(arg->type);
        }
    }
    *out = call;
    return VOLLEY_OK;
}

volley_status aggregate_bind(arena *owner, const char *name, const expr *const *args, size_t count,
                             aggregate_call *out, volley_error *err) {
    for (const aggregate_def *row = aggregates; row < aggregates + COUNT_OF(aggregates); row++) {
        if (!has_name(row, name) || count != (row->param ? 1 : 0)) continue;
        const expr *arg = NULL;
        sql_type wanted;
        if (count && !accepts(row, args[0], &wanted)) continue;
        if (count) TRY(expr_bind_cast(owner, args[0], wanted, false, &arg, err));
        return make_call(owner, row, arg, out, err);
    }
    if (!aggregate_exists(name))
        return error_set(err, VOLLEY_NOT_FOUND, "aggregate \"%s\" does not exist", name);
    if (count != 1)
        return error_set(err, VOLLEY_INVALID, "%s() takes one argument, not %zu", name, count);
    error_format(err, VOLLEY_INVALID, "%s() does not take an argument of type %s", name,
                 type_name(args[0]->type).text);
    return error_hint(err, "Cast the argument to a type that it takes.");
}
