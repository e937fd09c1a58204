/* rank_tree.h: a multiset that finds the item of any rank in logarithmic time. It lives in an
 * arena, and one thread uses it. An item that is removed keeps its memory. */
#pragma once
#include "vector/value.h"

/* NULL is the empty tree. All items of a tree have one storage. */
typedef struct rank_node *rank_tree;

/* Copies the item. */
MUST_USE volley_status rank_tree_add(rank_tree *tree, storage_kind storage, const void *item,
                                     arena *owner, volley_error *err);
/* The tree must have the item. */
void rank_tree_remove(rank_tree tree, storage_kind storage, const void *item);
size_t rank_tree_count(const struct rank_node *tree);
/* The item that has `rank` others before it. The rank is below the count. */
const void *rank_tree_find(const struct rank_node *tree, size_t rank);
