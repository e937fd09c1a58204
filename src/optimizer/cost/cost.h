/* cost.h: what a hash join costs, in nanoseconds of one core. Scans are left out: they decompress
 * nearly the same pages in any order of joins. */
#pragma once
#include "optimizer/cost/estimate.h"

typedef enum key_form {
    KEY_NONE,  /* Every pair of rows is tried. */
    KEY_DENSE, /* One integer of a modest range, which a bitmap indexes. */
    KEY_HASHED,
} key_form;

typedef struct join_shape {
    key_form form;
    double probe_rows, build_rows;
    double build_bytes; /* Per row. */
    double selectivity; /* Over all pairs. */
    bool filters_probe; /* A runtime filter drops the probe rows that have no match. */
    double probe_work;  /* Under the probe side, and saved in step with the rows dropped. */
} join_shape;

double opt_join_cost(join_shape shape);
/* Of passing on rows of this size. */
double opt_output_cost(double rows, double bytes);
/* The form of a key that consists of this one expression. */
key_form opt_key_form(const opt_context *ctx, const expr *key);
/* The work in an estimated tree that a runtime filter on `key` would reduce. */
double opt_reducible_work(const plan_node *node, const expr *key);

/* The shapes of an estimated join as it stands, and flipped. */
void opt_join_shapes(const opt_context *ctx, const plan_node *join, join_shape shapes[2]);
MUST_USE volley_status opt_flip_if_cheaper(opt_context *ctx, plan_node *join,
                                           const join_shape shapes[2], volley_error *err);
