#include "base/thread_pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { STACK_BYTES = 16 << 20 }; /* Room for the deepest expression that the binder accepts. */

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

static int start_thread_locked(void) {
    sigset_t all_signals; /* They belong to the program's own threads. */
    sigfillset(&all_signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setsigmask_np(&attributes, &all_signals);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    pool.thread_count += !failure;
    pool.idle_count += !failure;
    return failure;
}

volley_status thread_pool_reserve(size_t thread_count, volley_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&pool.lock);
    pool.thread_count_max = MAX(pool.thread_count_max, thread_count);
    int failure = pool.thread_count ? 0 : start_thread_locked();
    pthread_mutex_unlock(&pool.lock);
    if (!failure) return VOLLEY_OK;
    return error_set(err, VOLLEY_IO, "could not start a thread: %s", strerror(failure));
}

void thread_pool_submit(thread_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&pool.lock);
    *(pool.first ? &pool.last->next : &pool.first) = task;
    pool.last = task;
    pool.queued_count++;
    /* If the system refuses a thread, those that exist do the work. */
    if (thread_pool_is_contended() && pool.thread_count < pool.thread_count_max &&
        start_thread_locked() != 0)
        pool.thread_count_max = pool.thread_count;
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&pool.has_task);
}

bool thread_pool_is_contended(void) {
    return pool.queued_count > pool.idle_count;
}
