#include "expr/functions/moment.h"

#include "base/cpu.h"
#include "base/name.h"
#include "expr/functions/utf8.h"

KERNEL(bool, are_tame, (const int64_t *micros, size_t count), (micros, count)) {
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++) seen |= (uint64_t)micros[i] + MOMENT_TAME_MICROS;
    return seen < 2 * MOMENT_TAME_MICROS;
}

const int64_t *moment_tame_values(const vector *column, size_t count) {
    bool is_plain = column->shape == VECTOR_FLAT &&
                    (column->type.id == TYPE_TIMESTAMP || column->type.id == TYPE_TIMESTAMPTZ);
    return is_plain && DISPATCH(are_tame)(column->values, count) ? column->values : NULL;
}

void moment_round_down(int64_t *out, const int64_t *micros, size_t count, int64_t mark,
                       int64_t length) {
    /* From a mark below every value, the remainder needs no correction of its sign. */
    int64_t lowest = -MOMENT_TAME_MICROS - calendar_remainder(-MOMENT_TAME_MICROS - mark, length);
    for (size_t i = 0; i < count; i++)
        out[i] = micros[i] - (int64_t)((uint64_t)(micros[i] - lowest) % (uint64_t)length);
}

volley_status moment_run_first_row(func_kernel *kernel, int64_t *out, func_call *call,
                                   volley_error *err) {
    size_t count = call->count;
    call->count = 1;
    volley_status status = kernel(out, call, err);
    call->count = count;
    return status;
}

volley_status moment_find_part(const string_view *name, calendar_part *out, volley_error *err) {
    enum { SHOWN_CHARACTERS_MAX = 40 };
    *out = calendar_part_find(string_data(name), name->length);
    if (*out != PART_COUNT) return VOLLEY_OK;
    char shown[SHOWN_CHARACTERS_MAX * UTF8_BYTES_MAX + 1] = {0};
    size_t length = utf8_skip(span_of(name), SHOWN_CHARACTERS_MAX);
    memcpy(shown, string_data(name), MIN(length, sizeof shown - 1));
    error_format(err, VOLLEY_BAD_VALUE, "'%s' is not a known part of a date or time", shown);
    name_suggestion suggestion = {.wanted = shown};
    for (calendar_part part = 0; part < PART_COUNT; part++)
        name_consider(&suggestion, calendar_part_name(part));
    return name_suggest(&suggestion, err);
}

volley_status moment_prepare_part(const expr *node, arena *owner, void **out, volley_error *err) {
    if (node->args[0]->kind != EXPR_CONSTANT) return VOLLEY_OK;
    *out = NEW(owner, calendar_part);
    return moment_find_part(&node->args[0]->constant.as.string, *out, err);
}

volley_status moment_prepare_zone(UNUSED const expr *node, arena *owner, void **out,
                                  volley_error *err) {
    *out = NEW(owner, moment_zone_cache);
    return VOLLEY_OK;
}

volley_status moment_find_zone(moment_zone_cache *cache, const string_view *name,
                               volley_error *err) {
    const char *bytes = string_data(name);
    if (cache->zone && cache->length == name->length && !memcmp(cache->name, bytes, name->length))
        return VOLLEY_OK;
    TRY(time_zone_require(bytes, name->length, &cache->zone, err));
    cache->length = name->length;
    memcpy(cache->name, bytes, name->length);
    return VOLLEY_OK;
}
