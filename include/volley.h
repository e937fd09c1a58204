/* volley.h: the public interface of libvolley. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define VOLLEY_API __attribute__((visibility("default")))

/* Programs branch on the status; the text of an error is for people. */
typedef enum volley_status {
    VOLLEY_OK = 0,
    VOLLEY_SYNTAX,         /* The text is not SQL. */
    VOLLEY_NOT_FOUND,      /* No such column, table, function, setting or file. */
    VOLLEY_INVALID,        /* Well formed, but wrong: mismatched types, a bad setting. */
    VOLLEY_BAD_VALUE,      /* Overflow, division by zero, a failed cast. */
    VOLLEY_CORRUPT,        /* A file is damaged or is not in its format. */
    VOLLEY_IO,             /* The operating system refused a read or a write. */
    VOLLEY_UNSUPPORTED,    /* Valid, but Volley does not implement it. */
    VOLLEY_LIMIT_EXCEEDED, /* Input past a documented limit. */
    VOLLEY_OUT_OF_MEMORY,  /* The `memory` setting, or the machine, is too small. */
    VOLLEY_CANCELLED,
} volley_status;

/* Owned by the caller, and filled only when a call fails. Absent parts are empty or zero. */
typedef struct volley_error {
    volley_status status;
    size_t position; /* The byte of the SQL text at fault, counted from 1. */
    char message[1024];
    char detail[512];
    char hint[256];
} volley_error;
