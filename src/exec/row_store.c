#include "exec/row_store.h"

enum { PIECES_PER_TASK = 32 };
#define CONCATENATED_ROWS_MAX ((size_t)INT32_MAX)

volley_status row_store_create(arena *owner, expr_list layout, uint32_t lane_count, row_store **out,
                               volley_error *err) {
    row_store *store = NEW(owner, row_store);
    *store = (row_store){.owner = owner,
                         .layout = layout,
                         .lanes = NEW_LINES(owner, row_lane, lane_count),
                         .lane_count = lane_count};
    for (uint32_t i = 0; i < lane_count; i++) {
        store->lanes[i].arrays = NEED(arena_new_child(owner, owner->budget));
        store->lanes[i].strings = NEED(arena_new_child(owner, owner->budget));
    }
    *out = store;
    return VOLLEY_OK;
}

volley_status row_store_append(row_store *store, uint32_t lane_index, const batch *rows,
                               volley_error *err) {
    row_lane *lane = &store->lanes[lane_index];
    row_piece piece = {0};
    TRY(batch_copy(rows, lane->arrays, lane->strings, &piece.rows, err));
    LIST_PUSH(lane->arrays, &lane->pieces, piece);
    lane->row_count += rows->row_count;
    return VOLLEY_OK;
}

void row_store_clear_lane(row_store *store, uint32_t lane_index) {
    row_lane *lane = &store->lanes[lane_index];
    arena_cleanup(lane->arrays);
    arena_cleanup(lane->strings);
    *lane = (row_lane){.arrays = lane->arrays, .strings = lane->strings};
}

volley_status row_store_order(row_store *store, volley_error *err) {
    size_t piece_count = 0;
    for (uint32_t i = 0; i < store->lane_count; i++) piece_count += store->lanes[i].pieces.count;
    store->pieces = ALLOC(store->owner, row_piece *, piece_count);
    uint32_t *taken = NEW_ARRAY(store->owner, uint32_t, store->lane_count);
    /* Each lane is in order, so this is a merge. */
    for (; store->piece_count < piece_count; store->piece_count++) {
        row_piece *earliest = NULL;
        uint32_t earliest_lane = 0;
        for (uint32_t i = 0; i < store->lane_count; i++) {
            if (taken[i] == store->lanes[i].pieces.count) continue;
            row_piece *piece = &store->lanes[i].pieces.items[taken[i]];
            if (earliest && earliest->rows.sequence <= piece->rows.sequence) continue;
            earliest = piece;
            earliest_lane = i;
        }
        assert(earliest);
        taken[earliest_lane]++;
        earliest->first_row = store->row_count;
        store->row_count += earliest->rows.row_count;
        store->pieces[store->piece_count] = earliest;
    }
    return VOLLEY_OK;
}

static volley_status allocate_column(row_store *store, uint32_t index, volley_error *err) {
    vector column = vector_flat(store->layout.items[index]->type, NULL, NULL);
    bool is_narrow = column.storage == STORAGE_I128, has_nulls = false;
    for (size_t i = 0; i < store->piece_count; i++) {
        const vector *part = &store->pieces[i]->rows.columns[index];
        is_narrow &= vector_is_narrow(part);
        has_nulls |= part->validity != NULL;
    }
    if (is_narrow) column.storage = STORAGE_I64;
    column.values = ALLOC(store->owner, char, store->row_count *storage_width(column.storage));
    if (has_nulls) column.validity = NEED(validity_new(store->owner, store->row_count));
    store->columns[index] = column;
    return VOLLEY_OK;
}

static volley_status plan_copying(void *state, size_t *task_count, volley_error *err) {
    row_store *store = state;
    TRY(row_store_order(store, err));
    if (store->row_count > CONCATENATED_ROWS_MAX)
        return error_set(err, VOLLEY_LIMIT_EXCEEDED,
                         "a join or sort cannot hold more than %zu rows", CONCATENATED_ROWS_MAX);
    store->columns = ALLOC(store->owner, vector, store->layout.count);
    for (uint32_t i = 0; i < store->layout.count; i++) TRY(allocate_column(store, i, err));
    *task_count = DIVIDE_UP(store->piece_count, PIECES_PER_TASK);
    return VOLLEY_OK;
}

/* Atomic, because a neighbouring piece may share the first and the last word. */
static void copy_nulls(uint64_t *to, size_t first_row, const uint64_t *from, size_t count) {
    for (size_t row = 0; row < count; row += 64) {
        uint64_t nulls = ~from[row / 64];
        if (count - row < 64) nulls &= (UINT64_C(1) << (count - row)) - 1;
        uint64_t *word = &to[(first_row + row) / 64];
        uint128 shifted = (uint128)nulls << first_row % 64;
        if ((uint64_t)shifted) __atomic_fetch_and(word, ~(uint64_t)shifted, __ATOMIC_RELAXED);
        if (shifted >> 64)
            __atomic_fetch_and(word + 1, ~(uint64_t)(shifted >> 64), __ATOMIC_RELAXED);
    }
}

static volley_status copy_pieces(void *state, exec_task task, volley_error *err) {
    row_store *store = state;
    row_range pieces = row_range_part(task.index, PIECES_PER_TASK, store->piece_count);
    for (size_t i = 0; i < pieces.count; i++) {
        const row_piece *piece = store->pieces[pieces.first + i];
        size_t count = piece->rows.row_count;
        for (uint32_t index = 0; index < store->layout.count; index++) {
            const vector *column = &store->columns[index];
            vector part = piece->rows.columns[index];
            if (part.storage != column->storage)
                TRY(vector_normalize(&part, count, task.scratch, &part, err));
            size_t width = storage_width(column->storage);
            memcpy((char *)column->values + piece->first_row * width, part.values, count * width);
            if (part.validity)
                copy_nulls((uint64_t *)column->validity, piece->first_row, part.validity, count);
        }
    }
    return VOLLEY_OK;
}

static volley_status free_pieces(void *state, size_t *task_count UNUSED, volley_error *err UNUSED) {
    row_store *store = state;
    for (uint32_t i = 0; i < store->lane_count; i++) arena_cleanup(store->lanes[i].arrays);
    store->pieces = NULL;
    store->piece_count = 0;
    return VOLLEY_OK;
}

volley_status row_store_concatenate(row_store *store, volley_error *err) {
    SCOPED(arena) scratch = arena_init(store->owner->budget);
    size_t task_count = 0;
    TRY(plan_copying(store, &task_count, err));
    for (size_t i = 0; i < task_count; i++)
        TRY(copy_pieces(store, (exec_task){.index = i, .scratch = &scratch}, err));
    return free_pieces(store, NULL, err);
}

volley_status row_store_add_concatenation(exec_builder *builder, exec_node *node, row_store *store,
                                          volley_error *err) {
    static const exec_step copying = {plan_copying, copy_pieces}, freeing = {free_pieces};
    TRY(exec_add_step(builder, node, &copying, store, err));
    return exec_add_step(builder, node, &freeing, store, err);
}

vector row_store_slice(const vector *column, row_range range) {
    assert(range.first % 64 == 0);
    vector slice = *column;
    slice.values = (const char *)column->values + range.first * storage_width(column->storage);
    if (column->validity) slice.validity = column->validity + range.first / 64;
    return slice;
}
