/* Spares a sort the rows that cannot be among the first few of their partition. Each worker keeps,
 * for each partition, the best sort prefixes that it has seen, and drops a row that has a worse one
 * than all of those. Passing a row on is never wrong, so a full table is simply emptied. */
#include "exec/aggregate/group_table.h"
#include "exec/builder.h"
#include "exec/spill/share.h"
#include "vector/selection.h"

enum { SHARE_DIVISOR = 8, TABLE_BYTES_MAX = 256 << 20 };

typedef struct shortlist {
    group_layout layout;
    const uint32_t *key_positions, *output_positions;
} shortlist;

typedef struct shortlist_local {
    exec_local base;
    group_table partitions;
    size_t seen_rows, passed_rows;
    bool has_given_up;
} shortlist_local;

static volley_status shortlist_open(exec_local *base, volley_error *err) {
    const shortlist *self = base->op->state;
    arena *heap = NEED(arena_new_child(base->memory, base->memory->budget));
    return group_table_init(&((shortlist_local *)base)->partitions, &self->layout, base->memory,
                            heap, err);
}

static void replace_worst(uint64_t *heap, size_t size, uint64_t item) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= item) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* A partition's state is a heap with the worst on top. Its prefixes are inverted, so that the zeros
 * it starts with are the worst. Without `prefixes`, the first rows win and the state counts them.
 */
static size_t choose_rows(const group_table *partitions, const uint32_t *groups,
                          const uint64_t *prefixes, size_t count, size_t limit, uint32_t *rows) {
    size_t kept = 0, offset = partitions->layout->key_bytes;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *best = (uint64_t *)(group_table_row(partitions, groups[i]) + offset);
        rows[kept] = i;
        if (!prefixes) {
            kept += best[0]++ < limit;
        } else if (~prefixes[i] >= best[0]) {
            replace_worst(best, limit, ~prefixes[i]);
            kept++;
        }
    }
    return kept;
}

static volley_status bound_memory(shortlist_local *local, volley_error *err) {
    const exec_node *node = local->base.op->node;
    group_table *partitions = &local->partitions;
    size_t bytes =
        partitions->rows->capacity + partitions->slots->capacity + partitions->heap->held_bytes;
    size_t allowed = spill_share(node) / SHARE_DIVISOR / node->options->thread_count;
    if (bytes <= MIN(allowed, TABLE_BYTES_MAX)) return VOLLEY_OK;
    local->has_given_up = local->passed_rows > local->seen_rows / 2;
    arena_cleanup(partitions->heap);
    buffer_cleanup(partitions->rows);
    buffer_cleanup(partitions->slots);
    return group_table_clear(partitions, 0, err);
}

static volley_status shortlist_process(exec_local *base, const batch *input, batch *output,
                                       volley_error *err) {
    shortlist_local *local = (shortlist_local *)base;
    const shortlist *self = base->op->state;
    const plan_node *plan = base->op->node->plan;
    size_t count = input->row_count, key_count = plan->sort.partition_key_count;
    if (local->has_given_up)
        return exec_emit(base, input, self->output_positions, NULL, count, output, err);

    vector *keys = ALLOC(base->scratch, vector, plan->sort.keys.count);
    for (size_t i = 0; i < plan->sort.keys.count; i++)
        keys[i] = input->columns[self->key_positions[i]];
    const char *packed;
    uint32_t *groups = ALLOC(base->scratch, uint32_t, count);
    TRY(group_layout_pack(&self->layout, keys, count, base->scratch, &packed, err));
    TRY(group_table_find(&local->partitions, packed, self->layout.key_bytes, count, groups, err));
    uint64_t *prefixes = NULL;
    if (plan->sort.keys.count > key_count) {
        prefixes = ALLOC(base->scratch, uint64_t, count);
        TRY(vector_flatten(&keys[key_count], count, base->scratch, &keys[key_count], err));
        sort_prefixes(prefixes, &plan->sort.keys.items[key_count], &keys[key_count], count);
    }
    uint32_t *rows = ALLOC(base->scratch, uint32_t, count);
    size_t kept = choose_rows(&local->partitions, groups, prefixes, count, plan->sort.limit, rows);
    local->seen_rows += count;
    local->passed_rows += kept;
    TRY(bound_memory(local, err));
    return exec_emit(base, input, self->output_positions, kept < count ? rows : NULL, kept, output,
                     err);
}

volley_status exec_build_shortlist(exec_builder *builder, exec_node *node, exec_operator *consumer,
                                   volley_error *err) {
    static const exec_operator_ops ops = {sizeof(shortlist_local), shortlist_open,
                                          shortlist_process};
    const plan_node *plan = node->plan, *input = plan->inputs.items[0];
    shortlist *self = node->state = NEW(builder->owner, shortlist);
    expr_list keys = {0};
    LIST_EACH (key, plan->sort.keys) LIST_PUSH(builder->owner, &keys, key->column);
    self->key_positions = NEED(exec_positions(builder, input->columns, keys));
    self->output_positions = NEED(exec_positions(builder, input->columns, plan->columns));
    size_t heap_size = keys.count > plan->sort.partition_key_count ? plan->sort.limit : 1;
    keys.count = plan->sort.partition_key_count;
    TRY(group_layout_init(&self->layout, builder->owner, keys, heap_size * sizeof(uint64_t), err));
    return exec_build(builder, input, NEED(exec_new_operator(builder, node, &ops, consumer)), err);
}
