/* count(*) and count(x). The state is the count. */
#include "expr/aggregates/steps.h"

static void count_few_groups(aggregate_states states, size_t count, int weight) {
    uint32_t lanes[AGGREGATE_FEW_GROUPS][AGGREGATE_LANES];
    memset(lanes, 0, states.group_count * sizeof lanes[0]);
    size_t i = 0;
    for (; i + AGGREGATE_LANES <= count; i += AGGREGATE_LANES)
        for (size_t lane = 0; lane < AGGREGATE_LANES; lane++)
            lanes[states.groups[i + lane]][lane]++;
    for (; i < count; i++) lanes[states.groups[i]][0]++;
    for (size_t group = 0; group < states.group_count; group++) {
        int64_t total = 0;
        for (size_t lane = 0; lane < AGGREGATE_LANES; lane++) total += lanes[group][lane];
        if (total) *(int64_t *)(states.base + group * states.stride) += weight * total;
    }
}

static volley_status count_apply(int weight, UNUSED const aggregate_call *call,
                                 const aggregate_input *input, UNUSED volley_error *err) {
    aggregate_states states = input->states;
    size_t count = input->count;
    if (!states.groups) {
        *(int64_t *)states.base += weight * (int64_t)count;
    } else if (aggregate_has_few_groups(states, count)) {
        count_few_groups(states, count, weight);
    } else {
        for (size_t i = 0; i < count; i++) *(int64_t *)aggregate_state_at(states, i) += weight;
    }
    return VOLLEY_OK;
}
AGGREGATE_UPDATE_AND_RETRACT(count, count_apply)

static void count_add(int64_t *into, const int64_t *from) {
    *into += *from;
}
AGGREGATE_MERGE(count_merge, count_add)

static bool count_result(void *out, const void *state, UNUSED const aggregate_call *call) {
    memcpy(out, state, sizeof(int64_t));
    return true;
}
AGGREGATE_FINISH(count_finish, int64_t, count_result)

const aggregate_steps aggregate_count_steps = {sizeof(int64_t), count_update, count_retract,
                                               count_merge, count_finish};
