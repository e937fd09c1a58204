#include "base/thread_pool.h"

#include "base/thread.h"
#include <stdatomic.h>

#define POOL_EMPTY                                                                                 \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .has_task = PTHREAD_COND_INITIALIZER }
static struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t has_task;
    thread_task *first, *last;
    size_t thread_count, thread_count_max;
    atomic_size_t queued_count, idle_count; /* A thread that is starting counts as idle. */
} pool = POOL_EMPTY;

static void *serve(void *unused UNUSED) {
    pthread_mutex_lock(&pool.lock);
    for (;; pool.idle_count++) {
        while (!pool.first) pthread_cond_wait(&pool.has_task, &pool.lock);
        pool.idle_count--;
        pool.queued_count--;
        thread_task *task = pool.first;
        pool.first = task->next;
        pthread_mutex_unlock(&pool.lock);
        task->run(task);
        pthread_mutex_lock(&pool.lock);
    }
    return NULL;
}

/* A forked child inherits none of the threads. */
static void forget_threads(void) {
    pool = (struct thread_pool)POOL_EMPTY;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

static volley_status start_thread_locked(volley_error *err) {
    pthread_t thread;
    TRY(thread_start(serve, NULL, &thread, err));
    pthread_detach(thread);
    pool.thread_count++;
    pool.idle_count++;
    return VOLLEY_OK;
}

volley_status thread_pool_reserve(size_t thread_count, volley_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&pool.lock);
    pool.thread_count_max = MAX(pool.thread_count_max, thread_count);
    volley_status status = pool.thread_count ? VOLLEY_OK : start_thread_locked(err);
    pthread_mutex_unlock(&pool.lock);
    return status;
}

void thread_pool_submit(thread_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&pool.lock);
    *(pool.first ? &pool.last->next : &pool.first) = task;
    pool.last = task;
    pool.queued_count++;
    /* If the system refuses a thread, those that exist do the work. */
    volley_error ignored;
    if (thread_pool_is_contended() && pool.thread_count < pool.thread_count_max &&
        start_thread_locked(&ignored) != VOLLEY_OK)
        pool.thread_count_max = pool.thread_count;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&pool.has_task);
}

bool thread_pool_is_contended(void) {
    return pool.queued_count > pool.idle_count;
}
