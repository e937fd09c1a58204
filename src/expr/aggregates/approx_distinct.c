/* approx_count_distinct. The log holds a short hash of each value while they are few, which takes
 * less room than a sketch and is all but exact. After that it holds the sketch. */
#include "expr/aggregates/log.h"
#include "vector/distinct_sketch.h"
#include "vector/hash.h"

enum { SHORT_HASHES_MAX = 128 };
_Static_assert(SHORT_HASHES_MAX * sizeof(uint32_t) < sizeof(distinct_sketch),
               "the length of a log tells what it holds");

static distinct_sketch *sketch_of(const aggregate_log *log) {
    return log->length == sizeof(distinct_sketch) ? (distinct_sketch *)aggregate_log_data(log)
                                                  : NULL;
}

/* The bits that a sketch reads: the highest and the lowest. */
static uint32_t shorten(uint64_t hash) {
    return (uint32_t)((hash >> 32) / SKETCH_REGISTERS * SKETCH_REGISTERS + hash % SKETCH_REGISTERS);
}

static uint64_t lengthen(uint32_t hash) {
    return (uint64_t)hash << 32 | UINT32_C(1) << 31 | hash % SKETCH_REGISTERS;
}

static volley_status make_sketch(aggregate_log *log, arena *heap, volley_error *err) {
    distinct_sketch sketch = {0};
    const uint32_t *known = (const uint32_t *)aggregate_log_data(log);
    for (size_t i = 0; i < log->count; i++) distinct_sketch_add(&sketch, lengthen(known[i]));
    log->length = log->count = 0;
    return aggregate_log_append(log, &sketch, sizeof sketch, 0, heap, err);
}

static volley_status add_to_few(aggregate_log *log, uint32_t hash, arena *heap, volley_error *err) {
    const uint32_t *known = (const uint32_t *)aggregate_log_data(log);
    uint32_t matches = 0;
    for (size_t i = 0; i < log->count; i++) matches += known[i] == hash;
    if (matches) return VOLLEY_OK;
    TRY(aggregate_log_append(log, &hash, sizeof hash, 1, heap, err));
    return log->count < SHORT_HASHES_MAX ? VOLLEY_OK : make_sketch(log, heap, err);
}

static ALWAYS_INLINE volley_status add_hash(aggregate_log *log, uint64_t hash, arena *heap,
                                            volley_error *err) {
    distinct_sketch *sketch = sketch_of(log);
    if (!sketch) return add_to_few(log, shorten(hash), heap, err);
    distinct_sketch_add(sketch, hash);
    return VOLLEY_OK;
}

static volley_status update(UNUSED const aggregate_call *call, aggregate_states states,
                            const vector *args, size_t count, aggregate_memory memory,
                            volley_error *err) {
    uint64_t *hashes = ALLOC(memory.scratch, uint64_t, count);
    TRY(hash_columns(hashes, args, 1, count, memory.scratch, err));
    for (size_t i = 0; i < count; i++)
        if (vector_is_valid(args, i))
            TRY(add_hash(aggregate_state_at(states, i), hashes[i], memory.heap, err));
    return VOLLEY_OK;
}

static volley_status merge(UNUSED const aggregate_call *call, aggregate_states into,
                           const char *from, size_t from_stride, size_t count,
                           aggregate_memory memory, volley_error *err) {
    for (size_t i = 0; i < count; i++) {
        const aggregate_log *part = (const aggregate_log *)(from + i * from_stride);
        aggregate_log *log = aggregate_state_at(into, i);
        const uint32_t *known = (const uint32_t *)aggregate_log_data(part);
        for (size_t at = 0; at < part->count; at++)
            TRY(add_hash(log, lengthen(known[at]), memory.heap, err));
        if (!sketch_of(part)) continue;
        if (!sketch_of(log)) TRY(make_sketch(log, memory.heap, err));
        distinct_sketch_merge((distinct_sketch *)aggregate_log_data(log), sketch_of(part));
    }
    return VOLLEY_OK;
}

static bool result(void *out, const void *state, UNUSED const aggregate_call *call) {
    const aggregate_log *log = state;
    *(int64_t *)out = sketch_of(log) ? llround(distinct_sketch_count(sketch_of(log))) : log->count;
    return true;
}
AGGREGATE_FINISH(finish, int64_t, result)

static const aggregate_steps steps = AGGREGATE_LOG_STEPS(
    aggregate_log, update, merge, finish, .bounded_log_bytes = 2 * sizeof(distinct_sketch));

const aggregate_def aggregate_approx_distinct_defs[] = {
    {.name = "approx_count_distinct",
     .params = {AGGREGATE_ANY},
     .result = TYPE_BIGINT,
     .counts = true,
     .ignores_duplicates = true,
     .ignores_order = true,
     .steps = &steps,
     .doc = "Estimates the number of different values, in 1 kB and with a standard error of 3%.",
     .example = {"approx_count_distinct(x)", "(1), (NULL), (2), (1)", "2"}},
    {0},
};
