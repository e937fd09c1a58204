/* What follows USING SAMPLE and TABLESAMPLE. */
#include "sql/parser/parser.h"

static bool accept_method(parser *p, ast_sample *sample) {
    static const char *const names[] = {[SAMPLE_RESERVOIR] = "reservoir",
                                        [SAMPLE_BERNOULLI] = "bernoulli",
                                        [SAMPLE_SYSTEM] = "system"};
    for (sample_method method = 0; method < COUNT_OF(names); method++) {
        if (!parser_accept(p, names[method])) continue;
        sample->method = method;
        return true;
    }
    return false;
}

static volley_status parse_number(parser *p, const ast_expr **out, volley_error *err) {
    if (parser_kind(p) == TOKEN_NUMBER || parser_at_parameter(p)) return parse_primary(p, out, err);
    return parser_fail(p, "a number that is not negative", err);
}

static volley_status parse_size(parser *p, ast_sample *sample, volley_error *err) {
    TRY(parse_number(p, &sample->size, err));
    sample->is_percentage = parser_accept(p, "%") || parser_accept(p, "percent");
    if (!sample->is_percentage) parser_accept(p, "rows");
    return VOLLEY_OK;
}

/* [method] (size) [REPEATABLE (seed)], or size [(method [, seed])]. */
volley_status parse_sample(parser *p, const ast_sample **out, volley_error *err) {
    ast_sample *sample = NEW(p->owner, ast_sample);
    *out = sample;
    bool has_method = accept_method(p, sample), is_call = has_method || parser_at(p, "(");
    if (is_call) TRY(parser_expect(p, "(", err));
    TRY(parse_size(p, sample, err));
    if (!has_method) sample->method = sample->is_percentage ? SAMPLE_SYSTEM : SAMPLE_RESERVOIR;
    if (is_call) {
        TRY(parser_expect(p, ")", err));
        if (!parser_accept_pair(p, "repeatable", "(")) return VOLLEY_OK;
        TRY(parse_number(p, &sample->seed, err));
    } else {
        if (!parser_accept(p, "(")) return VOLLEY_OK;
        if (!accept_method(p, sample)) return parser_fail(p, "RESERVOIR, BERNOULLI or SYSTEM", err);
        if (parser_accept(p, ",")) TRY(parse_number(p, &sample->seed, err));
    }
    return parser_expect(p, ")", err);
}
