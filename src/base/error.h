/* error.h: the function that detects a failure fills `err`; its callers pass the status up. */
#pragma once
#include "base/compiler.h"
#include "volley.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        volley_status PASTE(status_, __LINE__) = (call);                                           \
        if (UNLIKELY(PASTE(status_, __LINE__) != VOLLEY_OK)) return PASTE(status_, __LINE__);      \
    } while (0)

/* Yields a pointer that something allocated, or returns from the caller if it is NULL. */
#define NEED(pointer) NEED_AS(pointer, PASTE(needed_, __COUNTER__))
#define NEED_AS(pointer, name)                                                                     \
    ({                                                                                             \
        __auto_type name = (pointer);                                                              \
        if (UNLIKELY(!name)) return error_out_of_memory(err);                                      \
        name;                                                                                      \
    })

/* Resets `err` to a new message and yields `status`. The message has no leading capital or full
 * stop. A macro, so that the compiler sees that a failure is never VOLLEY_OK. */
#define error_set(err, status, ...) (error_format(err, status, __VA_ARGS__), (status))
#define error_out_of_memory(err) error_set(err, VOLLEY_OUT_OF_MEMORY, "out of memory")
__attribute__((cold))
PRINTF(3) void error_format(volley_error *err, volley_status status, const char *format, ...);

/* These add to an error that is set, and return its status. Details and hints are sentences. */
PRINTF(2) volley_status error_detail(volley_error *err, const char *format, ...);
PRINTF(2) volley_status error_hint(volley_error *err, const char *format, ...);
/* Puts the text before the message, for a caller that knows which object failed. */
PRINTF(2) volley_status error_prefix(volley_error *err, const char *format, ...);
