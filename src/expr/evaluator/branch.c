/* Steps whose later arguments see only the rows that the earlier ones leave open. */
#include "expr/evaluator/step.h"

#include "expr/evaluator/merge.h"
#include "expr/kernels/flags.h"
#include "vector/selection.h"

/* Past this many, the conditions of a step take turns in one spare arena, so that memory does not
 * grow with their number. The price is that they share no results with each other. */
enum { SHARING_TERMS_MAX = 64 };

static frame frame_for_term(frame *parent, const uint32_t *rows, size_t count, size_t index,
                            arena *spare) {
    frame part = frame_within(parent, rows, count);
    if (index >= SHARING_TERMS_MAX) {
        arena_reset(spare);
        part.scratch = spare;
    }
    return part;
}

static bool must_skip_rows(const step *term) {
    return term->tree->can_fail || term->tree->is_volatile;
}

static bool gains_by_skipping(const step *term, const frame *rows) {
    return term->is_costly && !step_reads_dictionary(term, rows);
}

static uint32_t *selection_alloc(const frame *rows) {
    return arena_alloc(rows->scratch, (rows->count + SELECTION_SLACK) * sizeof(uint32_t));
}

/* Turns a selection of the rows of `part` into one of its parent's. */
static void selection_lift(uint32_t *out, const uint32_t *picked, size_t count, const frame *part) {
    if (part->rows) {
        for (size_t i = 0; i < count; i++) out[i] = part->rows[picked[i]];
    } else {
        memmove(out, picked, count * sizeof *out);
    }
}

/* An AND is open until some term is FALSE, and an OR until one is TRUE. */
typedef struct junction {
    bool is_or;
    uint8_t *is_open;
    uint8_t *has_null; /* NULL until a term has one. */
} junction;

static volley_status junction_add(junction *state, step *term, frame *part, volley_error *err) {
    vector result;
    TRY(step_run_flat(term, part, &result, err));
    const uint8_t *truth = result.values;
    if (result.validity && !state->has_null) {
        state->has_null = NEED(flags_alloc(part->parent->scratch, part->parent->count));
        memset(state->has_null, 0, part->parent->count);
    }
    if (part->rows) {
        for (size_t i = 0; i < part->count; i++) {
            bool is_null = !validity_get(result.validity, i);
            state->is_open[part->rows[i]] = (truth[i] != state->is_or) | is_null;
            if (is_null) state->has_null[part->rows[i]] = 1;
        }
    } else if (result.validity) {
        uint8_t *stays_open = NEED(flags_alloc(part->scratch, part->count));
        flags_from_bits(stays_open, result.validity, true, part->count);
        flags_or(state->has_null, stays_open, false, part->count);
        flags_or(stays_open, truth, state->is_or, part->count);
        flags_and(state->is_open, stays_open, false, part->count);
    } else {
        flags_and(state->is_open, truth, state->is_or, part->count);
    }
    return VOLLEY_OK;
}

static volley_status junction_finish(const junction *state, frame *rows, vector *out,
                                     volley_error *err) {
    uint8_t *truth = NEED(flags_alloc(rows->scratch, rows->count));
    flags_copy(truth, state->is_open, state->is_or, rows->count);
    uint64_t *validity = NULL;
    if (state->has_null) {
        size_t words = bitmap_words(rows->count);
        validity = ALLOC(rows->scratch, uint64_t, words);
        flags_and(state->has_null, state->is_open, false, rows->count);
        flags_to_bits(validity, state->has_null, rows->count);
        for (size_t i = 0; i < words; i++) validity[i] = ~validity[i];
    }
    *out = vector_flat(type_of(TYPE_BOOLEAN), truth, validity);
    return VOLLEY_OK;
}

volley_status step_junction(step *self, frame *rows, vector *out, volley_error *err) {
    SCOPED(arena) spare = arena_init(rows->scratch->budget);
    junction state = {.is_or = self->tree->kind == EXPR_OR,
                      .is_open = NEED(flags_alloc(rows->scratch, rows->count))};
    memset(state.is_open, 1, rows->count);
    uint32_t *open = NULL;
    for (size_t i = 0; i < self->arg_count; i++) {
        step *term = self->args[i];
        size_t count = rows->count;
        if (i && (must_skip_rows(term) || gains_by_skipping(term, rows))) {
            open = NEED(open ?: selection_alloc(rows));
            count = selection_from_flags(open, state.is_open, NULL, rows->count);
            if (!count) break;
            if (!must_skip_rows(term) && count > rows->count / 2) count = rows->count;
        }
        SCOPED(frame) part = frame_for_term(rows, open, count, i, &spare);
        TRY(junction_add(&state, term, &part, err));
    }
    return junction_finish(&state, rows, out, err);
}

/* Selects by terms[0], and by those after it that need no gather first. */
static volley_status select_by_run(step **terms, size_t *term_count, frame *rows,
                                   uint32_t *selection, size_t *count, volley_error *err) {
    vector passed;
    TRY(step_run_flat(terms[0], rows, &passed, err));
    uint8_t *flags = NULL;
    size_t used = 1;
    for (; used < MIN(*term_count, SHARING_TERMS_MAX); used++) {
        if (must_skip_rows(terms[used]) || gains_by_skipping(terms[used], rows)) break;
        if (!flags) {
            flags = NEED(flags_alloc(rows->scratch, rows->count));
            flags_copy(flags, passed.values, false, rows->count);
            passed.values = flags;
        }
        vector next;
        TRY(step_run_flat(terms[used], rows, &next, err));
        flags_and(flags, next.values, false, rows->count);
        TRY(validity_intersect(passed.validity, next.validity, rows->count, rows->scratch,
                               &passed.validity, err));
    }
    *term_count = used;
    *count = selection_from_flags(selection, passed.values, passed.validity, rows->count);
    return VOLLEY_OK;
}

volley_status step_select(step *self, frame *rows, uint32_t *selection, size_t *count,
                          volley_error *err) {
    bool is_whole = self->tree->kind != EXPR_AND || self->is_range ||
                    (!self->tree->can_fail && step_reads_dictionary(self, rows));
    step **terms = is_whole ? &self : self->args;
    size_t total = is_whole ? 1 : self->arg_count, done = total;
    TRY(select_by_run(terms, &done, rows, selection, count, err));
    if (done == total) return VOLLEY_OK;

    SCOPED(arena) spare = arena_init(rows->scratch->budget);
    uint32_t *passed = NEED(selection_alloc(rows));
    while (done < total && *count) {
        SCOPED(frame) part = frame_for_term(rows, selection, *count, done, &spare);
        size_t used = total - done;
        TRY(select_by_run(terms + done, &used, &part, passed, count, err));
        selection_lift(selection, passed, *count, &part);
        done += used;
    }
    return VOLLEY_OK;
}

/* CASE and COALESCE deal out the rows of a frame, until none is left. */
typedef struct deal {
    frame *rows;
    uint32_t *left, *taken, *picked;
    size_t left_count, taken_count;
    merge merged;
} deal;

static volley_status deal_start(deal *self, frame *rows, sql_type type, volley_error *err) {
    *self = (deal){.rows = rows,
                   .left = NEED(selection_alloc(rows)),
                   .taken = NEED(selection_alloc(rows)),
                   .picked = NEED(selection_alloc(rows)),
                   .left_count = rows->count};
    selection_fill(self->left, 0, rows->count);
    return merge_start(&self->merged, type, rows->count, rows->scratch, err);
}

/* Of the rows that are left, which `part` spans, keeps those whose flag is set. */
static void deal_keep(deal *self, const frame *part, const uint8_t *stays) {
    self->left_count = selection_from_flags(self->picked, stays, NULL, part->count);
    selection_lift(self->left, self->picked, self->left_count, part);
}

static volley_status deal_take_where(deal *self, step *condition, frame *part, volley_error *err) {
    TRY(step_select(condition, part, self->picked, &self->taken_count, err));
    if (!self->taken_count) return VOLLEY_OK;
    selection_lift(self->taken, self->picked, self->taken_count, part);
    uint8_t *stays = NEED(flags_alloc(part->scratch, part->count));
    memset(stays, 1, part->count);
    const uint32_t *picked = self->picked;
    for (size_t i = 0, count = self->taken_count; i < count; i++) stays[picked[i]] = 0;
    deal_keep(self, part, stays);
    return VOLLEY_OK;
}

/* Gives the branch's value to some rows. */
static volley_status deal_to(deal *self, step *branch, const uint32_t *rows, size_t count,
                             volley_error *err) {
    if (!count) return VOLLEY_OK;
    if (count == self->rows->count) return step_run(branch, self->rows, &self->merged.result, err);
    SCOPED(frame) part = frame_within(self->rows, rows, count);
    vector result;
    TRY(step_run_decoded(branch, &part, &result, err));
    return merge_put(&self->merged, &result, rows, count, err);
}

volley_status step_case(step *self, frame *rows, vector *out, volley_error *err) {
    SCOPED(arena) spare = arena_init(rows->scratch->budget);
    deal state;
    TRY(deal_start(&state, rows, self->tree->type, err));
    for (size_t i = 0; i + 1 < self->arg_count && state.left_count; i += 2) {
        SCOPED(frame) part = frame_for_term(rows, state.left, state.left_count, i / 2, &spare);
        TRY(deal_take_where(&state, self->args[i], &part, err));
        frame_cleanup(&part); /* Before its sibling opens. */
        TRY(deal_to(&state, self->args[i + 1], state.taken, state.taken_count, err));
    }
    TRY(deal_to(&state, self->args[self->arg_count - 1], state.left, state.left_count, err));
    *out = state.merged.result;
    return VOLLEY_OK;
}

/* Gives the argument's value to the rows that are left, if it is not NULL. */
static volley_status deal_unless_null(deal *self, step *arg, frame *part, volley_error *err) {
    vector result;
    TRY(step_run_flat(arg, part, &result, err));
    size_t count = part->count;
    if (result.validity) {
        count = selection_from_bitmap(self->picked, result.validity, part->count);
        if (!count) return VOLLEY_OK;
    } else {
        selection_fill(self->picked, 0, count);
    }
    vector found = result;
    found.validity = NULL;
    TRY(vector_gather(&found, self->picked, count, self->rows->scratch, &found, err));
    if (storage_is_view(found.storage) && part->scratch != self->rows->scratch)
        TRY(strings_own((string_view *)found.values, count, self->rows->scratch, err));
    selection_lift(self->taken, self->picked, count, part);
    TRY(merge_put(&self->merged, &found, self->taken, count, err));
    self->left_count = 0;
    if (count == part->count) return VOLLEY_OK;
    uint8_t *stays = NEED(flags_alloc(part->scratch, part->count));
    flags_from_bits(stays, result.validity, true, part->count);
    deal_keep(self, part, stays);
    return VOLLEY_OK;
}

volley_status step_coalesce(step *self, frame *rows, vector *out, volley_error *err) {
    TRY(step_run(self->args[0], rows, out, err));
    if (!out->validity) return VOLLEY_OK;
    SCOPED(arena) spare = arena_init(rows->scratch->budget);
    deal state;
    TRY(deal_start(&state, rows, self->tree->type, err));
    for (size_t i = 0; i + 1 < self->arg_count && state.left_count; i++) {
        SCOPED(frame) part = frame_for_term(rows, state.left, state.left_count, i, &spare);
        TRY(deal_unless_null(&state, self->args[i], &part, err));
    }
    TRY(deal_to(&state, self->args[self->arg_count - 1], state.left, state.left_count, err));
    *out = state.merged.result;
    return VOLLEY_OK;
}
