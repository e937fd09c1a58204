#include "vector/arrow_export.h"

#include "vector/arrow_column.h"
#include <stdlib.h>

/* The memory of a struct and its children, each of which holds a reference. */
typedef struct export_memory {
    atomic_size_t reference_count;
    arena memory;
} export_memory;

static export_memory *export_memory_new(void) {
    export_memory *shared = malloc(sizeof *shared);
    if (shared) *shared = (export_memory){.reference_count = 1, .memory = arena_init(NULL)};
    return shared;
}

static void export_memory_cleanup(export_memory **reference) {
    export_memory *shared = TAKE(*reference);
    if (!shared || --shared->reference_count > 0) return;
    arena_cleanup(&shared->memory);
    free(shared);
    memory_trim(MEMORY_IDLE_BYTES); /* The last query may have ended long ago. */
}

#define DEFINE_RELEASE(name, type)                                                                 \
    static void name(struct type *node) {                                                          \
        for (int64_t i = 0; i < node->n_children; i++)                                             \
            if (node->children[i]->release) node->children[i]->release(node->children[i]);         \
        export_memory *shared = node->private_data;                                                \
        node->release = NULL;                                                                      \
        export_memory_cleanup(&shared);                                                            \
    }
DEFINE_RELEASE(release_schema, ArrowSchema)
DEFINE_RELEASE(release_array, ArrowArray)

volley_status arrow_export_schema(const field *fields, uint32_t count, struct ArrowSchema *out,
                                  volley_error *err) {
    SCOPED(export_memory) *shared = NEED(export_memory_new());
    arena *owner = &shared->memory;
    struct ArrowSchema **children = ALLOC(owner, struct ArrowSchema *, count);
    for (uint32_t i = 0; i < count; i++) {
        arrow_type type = arrow_type_of(fields[i].type);
        const char *format = NEED(arena_copy(owner, type.format, sizeof type.format));
        const char *name = NEED(arena_copy_text(owner, fields[i].name, strlen(fields[i].name)));
        children[i] = NEW(owner, struct ArrowSchema);
        *children[i] = (struct ArrowSchema){.format = format,
                                            .name = name,
                                            .flags = ARROW_FLAG_NULLABLE,
                                            .release = release_schema,
                                            .private_data = shared};
    }
    shared->reference_count += count;
    *out = (struct ArrowSchema){.format = "+s",
                                .name = "",
                                .n_children = count,
                                .children = children,
                                .release = release_schema,
                                .private_data = TAKE(shared)};
    return VOLLEY_OK;
}

volley_status arrow_export_batch(const field *fields, const batch *rows, struct ArrowArray *out,
                                 volley_error *err) {
    SCOPED(export_memory) *shared = NEED(export_memory_new());
    arena *owner = &shared->memory;
    struct ArrowArray **children = ALLOC(owner, struct ArrowArray *, rows->column_count);
    const void **no_validity = NEW(owner, const void *);
    for (uint32_t i = 0; i < rows->column_count; i++) {
        arrow_column *column = NEW(owner, arrow_column);
        TRY(arrow_column_convert(&rows->columns[i], rows->row_count, fields[i].name, owner, column,
                                 err));
        children[i] = NEW(owner, struct ArrowArray);
        *children[i] = (struct ArrowArray){.length = rows->row_count,
                                           .null_count = (int64_t)column->null_count,
                                           .n_buffers = (int64_t)column->buffer_count,
                                           .buffers = column->buffers,
                                           .release = release_array,
                                           .private_data = shared};
    }
    shared->reference_count += rows->column_count;
    *out = (struct ArrowArray){.length = rows->row_count,
                               .n_buffers = 1,
                               .buffers = no_validity,
                               .n_children = rows->column_count,
                               .children = children,
                               .release = release_array,
                               .private_data = TAKE(shared)};
    return VOLLEY_OK;
}
