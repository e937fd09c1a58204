/* A bag that counts each value. The values meet in a tournament, whose root has the commonest. */
#include "exec/aggregate/group_table.h"
#include "exec/window/bag.h"
#include "exec/window/rank_tree.h"
#include <math.h>

/* Stands for the values beneath it. */
typedef struct tally {
    size_t count, most;
    int64_t first_row; /* Of the commonest value. The earliest wins a tie. */
    uint32_t number;
    double weighted_bits;
} tally;

typedef struct frequency_bag {
    window_bag base;
    group_layout layout;
    group_table values; /* The state of each is a rank_tree of its rows. */
    size_t leaf_count;
    tally *tallies; /* The root is item 1, and the children of i are 2i and 2i + 1. */
} frequency_bag;

static void play(tally *tallies, size_t at) {
    const tally *a = &tallies[2 * at], *b = a + 1;
    bool b_wins = b->most != a->most ? b->most > a->most : b->first_row < a->first_row;
    tallies[at] = b_wins ? *b : *a;
    tallies[at].count = a->count + b->count;
    tallies[at].weighted_bits = a->weighted_bits + b->weighted_bits;
}

static volley_status make_room(frequency_bag *self, volley_error *err) {
    if (self->values.group_count <= self->leaf_count) return VOLLEY_OK;
    size_t leaf_count = 2 * self->values.group_count;
    tally *tallies = NEW_ARRAY(self->base.heap, tally, 2 * leaf_count);
    for (size_t i = 0; i < self->leaf_count; i++)
        tallies[leaf_count + i] = self->tallies[self->leaf_count + i];
    for (size_t at = leaf_count; --at;) play(tallies, at);
    self->leaf_count = leaf_count;
    self->tallies = tallies;
    return VOLLEY_OK;
}

static volley_status change_row(frequency_bag *self, uint32_t number, int64_t row, bool is_entering,
                                volley_error *err) {
    rank_tree *rows =
        (rank_tree *)(group_table_row(&self->values, number) + self->layout.key_bytes);
    if (is_entering)
        TRY(rank_tree_add(rows, STORAGE_I64, &row, self->base.heap, err));
    else
        rank_tree_remove(*rows, STORAGE_I64, &row);
    size_t count = rank_tree_count(*rows), at = self->leaf_count + number;
    self->tallies[at] = count ? (tally){count, count, *(const int64_t *)rank_tree_find(*rows, 0),
                                        number, (double)count * log2((double)count)}
                              : (tally){0};
    while (at /= 2) play(self->tallies, at);
    return VOLLEY_OK;
}

static volley_status change(window_bag *base, const window_slice *rows,
                            UNUSED const uint32_t *distinct_numbers, bool is_entering,
                            arena *scratch, volley_error *err) {
    frequency_bag *self = (frequency_bag *)base;
    if (!self->values.layout) {
        TRY(group_layout_init(&self->layout, base->heap, base->call->args, sizeof(rank_tree), err));
        TRY(group_table_init(&self->values, &self->layout, base->heap, base->heap, err));
    }
    const char *keys;
    uint32_t *numbers = ALLOC(scratch, uint32_t, rows->count);
    TRY(group_layout_pack(&self->layout, rows->args, rows->count, scratch, &keys, err));
    TRY(group_table_find(&self->values, keys, self->layout.key_bytes, rows->count, numbers, err));
    TRY(make_room(self, err));
    for (size_t i = 0; i < rows->count; i++) {
        size_t row = rows->first + (rows->rows ? rows->rows[i] : i);
        if (vector_is_valid(rows->args, i))
            TRY(change_row(self, numbers[i], (int64_t)row, is_entering, err));
    }
    return VOLLEY_OK;
}

static volley_status finish(const window_bag *base, UNUSED arena *scratch, value *out,
                            UNUSED volley_error *err) {
    const frequency_bag *self = (const frequency_bag *)base;
    aggregate_frequencies all = {0};
    if (self->tallies && self->tallies[1].count) {
        const tally *root = &self->tallies[1];
        all = (aggregate_frequencies){root->count, root->most, root->weighted_bits,
                                      group_table_row(&self->values, root->number) +
                                          self->layout.key_offsets[0]};
    }
    *out = value_null(base->call->type);
    out->is_null = !base->call->steps->finish_counted(&out->as, base->call, &all);
    return VOLLEY_OK;
}

const window_bag_ops window_frequency_bag = {sizeof(frequency_bag), change, finish};
