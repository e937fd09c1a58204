/* bit_and, bit_or and bit_xor. Integers of every width are combined in 128 bits: the bits that
 * extend a sign combine as the sign does. */
#include "expr/aggregates/steps.h"

/* All three at once, since a row costs its memory access and little else. */
typedef struct bit_summary {
    uint128 clear_in_any, set_in_any, set_in_odd;
} bit_summary;

static ALWAYS_INLINE void summary_add(bit_summary *into, const bit_summary *from) {
    into->clear_in_any |= from->clear_in_any;
    into->set_in_any |= from->set_in_any;
    into->set_in_odd ^= from->set_in_odd;
}
AGGREGATE_MERGE(summary_merge, summary_add)

#define ADD_EACH(input, type)                                                                      \
    AGGREGATE_EACH(input, sizeof(type), uint128 bits = (uint128)(int128) * (const type *)item;     \
                   summary_add(state, &(bit_summary){~bits, bits, bits}))

static volley_status summary_update(UNUSED const aggregate_call *call, aggregate_states states,
                                    const vector *args, size_t count, aggregate_memory memory,
                                    volley_error *err) {
    aggregate_input input;
    TRY(aggregate_input_open(states, args, count, memory.scratch, &input, err));
    switch (input.storage) {
    case STORAGE_I32: ADD_EACH(input, int32_t); break;
    case STORAGE_I64: ADD_EACH(input, int64_t); break;
    default: ADD_EACH(input, int128);
    }
    return VOLLEY_OK;
}

#define DEFINE_BITWISE(name, formula)                                                              \
    static bool name##_result(void *out, const void *state, const aggregate_call *call) {          \
        const bit_summary *all = state;                                                            \
        memcpy(out, &(uint128){formula}, storage_width(type_storage(call->type)));                 \
        return all->clear_in_any | all->set_in_any;                                                \
    }                                                                                              \
    AGGREGATE_FINISH_ANY(name##_finish, name##_result)                                             \
    static const aggregate_steps name##_steps = {sizeof(bit_summary), summary_update, NULL,        \
                                                 summary_merge, name##_finish}

DEFINE_BITWISE(bit_and, ~all->clear_in_any);
DEFINE_BITWISE(bit_or, all->set_in_any);
DEFINE_BITWISE(bit_xor, all->set_in_odd);

#define BITWISE_ROW(function, description, answer)                                                 \
    .name = #function, .params = {TYPE_HUGEINT}, .result = AGGREGATE_ANY, .ignores_order = true,   \
    .steps = &function##_steps, .doc = (description),                                              \
    .example = {#function "(x)", "(12), (NULL), (10)", answer}

const aggregate_def aggregate_bits_defs[] = {
    {BITWISE_ROW(bit_and, "The bits that are set in every value.", "8"),
     .ignores_duplicates = true},
    {BITWISE_ROW(bit_or, "The bits that are set in some value.", "14"), .ignores_duplicates = true},
    {BITWISE_ROW(bit_xor, "The bits that are set in an odd number of values.", "6")},
    {0},
};
