/* A bag that finds the value of any rank in logarithmic time: a treap in which each node counts the
 * rows beneath it. A value whose rows have left keeps its node. */
#include "exec/window/bag.h"

#include "vector/hash.h"

typedef struct rank_node {
    struct rank_node *children[2];
    size_t copies, total; /* The rows with this value, and those in the whole subtree. */
    uint64_t priority;
    char item[];
} rank_node;

typedef struct ranked_bag {
    window_bag base;
    rank_node *root;
    size_t node_count;
} ranked_bag;

static size_t total_of(const rank_node *node) {
    return node ? node->total : 0;
}

static ALWAYS_INLINE int compare(storage_kind storage, const void *a, const void *b) {
    if (storage == STORAGE_F64) return float_compare(*(const double *)a, *(const double *)b);
    if (storage == STORAGE_I64) return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
    return storage_compare(storage, a, b);
}

/* Puts a child in its parent's place. */
static void lift(rank_node **slot, bool side) {
    rank_node *parent = *slot, *child = *slot = parent->children[side];
    parent->children[side] = child->children[!side];
    child->children[!side] = parent;
    child->total = parent->total;
    parent->total = parent->copies + total_of(parent->children[0]) + total_of(parent->children[1]);
}

static volley_status insert(ranked_bag *self, rank_node **slot, storage_kind storage,
                            const void *item, volley_error *err) {
    rank_node *node = *slot;
    if (!node) {
        size_t width = storage_width(storage);
        node = *slot = NEED(arena_alloc(self->base.heap, sizeof *node + width));
        *node = (rank_node){.copies = 1, .total = 1, .priority = hash_integer(++self->node_count)};
        memcpy(node->item, item, width);
        return storage_is_view(storage)
                   ? string_own((string_view *)node->item, self->base.heap, err)
                   : VOLLEY_OK;
    }
    int order = compare(storage, item, node->item);
    node->total++;
    node->copies += !order;
    if (!order) return VOLLEY_OK;
    TRY(insert(self, &node->children[order > 0], storage, item, err));
    if (node->children[order > 0]->priority > node->priority) lift(slot, order > 0);
    return VOLLEY_OK;
}

static void remove_item(rank_node *node, storage_kind storage, const void *item) {
    for (int order; node->total--, (order = compare(storage, item, node->item));)
        node = node->children[order > 0];
    node->copies--;
}

static volley_status change(window_bag *base, const window_slice *rows,
                            UNUSED const uint32_t *numbers, bool is_entering, arena *scratch,
                            volley_error *err) {
    ranked_bag *self = (ranked_bag *)base;
    vector column;
    TRY(vector_normalize(rows->args, rows->count, scratch, &column, err));
    for (size_t i = 0; i < rows->count; i++) {
        const char *item = (const char *)column.values + i * storage_width(column.storage);
        if (!validity_get(column.validity, i)) continue;
        if (is_entering)
            TRY(insert(self, &self->root, column.storage, item, err));
        else
            remove_item(self->root, column.storage, item);
    }
    return VOLLEY_OK;
}

static const void *find_rank(const void *root, size_t rank) {
    for (const rank_node *node = root;;) {
        size_t before = total_of(node->children[0]), through = before + node->copies;
        if (rank >= before && rank < through) return node->item;
        node = node->children[rank >= through];
        rank -= rank >= through ? through : 0;
    }
}

static volley_status finish(const window_bag *base, arena *scratch, value *out, volley_error *err) {
    const rank_node *root = ((const ranked_bag *)base)->root;
    *out = value_null(base->call->type);
    if (!total_of(root)) return VOLLEY_OK;
    out->is_null = false;
    return base->call->steps->finish_ranked(
        &out->as, base->call, &(aggregate_ranking){root->total, find_rank, root}, scratch, err);
}

const window_bag_ops window_ranked_bag = {sizeof(ranked_bag), change, finish};
