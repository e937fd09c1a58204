/* position.h: errors that point at a byte of the script, counted from 1. */
#pragma once
#include "base/error.h"

/* Gives a failure this position, unless it has one. Yields the status. */
static inline volley_status sql_locate(size_t position, volley_status status, volley_error *err) {
    if (status != VOLLEY_OK && !err->position) err->position = position;
    return status;
}

#define TRY_AT(position, call) TRY(sql_locate(position, call, err))
/* Like error_set. */
#define sql_error(err, at, status, ...)                                                            \
    (error_format(err, status, __VA_ARGS__), (err)->position = (at), (status))
/* `feature` is a noun in the singular. */
#define sql_unsupported(err, at, feature)                                                          \
    sql_error(err, at, VOLLEY_UNSUPPORTED, "%s is not supported", feature)
