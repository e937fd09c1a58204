/* lambda.h: calls that take a lambda. Its body is no argument of the call, but a tree of its own in
 * node->lambda, whose column ids count its inputs from 0: the parameters, then what it captures.
 * What it captures are ordinary arguments, so no pass over expressions needs to know of lambdas.
 * Errors here carry no position, as in expr/bind.h. */
#pragma once
#include "expr/function.h"

typedef enum lambda_use { LAMBDA_TRANSFORM, LAMBDA_FILTER, LAMBDA_REDUCE } lambda_use;
typedef enum lambda_input {
    LAMBDA_ELEMENT,
    LAMBDA_POSITION, /* A BIGINT that counts from 1. */
    LAMBDA_ACCUMULATOR,
    LAMBDA_PARAMETERS_MAX
} lambda_input;

/* The row of a function whose second argument is a lambda, or NULL. Its variant is a lambda_use. */
const func_def *lambda_find_function(const char *name);

typedef struct lambda_call {
    const func_def *function;
    const expr *list;    /* Of type LIST. */
    const expr *initial; /* Of a reduction. May be NULL. */
    /* The columns that stand for the parameters in `body`. The accumulator may be NULL. */
    const expr *parameters[LAMBDA_PARAMETERS_MAX];
    const expr *body;
} lambda_call;

MUST_USE volley_status expr_bind_lambda(arena *owner, const lambda_call *call, const expr **out,
                                        volley_error *err);
