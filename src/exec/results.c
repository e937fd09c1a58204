#include "exec/results.h"

#include <pthread.h>

enum { LANE_BYTES_MAX = 16 << 20, LANE_SHARE_OF_BUDGET = 8 };

typedef struct queued_batch {
    arena memory; /* Holds this struct too. */
    batch rows;
    struct queued_batch *next;
} queued_batch;

/* One worker's batches, which are in order already. */
typedef struct result_lane {
    queued_batch *first, *last;
    size_t bytes;
    uint64_t next_sequence; /* What it has yet to send is not below this. */
    thread_task *parked;
} result_lane;

struct result_queue {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    result_lane *lanes;
    uint32_t lane_count;
    size_t lane_bytes_max;
    bool is_closed, is_draining;
    queued_batch *lent; /* The consumer's. */
};

static void free_batch(queued_batch *item) {
    if (!item) return;
    arena memory = item->memory;
    arena_cleanup(&memory);
}

static volley_status enqueue(exec_local *local, const batch *input, batch *output UNUSED,
                             volley_error *err) {
    result_queue *queue = local->op->state;
    SCOPED(arena) memory = arena_init(local->memory->budget);
    queued_batch *item = NEW(&memory, queued_batch);
    TRY(batch_copy(input, &memory, &memory, &item->rows, err));
    item->memory = memory;
    memory = arena_init(NULL);

    pthread_mutex_lock(&queue->lock);
    result_lane *lane = &queue->lanes[local->worker];
    *(lane->first ? &lane->last->next : &lane->first) = item;
    lane->last = item;
    lane->bytes += item->memory.held_bytes;
    if (lane->bytes > queue->lane_bytes_max) local->flow = FLOW_PAUSE;
    pthread_cond_signal(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
    return VOLLEY_OK;
}

static void advance(exec_operator *op, uint32_t worker, uint64_t sequence) {
    result_queue *queue = op->state;
    pthread_mutex_lock(&queue->lock);
    queue->lanes[worker].next_sequence = sequence;
    pthread_cond_signal(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

static bool park(exec_operator *op, uint32_t worker, thread_task *task) {
    result_queue *queue = op->state;
    pthread_mutex_lock(&queue->lock);
    bool is_full = queue->lanes[worker].bytes > queue->lane_bytes_max && !queue->is_draining;
    if (is_full) queue->lanes[worker].parked = task;
    pthread_mutex_unlock(&queue->lock);
    return is_full;
}

static queued_batch *lane_pop(result_lane *lane) {
    queued_batch *item = lane->first;
    lane->first = item->next;
    lane->bytes -= item->memory.held_bytes;
    return item;
}

static void release_queue(void *object) {
    result_queue *queue = object;
    free_batch(queue->lent);
    for (uint32_t i = 0; i < queue->lane_count; i++)
        while (queue->lanes[i].first) free_batch(lane_pop(&queue->lanes[i]));
    pthread_cond_destroy(&queue->has_changed);
    pthread_mutex_destroy(&queue->lock);
}

static size_t lane_bytes_max(const memory_budget *budget, uint32_t lane_count) {
    size_t bytes = LANE_BYTES_MAX;
    for (; budget; budget = budget->parent)
        if (budget->limit_bytes)
            bytes = MIN(bytes, budget->limit_bytes / LANE_SHARE_OF_BUDGET / lane_count);
    return bytes;
}

volley_status result_queue_create(exec_builder *builder, result_queue **out, exec_operator **sink,
                                  volley_error *err) {
    static const exec_operator_ops ops = {
        .local_size = sizeof(exec_local), .process = enqueue, .advance = advance, .park = park};
    exec_node *node = NEED(exec_new_node(builder, NULL));
    uint32_t lane_count = builder->options->thread_count;
    result_queue *queue = NEW(builder->owner, result_queue);
    *queue = (result_queue){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_changed = PTHREAD_COND_INITIALIZER,
        .lanes = NEW_ARRAY(builder->owner, result_lane, lane_count),
        .lane_count = lane_count,
        .lane_bytes_max = lane_bytes_max(builder->budget, lane_count),
    };
    for (uint32_t i = 0; i < lane_count; i++) queue->lanes[i].next_sequence = SEQUENCE_END;
    node->state = NEED(arena_defer(builder->owner, release_queue, queue));
    *sink = NEED(exec_new_operator(builder, node, &ops, NULL));
    *out = queue;
    return VOLLEY_OK;
}

void result_queue_close(result_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_signal(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

/* The lane whose first batch nothing can precede any more, if there is one. */
static result_lane *find_ready_lane(result_queue *queue) {
    result_lane *earliest = NULL;
    uint64_t still_to_come = SEQUENCE_END;
    for (result_lane *lane = queue->lanes; lane < queue->lanes + queue->lane_count; lane++) {
        if (!lane->first) {
            still_to_come = MIN(still_to_come, lane->next_sequence);
        } else if (!earliest || lane->first->rows.sequence < earliest->first->rows.sequence) {
            earliest = lane;
        }
    }
    return earliest && earliest->first->rows.sequence <= still_to_come ? earliest : NULL;
}

const batch *result_queue_next(result_queue *queue) {
    free_batch(TAKE(queue->lent));
    pthread_mutex_lock(&queue->lock);
    result_lane *lane = find_ready_lane(queue);
    for (; !lane && !queue->is_closed; lane = find_ready_lane(queue))
        pthread_cond_wait(&queue->has_changed, &queue->lock);
    if (lane) {
        queue->lent = lane_pop(lane);
        if (lane->parked && lane->bytes <= queue->lane_bytes_max / 2)
            thread_pool_submit(TAKE(lane->parked));
    }
    pthread_mutex_unlock(&queue->lock);
    return queue->lent ? &queue->lent->rows : NULL;
}

void result_queue_drain(result_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->is_draining = true;
    for (uint32_t i = 0; i < queue->lane_count; i++)
        if (queue->lanes[i].parked) thread_pool_submit(TAKE(queue->lanes[i].parked));
    while (!queue->is_closed) pthread_cond_wait(&queue->has_changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}
