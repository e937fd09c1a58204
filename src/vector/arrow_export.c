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

/* These two count what they make in *node_count, to be referenced once nothing can fail. */
static volley_status export_field(const arrow_field *column, export_memory *shared,
                                  size_t *node_count, struct ArrowSchema *out, volley_error *err) {
    arena *owner = &shared->memory;
    struct ArrowSchema **children = ALLOC(owner, struct ArrowSchema *, column->child_count);
    for (uint32_t i = 0; i < column->child_count; i++) {
        children[i] = NEW(owner, struct ArrowSchema);
        TRY(export_field(&column->children[i], shared, node_count, children[i], err));
    }
    arrow_type type = arrow_type_of(column->type);
    *out = (struct ArrowSchema){.format = NEED(arena_printf(owner, "%s", type.format)),
                                .name = column->name,
                                .flags = column->is_nullable ? ARROW_FLAG_NULLABLE : 0,
                                .n_children = column->child_count,
                                .children = children,
                                .release = release_schema,
                                .private_data = shared};
    ++*node_count;
    return VOLLEY_OK;
}

static volley_status export_column(arrow_column *column, export_memory *shared, size_t *node_count,
                                   struct ArrowArray *out, volley_error *err) {
    struct ArrowArray **children = ALLOC(&shared->memory, struct ArrowArray *, column->child_count);
    for (uint32_t i = 0; i < column->child_count; i++) {
        children[i] = NEW(&shared->memory, struct ArrowArray);
        TRY(export_column(&column->children[i], shared, node_count, children[i], err));
    }
    *out = (struct ArrowArray){.length = (int64_t)column->length,
                               .null_count = (int64_t)column->null_count,
                               .n_buffers = (int64_t)column->buffer_count,
                               .buffers = column->buffers,
                               .n_children = column->child_count,
                               .children = children,
                               .release = release_array,
                               .private_data = shared};
    ++*node_count;
    return VOLLEY_OK;
}

volley_status arrow_export_schema(const field *fields, uint32_t count, struct ArrowSchema *out,
                                  volley_error *err) {
    SCOPED(export_memory) *shared = NEED(export_memory_new());
    arrow_field root = {.name = "",
                        .type = type_of(TYPE_STRUCT),
                        .child_count = count,
                        .children = ALLOC(&shared->memory, arrow_field, count)};
    for (uint32_t i = 0; i < count; i++)
        TRY(arrow_field_of(&fields[i], &shared->memory, &root.children[i], err));
    size_t node_count = 0;
    TRY(export_field(&root, shared, &node_count, out, err));
    shared->reference_count += node_count;
    return VOLLEY_OK;
}

volley_status arrow_export_batch(const field *fields, const batch *rows, struct ArrowArray *out,
                                 volley_error *err) {
    SCOPED(export_memory) *shared = NEED(export_memory_new());
    arena *owner = &shared->memory;
    arrow_column *root = NEW(owner, arrow_column);
    *root = (arrow_column){.length = rows->row_count,
                           .buffer_count = 1,
                           .child_count = rows->column_count,
                           .children = ALLOC(owner, arrow_column, rows->column_count)};
    for (uint32_t i = 0; i < rows->column_count; i++)
        TRY(arrow_column_convert(&rows->columns[i], rows->row_count, fields[i].name, owner,
                                 &root->children[i], err));
    size_t node_count = 0;
    TRY(export_column(root, shared, &node_count, out, err));
    shared->reference_count += node_count;
    return VOLLEY_OK;
}
