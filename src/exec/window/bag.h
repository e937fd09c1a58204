/* bag.h: the rows of a moving frame, in a form that they can enter and leave one by one, for an
 * aggregate that cannot retract. A bag lives in its heap, and one thread uses it. What rows leave
 * behind stays there, so the owner starts a new bag now and then. */
#pragma once
#include "exec/window/aggregate.h"

typedef struct window_bag {
    const struct window_bag_ops *ops;
    const aggregate_call *call;
    arena *heap;
} window_bag;

typedef struct window_bag_ops {
    size_t size; /* Of a struct that begins with the bag. It is empty while the rest is zeros. */
    /* Under DISTINCT, `numbers` has a small number for each row's value. */
    volley_status (*change)(window_bag *self, const window_slice *rows, const uint32_t *numbers,
                            bool is_entering, arena *scratch, volley_error *err);
    /* The result borrows from the bag and from `scratch`. */
    volley_status (*finish)(const window_bag *self, arena *scratch, value *out, volley_error *err);
} window_bag_ops;

/* For an aggregate with `finish_ranked`; with `finish_counted` and without DISTINCT; and with
 * DISTINCT and a state of fixed size. */
extern const window_bag_ops window_ranked_bag, window_frequency_bag, window_distinct_bag;
