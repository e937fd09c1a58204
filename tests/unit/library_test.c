/* The lifetimes that volley.h promises, where the sanitizers can watch them. */
#include "volley.h"
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static volley_connection *open_connection(void) {
    volley_connection *connection;
    volley_error err;
    assert_int_equal(volley_connection_open(&connection, &err), VOLLEY_OK);
    return connection;
}

static struct ArrowArrayStream query(volley_connection *connection, const char *sql) {
    struct ArrowArrayStream stream;
    volley_error err;
    assert_int_equal(volley_connection_query(connection, sql, &stream, &err), VOLLEY_OK);
    return stream;
}

static void release_in_order(const int *order) {
    volley_connection *connection = open_connection();
    struct ArrowArrayStream stream =
        query(connection, "SELECT range AS a, range + 5 AS b FROM range(1000000000000)");
    struct ArrowSchema schema;
    struct ArrowArray batch;
    assert_int_equal(stream.get_schema(&stream, &schema), 0);
    assert_int_equal(stream.get_next(&stream, &batch), 0);
    struct ArrowArray moved = *batch.children[1];
    batch.children[1]->release = NULL;

    for (int step = 0; step < 4; step++) {
        switch (order[step]) {
        case 0: volley_connection_close(connection); break;
        case 1: stream.release(&stream); break;
        case 2: batch.release(&batch); break;
        default: moved.release(&moved);
        }
        if (batch.release) assert_int_equal(((const int64_t *)batch.children[0]->buffers[1])[0], 0);
        if (moved.release) assert_int_equal(((const int64_t *)moved.buffers[1])[0], 5);
    }
    assert_string_equal(schema.children[1]->name, "b");
    schema.release(&schema);
    assert_true(!stream.release && !batch.release && !moved.release && !schema.release);
}

static void any_order_of_release_is_safe(void **state) {
    (void)state;
    for (int code = 0; code < 256; code++) {
        int order[] = {code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6};
        if ((1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3]) == 15)
            release_in_order(order);
    }
}

static void a_cancellation_reaches_open_streams_alone(void **state) {
    (void)state;
    volley_connection *connection = open_connection();
    struct ArrowArrayStream before = query(connection, "SELECT * FROM range(1000000000000)");
    assert_null(volley_stream_error(&before));
    volley_connection_cancel(connection);
    struct ArrowArrayStream after = query(connection, "SELECT 1");
    struct ArrowArray batch;
    for (int attempt = 0; attempt < 2; attempt++)
        assert_int_equal(before.get_next(&before, &batch), ECANCELED);
    assert_int_equal(volley_stream_error(&before)->status, VOLLEY_CANCELLED);
    assert_non_null(strstr(before.get_last_error(&before), "cancelled"));

    assert_int_equal(after.get_next(&after, &batch), 0);
    assert_int_equal(batch.length, 1);
    batch.release(&batch);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(after.get_next(&after, &batch), 0);
        assert_null(batch.release);
    }
    before.release(&before);
    after.release(&after);
    volley_connection_close(connection);
}

#define ENDLESS_COUNT "SELECT count(*) FROM range(1000000000000000) t(a) WHERE a % 7 = 3"

/* The stream's error says how it ended. */
static void *read_to_the_end(void *argument) {
    struct ArrowArrayStream *stream = argument;
    struct ArrowArray batch;
    while (stream->get_next(stream, &batch) == 0 && batch.release) batch.release(&batch);
    return NULL;
}

static void the_next_query_does_not_take_a_cancellation_back(void **state) {
    (void)state;
    volley_connection *connection = open_connection();
    for (int round = 0; round < 20; round++) {
        struct ArrowArrayStream endless = query(connection, ENDLESS_COUNT);
        pthread_t reader;
        assert_int_equal(pthread_create(&reader, NULL, read_to_the_end, &endless), 0);
        usleep(1000); /* So that the reader is likely to be waiting. */
        volley_connection_cancel(connection);
        struct ArrowArrayStream next = query(connection, "SELECT 1");
        pthread_join(reader, NULL);
        assert_int_equal(volley_stream_error(&endless)->status, VOLLEY_CANCELLED);
        endless.release(&endless);
        next.release(&next);
    }
    volley_connection_close(connection);
}

/* Their stages are short, and there are more of them than the pool has threads. */
static void endless_recursions_take_turns(void **state) {
    (void)state;
    volley_connection *connection = open_connection();
    size_t count = (size_t)sysconf(_SC_NPROCESSORS_ONLN) + 4;
    struct ArrowArrayStream endless[count];
    for (size_t i = 0; i < count; i++)
        endless[i] = query(connection, "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL FROM t) "
                                       "SELECT count(*) FROM t");
    struct ArrowArrayStream brief = query(connection, "SELECT 1");
    read_to_the_end(&brief);
    assert_null(volley_stream_error(&brief));
    brief.release(&brief);
    for (size_t i = 0; i < count; i++) endless[i].release(&endless[i]);
    volley_connection_close(connection);
}

static void a_lower_memory_setting_reaches_open_streams(void **state) {
    (void)state;
    volley_connection *connection = open_connection();
    struct ArrowArrayStream stream = query(connection, "SELECT * FROM range(1000000000000)");
    volley_error err;
    assert_int_equal(volley_connection_set(connection, "memory", "64KB", &err), VOLLEY_OK);
    read_to_the_end(&stream);
    assert_int_equal(volley_stream_error(&stream)->status, VOLLEY_OUT_OF_MEMORY);
    assert_string_equal(volley_stream_error(&stream)->detail, "The memory setting is 64KB.");
    stream.release(&stream);
    volley_connection_close(connection);
}

static void an_error_fits_any_buffer_and_text(void **state) {
    (void)state;
    volley_error err = {.position = 99, .message = "it broke", .hint = "Mend it."};
    char text[VOLLEY_ERROR_TEXT_BYTES];
    volley_error_format(&err, "a\nbc", text, sizeof text);
    assert_string_equal(text, "it broke (line 2, column 3)\n  bc\n    ^\n  hint: Mend it.");
    volley_error_format(&err, NULL, text, 3);
    assert_string_equal(text, "it");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_order_of_release_is_safe),
        cmocka_unit_test(a_cancellation_reaches_open_streams_alone),
        cmocka_unit_test(the_next_query_does_not_take_a_cancellation_back),
        cmocka_unit_test(endless_recursions_take_turns),
        cmocka_unit_test(a_lower_memory_setting_reaches_open_streams),
        cmocka_unit_test(an_error_fits_any_buffer_and_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
