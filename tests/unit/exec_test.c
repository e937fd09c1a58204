/* What SQL cannot show of execution: sharing one thread, pausing, markers and weights. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "exec/builder.h"
#include "exec/pipeline.h"
#include "table/sources.h"

#define assert_ok(call) assert_int_equal(call, VOLLEY_OK)
static const uint64_t ENDLESS = UINT64_C(1) << 46;

typedef struct fixture {
    memory_budget budget;
    arena memory;
    plan_context plans;
    exec_options options;
    volley_error err;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = test_calloc(1, sizeof *f);
    f->plans.owner = &f->memory;
    f->options =
        (exec_options){.budget = &f->budget, .thread_count = 1, .batch_rows = BATCH_ROWS_MAX};
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    arena_cleanup(&f->memory);
    assert_int_equal(f->budget.used_bytes, 0);
    test_free(f);
    return 0;
}

static expr_list list_of(fixture *f, const expr *item) {
    return (expr_list){arena_copy(&f->memory, (const expr *[]){item}, sizeof(void *)), 1, 1};
}

static plan_node *scan_range(fixture *f, uint64_t count) {
    plan_node *scan = plan_new_node(&f->plans, PLAN_SCAN, NULL, NULL);
    assert_ok(table_open_range(&f->memory, (field){"i", type_of(TYPE_BIGINT)}, 0, 1, count,
                               &scan->scan.source, &f->err));
    scan->columns = scan->scan.reads =
        list_of(f, plan_new_column(&f->plans, "i", type_of(TYPE_BIGINT)));
    scan->scan.fields = (index_list){arena_alloc_zeroed(&f->memory, sizeof(uint32_t)), 1, 1};
    return scan;
}

static plan_node *keep_below(fixture *f, plan_node *input, int64_t bound) {
    plan_node *filter = plan_new_node(&f->plans, PLAN_FILTER, input, NULL);
    const expr *limit = expr_constant(&f->memory, value_from_integer(type_of(TYPE_BIGINT), bound));
    filter->filter.conditions =
        list_of(f, expr_compare(&f->memory, COMPARE_LT, input->columns.items[0], limit));
    filter->columns = input->columns;
    return filter;
}

static exec_query *start(fixture *f, const plan_node *plan) {
    exec_query *query;
    assert_ok(exec_query_start(&f->plans, plan, &f->options, &query, &f->err));
    return query;
}

/* Takes batches until `count` numbers have come in order from 0. */
static void expect_numbers(fixture *f, exec_query *query, int64_t count) {
    for (int64_t next = 0; next < count;) {
        const batch *rows;
        assert_ok(exec_query_next(query, &rows, &f->err));
        assert_non_null(rows);
        assert_int_equal(((const int64_t *)rows->columns[0].values)[0], next);
        next += rows->row_count;
    }
}

/* The pool has one thread, so the second query can run only if the first gives it up. */
static void run_beside(fixture *f, const plan_node *endless_plan) {
    exec_query *endless = start(f, endless_plan);
    expect_numbers(f, endless, 1);
    exec_query *brief = start(f, scan_range(f, 10000000));
    expect_numbers(f, brief, 10000000);
    exec_query_free(brief);
    exec_query_free(endless);
}

static void a_query_that_nobody_reads_holds_no_thread_and_little_memory(void **state) {
    fixture *f = *state;
    run_beside(f, scan_range(f, ENDLESS));
    assert_in_range(f->budget.peak_bytes, 1, 40 << 20);
}

static void a_busy_query_takes_turns(void **state) {
    run_beside(*state, keep_below(*state, scan_range(*state, ENDLESS), 1));
}

static void cancelling_reaches_paused_workers(void **state) {
    fixture *f = *state;
    cancel_source cancellations = {0};
    f->options.cancel = cancel_watch(&cancellations);
    f->options.thread_count = 4;
    f->budget.limit_bytes = 8 << 20;
    exec_query *query = start(f, scan_range(f, ENDLESS));
    expect_numbers(f, query, 3000000);
    cancel_request(&cancellations);
    const batch *rows;
    assert_int_equal(exec_query_next(query, &rows, &f->err), VOLLEY_CANCELLED);
    exec_query_free(query);
}

static volley_status start_epoch(exec_operator *op UNUSED, size_t *morsel_count,
                                 volley_error *err UNUSED) {
    *morsel_count = 2;
    return VOLLEY_OK;
}

static volley_status give_epoch(exec_local *local, const batch *input UNUSED, batch *output,
                                volley_error *err UNUSED) {
    static const int64_t numbers[16] = {9, 1, 8, 2}, weights[] = {1, -1, 1, 3};
    static vector column;
    column = vector_flat(type_of(TYPE_BIGINT), numbers, NULL);
    *output = local->morsel == 0 ? (batch){4, 1, &column, .weights = weights}
                                 : (batch){.closed_epoch = 7};
    return VOLLEY_OK;
}

static volley_status describe(exec_local *local, const batch *input, batch *output UNUSED,
                              volley_error *err UNUSED) {
    for (size_t i = 0; i < input->row_count; i++)
        text_printf(local->op->state, "%d*%d ", (int)vector_get(input->columns, i).as.i64,
                    (int)input->weights[i]);
    if (input->closed_epoch) text_printf(local->op->state, "end of %d", (int)input->closed_epoch);
    return VOLLEY_OK;
}

static void pipelines_carry_weights_and_markers(void **state) {
    static const exec_operator_ops source_ops = {
        .local_size = sizeof(exec_local), .process = give_epoch, .start = start_epoch};
    static const exec_operator_ops sink_ops = {.local_size = sizeof(exec_local),
                                               .process = describe};
    fixture *f = *state;
    const plan_node *plan = keep_below(f, scan_range(f, 0), 5);
    exec_builder builder = {.owner = &f->memory, .options = &f->options, .budget = &f->budget};
    assert_ok(exec_builder_init(&builder, &f->plans, &f->err));
    exec_operator *sink =
        exec_new_operator(&builder, exec_new_node(&builder, NULL), &sink_ops, NULL);
    text_builder seen = {.owner = &f->memory};
    sink->state = &seen;
    assert_ok(exec_build(&builder, plan, sink, &f->err));
    exec_operator *source = builder.stages.items[0].source;
    source->ops = &source_ops;

    pipeline running;
    pipeline_cursor cursor = {0};
    assert_ok(pipeline_start(&running, source, 0, &(size_t){0}, &f->err));
    for (pipeline_state step = PIPELINE_RUNNING; step != PIPELINE_DONE;)
        assert_ok(pipeline_push(&running, &cursor, &step, &f->err));
    assert_string_equal(text_finish(&seen), "1*-1 2*3 end of 7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_query_that_nobody_reads_holds_no_thread_and_little_memory,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_busy_query_takes_turns, set_up, tear_down),
        cmocka_unit_test_setup_teardown(cancelling_reaches_paused_workers, set_up, tear_down),
        cmocka_unit_test_setup_teardown(pipelines_carry_weights_and_markers, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
