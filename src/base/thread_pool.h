/* thread_pool.h: the process's worker threads, shared by all queries. Tasks run in the order they
 * were submitted and a long one submits itself again, so queries take turns. Thread-safe. */
#pragma once
#include "base/error.h"

/* Embedded in whatever it runs. It is queued at most once at a time. */
typedef struct thread_task {
    void (*run)(struct thread_task *task);
    struct thread_task *next;
} thread_task;

/* Lets the pool grow to this many threads, and makes sure of one. The others start when a task
 * would wait for them, so a small query on a large machine does not pay for every core. */
MUST_USE volley_status thread_pool_reserve(size_t thread_count, volley_error *err);
void thread_pool_submit(thread_task *task);
/* Whether a task is waiting for a thread. */
bool thread_pool_is_contended(void);
