/* A treap in which each node counts the items beneath it. */
#include "exec/window/rank_tree.h"

#include "vector/hash.h"

typedef struct rank_node {
    struct rank_node *children[2];
    size_t copies, total; /* The items that are equal, and those in the whole subtree. */
    uint64_t priority;
    char item[];
} rank_node;

size_t rank_tree_count(const rank_node *tree) {
    return tree ? tree->total : 0;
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
    parent->total = parent->copies + rank_tree_count(parent->children[0]) +
                    rank_tree_count(parent->children[1]);
}

volley_status rank_tree_add(rank_tree *tree, storage_kind storage, const void *item, arena *owner,
                            volley_error *err) {
    rank_node *node = *tree;
    if (!node) {
        size_t width = storage_width(storage);
        node = *tree = NEED(arena_alloc(owner, sizeof *node + width));
        *node = (rank_node){.copies = 1, .total = 1, .priority = hash_integer((uintptr_t)node)};
        memcpy(node->item, item, width);
        return storage_is_view(storage) ? string_own((string_view *)node->item, owner, err)
                                        : VOLLEY_OK;
    }
    int order = compare(storage, item, node->item);
    node->total++;
    node->copies += !order;
    if (!order) return VOLLEY_OK;
    TRY(rank_tree_add(&node->children[order > 0], storage, item, owner, err));
    if (node->children[order > 0]->priority > node->priority) lift(tree, order > 0);
    return VOLLEY_OK;
}

void rank_tree_remove(rank_tree tree, storage_kind storage, const void *item) {
    rank_node *node = tree;
    for (int order; node->total--, (order = compare(storage, item, node->item));)
        node = node->children[order > 0];
    node->copies--;
}

const void *rank_tree_find(const rank_node *tree, size_t rank) {
    for (const rank_node *node = tree;;) {
        size_t before = rank_tree_count(node->children[0]), through = before + node->copies;
        if (rank >= before && rank < through) return node->item;
        node = node->children[rank >= through];
        rank -= rank >= through ? through : 0;
    }
}
