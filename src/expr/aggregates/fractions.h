/* fractions.h: what exact and approximate quantiles share: the fractions that a call asks for, and
 * a result for each of them. Everything is borrowed for the call. */
#pragma once
#include "expr/aggregates/log.h"

/* A bind hook. Leaves the call's fractions as its constants, each a DOUBLE from -1 to 1; 0.5 if it
 * has none. The result has the type of the argument, or is a list if the fractions were. */
MUST_USE volley_status fractions_bind(arena *owner, aggregate_call *call, volley_error *err);

/* Writes one value of the argument's type per fraction, for a state that has input. The values
 * borrow from the state alone. */
typedef volley_status fractions_result(value *out, const aggregate_call *call, const void *state,
                                       arena *scratch, volley_error *err);

/* The call's result for one state: that value, or the list of them. */
MUST_USE volley_status fractions_give(void *out, const aggregate_call *call, const void *state,
                                      fractions_result *result, aggregate_memory memory,
                                      volley_error *err);

#define FRACTIONS_FINISH(name, result)                                                             \
    static volley_status name##_one(void *out, const aggregate_call *call, const void *state,      \
                                    aggregate_memory memory, volley_error *err) {                  \
        return fractions_give(out, call, state, result, memory, err);                              \
    }                                                                                              \
    AGGREGATE_LOG_FINISH(name, name##_one)
