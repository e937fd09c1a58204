/* Prints the most frequent values of a column in Parquet files.
 *
 *     cc examples/top_values.c -Iinclude -Lbuild -lvolley -Wl,-rpath,"$PWD/build" -o top_values
 *     ./top_values volley-demo/orders.parquet category
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <volley.h>

/* Writes `text` between quotes, doubling those inside, so that it cannot be read as SQL. */
static void put_quoted(FILE *out, const char *text, char quote) {
    fputc(quote, out);
    for (; *text; text++) {
        if (*text == quote) fputc(quote, out);
        fputc(*text, out);
    }
    fputc(quote, out);
}

static void print_batch(const struct ArrowArray *batch) {
    const int32_t *offsets = batch->children[0]->buffers[1];
    const char *bytes = batch->children[0]->buffers[2];
    const int64_t *counts = batch->children[1]->buffers[1];
    for (int64_t row = 0; row < batch->length; row++) {
        int length = offsets[row + 1] - offsets[row];
        printf("%" PRId64 "\t%.*s\n", counts[row], length, bytes + offsets[row]);
    }
}

static int print_stream(struct ArrowArrayStream *stream) {
    struct ArrowArray batch;
    int failure;
    while (!(failure = stream->get_next(stream, &batch)) && batch.release) {
        print_batch(&batch);
        batch.release(&batch);
    }
    if (failure) fprintf(stderr, "%s\n", stream->get_last_error(stream));
    stream->release(stream);
    return failure ? 1 : 0;
}

static int run(const char *sql) {
    volley_connection *connection = NULL;
    struct ArrowArrayStream stream;
    volley_error err;
    volley_status status = volley_connection_open(&connection, &err);
    if (status == VOLLEY_OK) status = volley_connection_query(connection, sql, &stream, &err);
    volley_connection_close(connection); /* The stream outlives it. */
    if (status == VOLLEY_OK) return print_stream(&stream);

    char text[VOLLEY_ERROR_TEXT_BYTES];
    volley_error_format(&err, sql, text, sizeof text);
    fprintf(stderr, "%s\n", text);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: top_values PATH COLUMN\n");
        return 2;
    }
    char *sql;
    size_t length;
    FILE *text = open_memstream(&sql, &length);
    if (!text) return 1;
    fputs("SELECT coalesce(CAST(", text);
    put_quoted(text, argv[2], '"');
    fputs(" AS VARCHAR), 'NULL'), count(*) FROM read_parquet(", text);
    put_quoted(text, argv[1], '\'');
    fputs(") GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10", text);
    int exit_status = fclose(text) == 0 ? run(sql) : 1;
    free(sql);
    return exit_status;
}
