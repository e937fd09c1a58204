/* PCRE2 backtracks, which is fast on nearly every pattern and endless on a few. A search therefore
 * goes as far down this list as it must:
 *   1. A short text is searched at full speed, under PCRE2's own limit.
 *   2. That limit starts anew at each place of the text, and misses the scans of a repeated
 *      character, so a long text is searched with callouts that count the work.
 *   3. The DFA, whose time is linear in the text, says whether there is a match at all.
 *   4. If there is, and its place is wanted, step 2 runs again with all the work that is allowed.
 */
#include "expr/regex/regex.h"

#include "base/cancel.h"
#include "expr/regex/syntax.h"
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    CACHE_SLOTS = 256,
    USES_BEFORE_JIT = 16, /* The JIT costs about as much as it saves on this many short texts. */
    SHORT_TEXT_BYTES = 512,
    SHORT_TEXT_STEPS = 5000,
    STACK_BYTES_MAX = 64 << 20,
    DFA_WORKSPACE_INTS = 1 << 16,
    /* A unit of work is a byte scanned, or about a nanosecond. */
    CALLOUT_WORK = 16,
    DFA_CALLOUT_WORK = 64,
    TRIAL_WORK = 20000,
    TRIAL_WORK_PER_BYTE = 100,
    TEXT_WORK = 1000000000,
    TEXT_WORK_PER_BYTE = 2000,
};

typedef struct program {
    buffer source;
    size_t source_length;
    pcre2_code *codes[REGEX_FORM_COUNT]; /* Each is compiled when it is first needed. */
    bool has_jit[REGEX_FORM_COUNT];
    uint32_t group_count;
    uint64_t uses;
} program;

struct regex {
    arena *owner;
    unsigned options;
    program *cache[CACHE_SLOTS], *current;
    pcre2_compile_context *compiling;
    pcre2_match_context *limited, *metered;
    pcre2_jit_stack *stack;
    int *dfa_workspace;
    pcre2_match_data *match;
    const size_t *offsets; /* In `match`. */

    byte_span text;
    uint64_t work, work_max; /* On this text so far, and at which the running search stops. */
    uint64_t callout_work;
    size_t metered_position;
    volley_error *err;
};

enum { OUT_OF_WORK = PCRE2_ERROR_MATCHLIMIT, CANCELLED = PCRE2_ERROR_CALLOUT };

static int count_work(pcre2_callout_block *block, void *context) {
    regex *self = context;
    size_t position = block->current_position, last = self->metered_position;
    uint64_t before = self->work;
    self->work += self->callout_work + (position > last ? position - last : 0);
    self->metered_position = position;
    if (before >> 16 != self->work >> 16 && cancel_poll(self->err)) return CANCELLED;
    return self->work > self->work_max ? OUT_OF_WORK : 0;
}

static void clear_program(program *self) {
    for (size_t form = 0; form < REGEX_FORM_COUNT; form++) pcre2_code_free(self->codes[form]);
    buffer_cleanup(&self->source);
    *self = (program){.source = self->source};
}

static void release(void *object) {
    regex *self = object;
    for (size_t i = 0; i < CACHE_SLOTS; i++)
        if (self->cache[i]) clear_program(self->cache[i]);
    pcre2_compile_context_free(self->compiling);
    pcre2_match_context_free(self->limited);
    pcre2_match_context_free(self->metered);
    pcre2_jit_stack_free(self->stack);
    pcre2_match_data_free(self->match);
}

volley_status regex_new(arena *owner, unsigned options, regex **out, volley_error *err) {
    regex *self = NEW(owner, regex);
    NEED(arena_defer(owner, release, self));
    self->owner = owner;
    self->options = options;
    self->compiling = NEED(pcre2_compile_context_create(NULL));
    pcre2_set_newline(self->compiling, PCRE2_NEWLINE_LF);
    self->limited = NEED(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(self->limited, SHORT_TEXT_STEPS);
    self->metered = NEED(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(self->metered, UINT32_MAX);
    pcre2_set_heap_limit(self->metered, STACK_BYTES_MAX >> 10);
    pcre2_set_callout(self->metered, count_work, self);
    *out = self;
    return VOLLEY_OK;
}

static byte_span source_of(const program *self) {
    return (byte_span){self->source.data, self->source_length};
}

static volley_status fail(const program *self, volley_status status, const char *complaint,
                          const char *cause, volley_error *err) {
    enum { SHOWN_CHARACTERS_MAX = 80 };
    byte_span source = source_of(self);
    size_t shown = utf8_skip(source, SHOWN_CHARACTERS_MAX);
    return error_set(err, status, "regular expression '%.*s%s' %s%s", (int)shown, source.bytes,
                     shown < source.length ? "..." : "", complaint, cause);
}

static volley_status compile(regex *self, program *target, regex_form form, volley_error *err) {
    SCOPED(arena) scratch = arena_init(self->owner->budget);
    text_builder text = {.owner = &scratch};
    const char *fault = regex_translate(&text, source_of(target), self->options, form);
    if (fault) return fail(target, VOLLEY_BAD_VALUE, "is invalid: ", fault, err);
    const char *translated = NEED(text_finish(&text));
    uint32_t flags = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |
                     (self->options & REGEX_IGNORE_CASE ? PCRE2_CASELESS : 0) |
                     (self->options & REGEX_DOT_ALL ? PCRE2_DOTALL : 0) |
                     (form == REGEX_ONE_PASS ? PCRE2_NO_AUTO_POSSESS : 0);
    int code;
    target->codes[form] = pcre2_compile((PCRE2_SPTR)translated, text.length, flags, &code,
                                        &(size_t){0}, self->compiling);
    if (target->codes[form]) return VOLLEY_OK;
    if (code == PCRE2_ERROR_HEAP_FAILED) return error_out_of_memory(err);
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    return fail(target, VOLLEY_BAD_VALUE, "is invalid: ", (const char *)cause, err);
}

static bool holds(const program *self, byte_span pattern) {
    return self && self->codes[REGEX_PLAIN] && span_equal(source_of(self), pattern);
}

static volley_status load(regex *self, program *target, byte_span pattern, volley_error *err) {
    clear_program(target);
    target->source.budget = self->owner->budget;
    void *source = NEED(buffer_reserve(&target->source, pattern.length + 1, 0));
    memcpy(source, pattern.bytes, pattern.length);
    target->source_length = pattern.length;
    TRY(compile(self, target, REGEX_PLAIN, err));
    pcre2_pattern_info(target->codes[REGEX_PLAIN], PCRE2_INFO_CAPTURECOUNT, &target->group_count);
    return VOLLEY_OK;
}

volley_status regex_use(regex *self, byte_span pattern, volley_error *err) {
    if (holds(self->current, pattern)) return VOLLEY_OK;
    self->current = NULL;
    program **slot = &self->cache[XXH3_64bits(pattern.bytes, pattern.length) % CACHE_SLOTS];
    if (!*slot) *slot = NEW(self->owner, program);
    if (!holds(*slot, pattern)) TRY(load(self, *slot, pattern, err));
    if (!self->match || pcre2_get_ovector_count(self->match) <= (*slot)->group_count) {
        pcre2_match_data_free(TAKE(self->match));
        self->match = NEED(pcre2_match_data_create((*slot)->group_count + 1, NULL));
        self->offsets = pcre2_get_ovector_pointer(self->match);
    }
    self->current = *slot;
    return VOLLEY_OK;
}

size_t regex_group_count(const regex *self) {
    return self->current->group_count;
}

/* The functions below return the results of PCRE2. */

static int backtrack(regex *self, regex_form form, pcre2_match_context *context, size_t from) {
    return (self->current->has_jit[form] ? pcre2_jit_match : pcre2_match)(
        self->current->codes[form], (PCRE2_SPTR)self->text.bytes, self->text.length, from,
        PCRE2_NO_UTF_CHECK, self->match, context);
}

/* Where the system forbids generated code, the interpreter goes on serving. */
static void start_jit(program *self, regex_form form) {
    self->has_jit[form] = pcre2_jit_compile(self->codes[form], PCRE2_JIT_COMPLETE) == 0;
}

static bool is_decided(int result) {
    return result >= PCRE2_ERROR_NOMATCH || result == CANCELLED || result == PCRE2_ERROR_NOMEMORY;
}

static volley_status prepare_meter(regex *self, regex_form form, volley_error *err) {
    if (self->current->codes[form]) return VOLLEY_OK;
    if (form == REGEX_ONE_PASS && !self->dfa_workspace)
        self->dfa_workspace = ALLOC(self->owner, int, DFA_WORKSPACE_INTS);
    TRY(compile(self, self->current, form, err));
    if (form == REGEX_ONE_PASS) return VOLLEY_OK;
    start_jit(self->current, form);
    if (!self->stack) self->stack = pcre2_jit_stack_create(1, STACK_BYTES_MAX, NULL);
    pcre2_jit_stack_assign(self->metered, NULL, self->stack);
    return VOLLEY_OK;
}

static volley_status run_metered(regex *self, regex_form form, size_t from, uint64_t work_max,
                                 int *result, volley_error *err) {
    TRY(prepare_meter(self, form, err));
    self->work_max = MIN(work_max, TEXT_WORK + TEXT_WORK_PER_BYTE * (uint64_t)self->text.length);
    self->callout_work = form == REGEX_ONE_PASS ? DFA_CALLOUT_WORK : CALLOUT_WORK;
    self->metered_position = from;
    self->err = err;
    *result =
        form == REGEX_METERED
            ? backtrack(self, form, self->metered, from)
            : pcre2_dfa_match(self->current->codes[form], (PCRE2_SPTR)self->text.bytes,
                              self->text.length, from, PCRE2_NO_UTF_CHECK | PCRE2_DFA_SHORTEST,
                              self->match, self->metered, self->dfa_workspace, DFA_WORKSPACE_INTS);
    return VOLLEY_OK;
}

static NEVER_INLINE volley_status search_with_care(regex *self, size_t from, bool needs_place,
                                                   bool *found, volley_error *err) {
    int result;
    uint64_t trial = TRIAL_WORK + TRIAL_WORK_PER_BYTE * (uint64_t)(self->text.length - from);
    TRY(run_metered(self, REGEX_METERED, from, self->work + trial, &result, err));
    if (!is_decided(result)) {
        TRY(run_metered(self, REGEX_ONE_PASS, from, UINT64_MAX, &result, err));
        if (!is_decided(result) || (needs_place && result >= 0))
            TRY(run_metered(self, REGEX_METERED, from, UINT64_MAX, &result, err));
    }
    *found = result >= 0;
    if (result >= PCRE2_ERROR_NOMATCH) return VOLLEY_OK;
    if (result == CANCELLED) return VOLLEY_CANCELLED;
    if (result == PCRE2_ERROR_NOMEMORY) return error_out_of_memory(err);
    fail(self->current, VOLLEY_LIMIT_EXCEEDED, "backtracks too much", "", err);
    error_detail(err, "The text has %zu bytes.", self->text.length);
    return error_hint(err, "Avoid repeats that can share the same text, as in (a+)+ or .*.*.");
}

static volley_status search(regex *self, byte_span text, size_t from, bool needs_place, bool *found,
                            volley_error *err) {
    TRY(cancel_poll(err));
    self->text = text;
    if (!from) self->work = 0;
    if (text.length - from <= SHORT_TEXT_BYTES) {
        if (++self->current->uses == USES_BEFORE_JIT) start_jit(self->current, REGEX_PLAIN);
        int result = backtrack(self, REGEX_PLAIN, self->limited, from);
        *found = result >= 0;
        if (result >= PCRE2_ERROR_NOMATCH) return VOLLEY_OK;
    }
    return search_with_care(self, from, needs_place, found, err);
}

volley_status regex_test(regex *self, byte_span text, bool *found, volley_error *err) {
    return search(self, text, 0, false, found, err);
}

volley_status regex_find(regex *self, byte_span text, size_t from, bool *found, volley_error *err) {
    return search(self, text, from, true, found, err);
}

byte_span regex_group(const regex *self, size_t group) {
    size_t start = self->offsets[2 * group], end = self->offsets[2 * group + 1];
    return start == PCRE2_UNSET ? (byte_span){0}
                                : (byte_span){self->text.bytes + start, end - start};
}
