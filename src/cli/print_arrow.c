/* An Arrow IPC stream per result. */
#include "cli/printer.h"
#include "format/ipc/writer.h"

static void write_bytes(void *out, const void *bytes, size_t length) {
    output_write(out, bytes, length);
}

static ipc_sink sink_of(const printer *self) {
    return (ipc_sink){.write = write_bytes, .context = self->out};
}

static volley_status put_schema(printer *self, volley_error *err) {
    const engine_result *result = self->result;
    return ipc_write_schema(sink_of(self), result->fields, result->field_count, &self->scratch,
                            err);
}

static volley_status put_rows(printer *self, const batch *rows, volley_error *err) {
    return ipc_write_batch(sink_of(self), self->result->fields, rows, &self->scratch, err);
}

static volley_status put_end(printer *self, UNUSED volley_error *err) {
    ipc_write_end(sink_of(self));
    return VOLLEY_OK;
}

const printer_format printer_arrow = {
    .name = "arrow", .begin = put_schema, .rows = put_rows, .end = put_end};
