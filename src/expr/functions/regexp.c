/* The functions of regular expressions. Their option letters are a constant last argument. */
#include "base/name.h"
#include "expr/functions/text_kernel.h"
#include "expr/regex/regex.h"

/* Beside the regex_option bits, in a row's variant and in a call's options. */
enum {
    OPTION_GLOBAL = 1 << 8,
    OPTION_KEEP = 1 << 9,
    ALLOWS_GLOBAL = 1 << 10,
    ALLOWS_KEEP = 1 << 11,
    HAS_LETTERS = 1 << 12,
};
enum { PATTERN_AT = 1, GROUP_MAX = 9 };

typedef struct matching {
    regex *matcher;
    unsigned options;
    bool is_pattern_constant;
} matching;

static bool is_given(const expr *arg) {
    return arg->kind == EXPR_CONSTANT && !arg->constant.is_null;
}

static volley_status read_letters(byte_span letters, unsigned *options, volley_error *err) {
    for (size_t at = 0; at < letters.length; at++) {
        switch (letters.bytes[at]) {
        case ' ': continue;
        case 'c': *options &= ~(unsigned)REGEX_IGNORE_CASE; continue;
        case 'i': *options |= REGEX_IGNORE_CASE; continue;
        case 'l': *options |= REGEX_LITERAL; continue;
        case 'm':
        case 'n':
        case 'p': *options &= ~(unsigned)REGEX_DOT_ALL; continue;
        case 's': *options |= REGEX_DOT_ALL; continue;
        case 'g':
            *options |= OPTION_GLOBAL;
            if (*options & ALLOWS_GLOBAL) continue;
            return error_set(err, VOLLEY_INVALID, "option 'g' is only for regexp_replace");
        case 'k':
            *options |= OPTION_KEEP;
            if (*options & ALLOWS_KEEP) continue;
            return error_set(err, VOLLEY_INVALID, "option 'k' is only for regexp_extract");
        default:
            error_format(err, VOLLEY_INVALID, "'%.*s' is not an option of regular expressions",
                         (int)(utf8_next(letters, at) - at), letters.bytes + at);
            return error_hint(err, "The options are c, i, l, m, n, p, s, g and k.");
        }
    }
    return VOLLEY_OK;
}

static volley_status start_matching(const func_def *function, const expr *const *args, size_t count,
                                    arena *owner, matching *out, volley_error *err) {
    *out = (matching){.options = (unsigned)function->variant,
                      .is_pattern_constant = is_given(args[PATTERN_AT])};
    if (out->options & HAS_LETTERS) {
        const expr *letters = args[count - 1];
        if (!is_given(letters))
            return error_set(err, VOLLEY_INVALID, "the options of %s() must be constant text",
                             function->name);
        TRY(read_letters(span_of(&letters->constant.as.string), &out->options, err));
    }
    TRY(regex_new(owner, out->options, &out->matcher, err));
    if (!out->is_pattern_constant) return VOLLEY_OK;
    return regex_use(out->matcher, span_of(&args[PATTERN_AT]->constant.as.string), err);
}

/* Finds the faults of a constant pattern before any row is read. */
static volley_status bind_pattern(func_binding *call, volley_error *err) {
    SCOPED(arena) scratch = arena_init(call->owner->budget);
    return start_matching(call->function, call->args, call->count, &scratch, &(matching){0}, err);
}

static bool has_unchecked_pattern(const expr *node) {
    return node->args[PATTERN_AT]->kind != EXPR_CONSTANT;
}

static volley_status prepare(const expr *node, arena *owner, void **out, volley_error *err) {
    *out = NEW(owner, matching);
    return start_matching(node->function, node->args, node->arg_count, owner, *out, err);
}

/* The call's state, with this row's pattern in use. */
static ALWAYS_INLINE volley_status enter_row(const func_row *row, const matching **out,
                                             volley_error *err) {
    const matching *self = *out = row->call->prepared;
    return self->is_pattern_constant ? VOLLEY_OK
                                     : regex_use(self->matcher, SPAN_ARG(PATTERN_AT), err);
}

ROW_KERNEL(matches, uint8_t) {
    const matching *self;
    bool found;
    TRY(enter_row(row, &self, err));
    TRY(regex_test(self->matcher, SPAN_ARG(0), &found, err));
    *out = found;
    return VOLLEY_OK;
}

static ALWAYS_INLINE string_view group_view(const regex *matcher, size_t group) {
    byte_span part = regex_group(matcher, group);
    return part.bytes ? span_view(part) : (string_view){0};
}

static volley_status bind_numbered_group(func_binding *call, volley_error *err) {
    const expr *group = call->args[2];
    if (!is_given(group) || group->constant.as.i32 < 0 || group->constant.as.i32 > GROUP_MAX)
        return error_set(err, VOLLEY_INVALID,
                         "the group of regexp_extract() must be a constant from 0 to %d",
                         GROUP_MAX);
    return bind_pattern(call, err);
}

static ALWAYS_INLINE int32_t group_arg(const func_row *row) {
    return HAS_ARG(2) && row->call->args[2].type.id == TYPE_INTEGER ? ARG(int32_t, 2) : 0;
}

ROW_KERNEL(extract, string_view) {
    const matching *self;
    TRY(enter_row(row, &self, err));
    size_t group = (size_t)group_arg(row);
    bool found = false;
    if (group <= regex_group_count(self->matcher))
        TRY(regex_find(self->matcher, SPAN_ARG(0), 0, &found, err));
    *out = found                         ? group_view(self->matcher, group)
           : self->options & OPTION_KEEP ? *TEXT_ARG(0)
                                         : (string_view){0};
    return VOLLEY_OK;
}

/* Goes over the matches in a text. Start it with the first two members. */
typedef struct match_walk {
    regex *matcher;
    byte_span text;
    size_t from; /* Where the next search starts. */
    bool found;
    size_t start, end;
} match_walk;

static ALWAYS_INLINE volley_status walk_on(match_walk *self, volley_error *err) {
    self->found = false;
    if (self->from <= self->text.length)
        TRY(regex_find(self->matcher, self->text, self->from, &self->found, err));
    if (!self->found) return VOLLEY_OK;
    byte_span whole = regex_group(self->matcher, 0);
    self->start = (size_t)(whole.bytes - self->text.bytes);
    self->end = self->start + whole.length;
    self->from = whole.length ? self->end : utf8_next(self->text, self->end);
    return VOLLEY_OK;
}

static volley_status check_replacement(const func_row *row, const regex *matcher,
                                       volley_error *err) {
    byte_span replacement = SPAN_ARG(2);
    for (size_t at = 0; at < replacement.length; at++) {
        if (replacement.bytes[at] != '\\') continue;
        char next = ++at < replacement.length ? replacement.bytes[at] : '\0';
        if (next == '\\') continue;
        if (next < '0' || next > '9')
            return REFUSE_ROW("a backslash of the replacement is not before a digit or backslash");
        if ((size_t)(next - '0') > regex_group_count(matcher))
            return REFUSE_ROW("the replacement names a group that the pattern lacks");
    }
    return VOLLEY_OK;
}

static void put_replacement(text_builder *out, byte_span replacement, const regex *matcher) {
    for (const char *slash; (slash = memchr(replacement.bytes, '\\', replacement.length));) {
        size_t length = (size_t)(slash - replacement.bytes);
        span_append(out, span_until(replacement, length));
        span_append(out, slash[1] == '\\' ? (byte_span){slash, 1}
                                          : regex_group(matcher, (size_t)(slash[1] - '0')));
        replacement = span_from(replacement, length + 2);
    }
    span_append(out, replacement);
}

ROW_KERNEL(replace, string_view) {
    const matching *self;
    TRY(enter_row(row, &self, err));
    TRY(check_replacement(row, self->matcher, err));
    byte_span text = SPAN_ARG(0);
    text_builder result = {.owner = row->call->scratch};
    size_t copied = 0, count = 0;
    for (match_walk walk = {self->matcher, text}; !result.failed;) {
        TRY(walk_on(&walk, err));
        if (!walk.found) break;
        if (count && walk.end == copied) continue; /* Empty, and right behind the match before. */
        span_append(&result, span_from(span_until(text, walk.start), copied));
        put_replacement(&result, SPAN_ARG(2), self->matcher);
        copied = walk.end;
        count++;
        if (!(self->options & OPTION_GLOBAL)) break;
    }
    if (!count) return text_return(out, text.bytes, text.bytes + text.length);
    span_append(&result, span_from(text, copied));
    return text_return_built(out, &result, err);
}

/* The result is a struct with a field for each name of the third argument. */
static volley_status bind_named_groups(func_binding *call, volley_error *err) {
    SCOPED(arena) scratch = arena_init(call->owner->budget);
    matching self;
    TRY(start_matching(call->function, call->args, call->count, &scratch, &self, err));
    const expr *list = call->args[2];
    if (!self.is_pattern_constant || !is_given(list) || list->type.id != TYPE_LIST ||
        type_element(list->type).id != TYPE_VARCHAR)
        return error_set(err, VOLLEY_INVALID,
                         "%s() takes a group's number, or a constant pattern and list of names",
                         call->function->name);
    nested_items names = nested_open(&list->constant.as.string);
    if (!names.count || names.count > regex_group_count(self.matcher))
        return error_set(err, VOLLEY_INVALID, "%s() has %u names for %zu groups",
                         call->function->name, names.count, regex_group_count(self.matcher));
    field *fields = ALLOC(call->owner, field, names.count);
    for (size_t i = 0; i < names.count; i++) {
        string_view name = {0};
        nested_get(&names, i, &name);
        fields[i] = (field){NEED(arena_copy_text(call->owner, string_data(&name), name.length)),
                            type_of(TYPE_VARCHAR)};
        bool is_usable = name.length;
        for (size_t j = 0; j < i; j++) is_usable &= !name_equal(fields[j].name, fields[i].name);
        if (!is_usable)
            return error_set(err, VOLLEY_INVALID, "the group name \"%s\" is empty or repeated",
                             fields[i].name);
    }
    return type_struct(fields, names.count, &call->type, err);
}

/* A group that took no part is `absent`, as all are if there is no matcher. */
static volley_status make_group_struct(const regex *matcher, sql_type type, value absent,
                                       arena *owner, string_view *out, volley_error *err) {
    value *fields = ALLOC(owner, value, type.member_count);
    for (size_t i = 0; i < type.member_count; i++) {
        fields[i] = absent;
        if (matcher && regex_group(matcher, i + 1).bytes)
            fields[i] = (value){absent.type, .as.string = group_view(matcher, i + 1)};
    }
    return struct_make(fields, type.member_count, owner, out, err);
}

ROW_KERNEL(extract_named, string_view) {
    const matching *self = row->call->prepared;
    bool found;
    TRY(regex_find(self->matcher, SPAN_ARG(0), 0, &found, err));
    value empty = {type_of(TYPE_VARCHAR), .as.i128 = 0};
    return make_group_struct(found ? self->matcher : NULL, row->call->node->type, empty,
                             row->call->scratch, out, err);
}

static volley_status bind_list(func_binding *call, volley_error *err) {
    TRY(bind_pattern(call, err));
    return func_bind_as_list(call, err);
}

static volley_status bind_named_list(func_binding *call, volley_error *err) {
    TRY(bind_named_groups(call, err));
    return func_bind_as_list(call, err);
}

LIST_KERNEL(extract_all) {
    const matching *self;
    TRY(enter_row(row, &self, err));
    int32_t group = group_arg(row);
    for (match_walk walk = {self->matcher, SPAN_ARG(0)}; group >= 0;) {
        TRY(walk_on(&walk, err));
        if (!walk.found) break;
        if ((size_t)group > regex_group_count(self->matcher))
            return REFUSE_ROW("a group that the pattern lacks");
        string_view item = group_view(self->matcher, (size_t)group);
        if (list->element.id == TYPE_STRUCT)
            TRY(make_group_struct(self->matcher, list->element, value_null(type_of(TYPE_VARCHAR)),
                                  row->call->scratch, &item, err));
        TRY(list_builder_add(list, regex_group(self->matcher, (size_t)group).bytes ? &item : NULL,
                             err));
    }
    return VOLLEY_OK;
}

/* An empty match where a field starts makes that field one character long. */
LIST_KERNEL(split) {
    byte_span text = SPAN_ARG(0);
    if (IS_NULL_ARG(0)) func_return_null(row->call, row->at);
    if (IS_NULL_ARG(0) || IS_NULL_ARG(PATTERN_AT)) return list_add_span(list, text, err);
    const matching *self;
    TRY(enter_row(row, &self, err));
    if (!text.length && !TEXT_ARG(PATTERN_AT)->length) return VOLLEY_OK;
    size_t start = 0;
    for (match_walk walk = {self->matcher, text}; start < text.length;
         start = walk.from = walk.end) {
        TRY(walk_on(&walk, err));
        if (!walk.found) break;
        if (walk.end == start) {
            walk.start = walk.end = utf8_next(text, start);
            if (walk.end == text.length) break;
        }
        TRY(list_add_span(list, span_from(span_until(text, walk.start), start), err));
    }
    return list_add_span(list, span_from(text, start), err);
}

ROW_KERNEL(escape, string_view) {
    byte_span text = SPAN_ARG(0);
    text_builder result = {.owner = row->call->scratch};
    for (const char *at = text.bytes; at < text.bytes + text.length; at++) {
        if (!(*at & 0x80) && !ascii_is_alphanumeric(*at) && *at != '_') text_put(&result, "\\");
        text_append(&result, *at ? at : "x00", *at ? 1 : 3);
    }
    return text_return_built(out, &result, err);
}

#define TEXT TYPE_VARCHAR
/* The arguments that are listed follow the text and the pattern. */
#define REGEXP(function_name, type, function, options, ...)                                        \
    .name = (function_name), GIVES(type, function, ROW_PARTIAL, TEXT, TEXT, __VA_ARGS__),          \
    .variant = (options), .prepare = prepare
#define TEST(function_name, options, ...)                                                          \
    REGEXP(function_name, TYPE_BOOLEAN, matches, options, __VA_ARGS__),                            \
        .bind = bind_pattern, .can_fail = has_unchecked_pattern
#define EXTRACT(hook, options, ...)                                                                \
    REGEXP("regexp_extract", TEXT, extract, ALLOWS_KEEP | (options), __VA_ARGS__), .bind = (hook)
#define EXTRACT_NAMED(options, ...)                                                                \
    REGEXP("regexp_extract", TYPE_STRUCT, extract_named, options, __VA_ARGS__),                    \
        .bind = bind_named_groups
#define EXTRACT_ALL(hook, options, ...)                                                            \
    REGEXP("regexp_extract_all", TEXT, extract_all, options, __VA_ARGS__), .bind = (hook)
#define SPLIT(options, ...)                                                                        \
    .name = "regexp_split_to_array", .aliases = {"string_split_regex", "str_split_regex"},         \
    MAKES_TEXT(split, FUNC_CAN_FAIL | FUNC_TAKES_CONSTANTS, TEXT, TEXT, __VA_ARGS__),              \
    .variant = (options), .bind = bind_list, .prepare = prepare
#define REPLACE(options, ...)                                                                      \
    REGEXP("regexp_replace", TEXT, replace, ALLOWS_GLOBAL | (options), __VA_ARGS__),               \
        .bind = bind_pattern

const func_def regexp_functions[] = {
    {TEST("regexp_matches", 0, ),
     .doc = "Whether the pattern matches a part of the text. Also written `text ~ pattern`.",
     .example = {"regexp_matches('Volley', '^vol+', 'i')", "true"}},
    {TEST("regexp_matches", HAS_LETTERS, TEXT)},
    {TEST("regexp_full_match", REGEX_WHOLE, ),
     .doc = "Whether the pattern matches all of the text. Also written `text SIMILAR TO pattern`.",
     .example = {"regexp_full_match('volley', 'vol+')", "false"}},
    {TEST("regexp_full_match", REGEX_WHOLE | HAS_LETTERS, TEXT)},
    {TEST("~~~", REGEX_GLOB | REGEX_WHOLE | REGEX_DOT_ALL, ),
     .doc = "GLOB: matches a pattern with the wildcards `*`, `?`, `[a-z]` and `[!a-z]`.",
     .example = {"'part-7.csv' GLOB 'part-[0-9].*'", "true"}},
    {EXTRACT(bind_pattern, 0, ),
     .doc = "The first match, or one of its groups, or with a list of names a struct of its "
            "groups. Empty if nothing matches.",
     .example = {"regexp_extract('id=42', '(\\w+)=(\\d+)', 2)", "42"}},
    {EXTRACT(bind_pattern, HAS_LETTERS, TEXT)},
    {EXTRACT(bind_numbered_group, 0, TYPE_INTEGER)},
    {EXTRACT(bind_numbered_group, HAS_LETTERS, TYPE_INTEGER, TEXT)},
    {EXTRACT_NAMED(0, PARAM_ANY)},
    {EXTRACT_NAMED(HAS_LETTERS, PARAM_ANY, TEXT)},
    {EXTRACT_ALL(bind_list, 0, ),
     .doc = "A list with every match, or one group of each, or a struct of its named groups.",
     .example = {"regexp_extract_all('a1 b22', '\\d+')", "[1, 22]"}},
    {EXTRACT_ALL(bind_list, 0, TYPE_INTEGER)},
    {EXTRACT_ALL(bind_list, HAS_LETTERS, TYPE_INTEGER, TEXT)},
    {EXTRACT_ALL(bind_named_list, 0, PARAM_ANY)},
    {EXTRACT_ALL(bind_named_list, HAS_LETTERS, PARAM_ANY, TEXT)},
    {SPLIT(0, ), .doc = "The list of the fields between matches.",
     .example = {"regexp_split_to_array('a, b;c', '[,;] *')", "[a, b, c]"}},
    {SPLIT(HAS_LETTERS, TEXT)},
    {REPLACE(0, TEXT),
     .doc = "Replaces the first match, or with the option `g` each one. In the replacement, `\\0` "
            "is the match and `\\1` to `\\9` are its groups.",
     .example = {"regexp_replace('a1 b2', '(\\w)(\\d)', '\\2\\1', 'g')", "1a 2b"}},
    {REPLACE(HAS_LETTERS, TEXT, TEXT)},
    {.name = "regexp_escape",
     MAKES_TEXT(escape, ROW_TOTAL, TEXT),
     .doc = "A pattern that matches this text.",
     .example = {"regexp_escape('1+1')", "1\\+1"}},
    {0},
};
