/* results.h: the last sink of a query. It hands the workers' batches to one consumer in the order
 * of their sequence numbers, and pauses a worker that gets too far ahead. */
#pragma once
#include "exec/builder.h"

typedef struct result_queue result_queue;

/* The queue lives in the builder's arena. */
MUST_USE volley_status result_queue_create(exec_builder *builder, result_queue **out,
                                           exec_operator **sink, volley_error *err);
/* Called once no worker is left. From then on the consumer may free the query. */
void result_queue_close(result_queue *queue);

/* Waits for a batch, which is valid until the next call. NULL once the queue is closed and empty.
 */
const batch *result_queue_next(result_queue *queue);
/* Lets every paused worker go on, and waits until the queue is closed. */
void result_queue_drain(result_queue *queue);
