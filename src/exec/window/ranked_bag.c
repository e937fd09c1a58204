/* A bag that keeps its values in order, for quantiles. */
#include "exec/window/bag.h"
#include "exec/window/rank_tree.h"

typedef struct ranked_bag {
    window_bag base;
    rank_tree values;
} ranked_bag;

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
            TRY(rank_tree_add(&self->values, column.storage, item, base->heap, err));
        else
            rank_tree_remove(self->values, column.storage, item);
    }
    return VOLLEY_OK;
}

static const void *find_rank(const void *tree, size_t rank) {
    return rank_tree_find(tree, rank);
}

static volley_status finish(const window_bag *base, arena *scratch, value *out, volley_error *err) {
    rank_tree values = ((const ranked_bag *)base)->values;
    aggregate_ranking ranking = {rank_tree_count(values), find_rank, values};
    *out = value_null(base->call->type);
    if (!ranking.count) return VOLLEY_OK;
    out->is_null = false;
    return base->call->steps->finish_ranked(&out->as, base->call, &ranking, scratch, err);
}

const window_bag_ops window_ranked_bag = {sizeof(ranked_bag), change, finish};
