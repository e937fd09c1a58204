/* estimate.h: how many rows a node gives. Estimates steer choices and never change a result, so
 * they may trust statistics. What they learn is kept in the optimizer's context. */
#pragma once
#include "optimizer/context.h"

/* What is known of a column where it is defined. Filters above that do not change it. */
typedef struct column_facts {
    key_range range;    /* Of the stored integers. */
    double distinct;    /* An upper bound. */
    double source_rows; /* Of the table or aggregate that it comes from. */
    double rows_left;   /* Of those, if opt_key_facts gave these facts. Otherwise 0. */
    double bytes;       /* Per value. */
    double mean_total;  /* Of a count or an exact sum over groups, as it is stored. Otherwise 0. */
} column_facts;

column_facts opt_facts(const opt_context *ctx, const expr *tree);
double opt_row_bytes(const opt_context *ctx, expr_list columns);

/* Sets estimated_rows, and the facts of the columns that the node defines, from its inputs'. */
MUST_USE volley_status opt_estimate(opt_context *ctx, plan_node *node, volley_error *err);
/* Keeps a number of rows at least 1, and finite under further joins. */
double opt_clamp_rows(double rows);

/* The facts of a key of rows that have been filtered to this many. */
column_facts opt_key_facts(const opt_context *ctx, const expr *key, double rows);
/* The number of values that the two sides of an equality draw from. */
double opt_key_domain(column_facts a, column_facts b);
/* Of a composite key: there are no more combinations than the smaller table has rows. */
double opt_composite_domain(double product, double largest, double source_rows);
/* The share of all pairs of rows that agree in the join's keys. */
double opt_key_selectivity(const opt_context *ctx, const plan_node *join);
/* The share of its left rows that a semi or anti join keeps. */
double opt_semi_selectivity(const opt_context *ctx, const plan_node *join);

/* The share of rows that pass all conditions. If they are over a `scan`, which may be NULL, those
 * that statistics cannot judge are tried on some of its rows. */
MUST_USE volley_status opt_selectivity(opt_context *ctx, expr_list conditions,
                                       const plan_node *scan, double *out, volley_error *err);
/* Fails as the table or the conditions do. */
MUST_USE volley_status opt_sample(opt_context *ctx, const plan_node *scan, expr_list conditions,
                                  double *selectivity, volley_error *err);
