/* OVER and the WINDOW clause. A window may be named before its definition, so names wait in the
 * parser until their query has been read. */
#include "sql/parser/parser.h"

#include "base/name.h"

enum { NAMED_WINDOWS_MAX = 1000 };

static volley_status parse_frame_edge(parser *p, ast_window *window, size_t side,
                                      volley_error *err) {
    frame_edge *edge = &window->frame.edges[side];
    if (parser_accept_pair(p, "current", "row")) {
        *edge = FRAME_CURRENT_ROW;
        return VOLLEY_OK;
    }
    bool is_unbounded = parser_accept(p, "unbounded");
    if (!is_unbounded) TRY(parse_expr(p, &window->offsets[side], err));
    if (parser_accept(p, "preceding"))
        *edge = is_unbounded ? FRAME_UNBOUNDED_PRECEDING : FRAME_PRECEDING;
    else if (parser_accept(p, "following"))
        *edge = is_unbounded ? FRAME_UNBOUNDED_FOLLOWING : FRAME_FOLLOWING;
    else
        return parser_fail(p, "PRECEDING or FOLLOWING", err);
    return VOLLEY_OK;
}

static volley_status parse_exclusion(parser *p, frame_exclusion *out, volley_error *err) {
    if (parser_accept_pair(p, "current", "row"))
        *out = FRAME_EXCLUDE_CURRENT_ROW;
    else if (parser_accept(p, "group"))
        *out = FRAME_EXCLUDE_GROUP;
    else if (parser_accept(p, "ties"))
        *out = FRAME_EXCLUDE_TIES;
    else if (!parser_accept_pair(p, "no", "others"))
        return parser_fail(p, "CURRENT ROW, GROUP, TIES or NO OTHERS", err);
    return VOLLEY_OK;
}

static bool at_frame(parser *p) {
    return parser_at(p, "rows") || parser_at(p, "range") || parser_at(p, "groups");
}

static volley_status parse_frame(parser *p, ast_window *window, volley_error *err) {
    size_t position = parser_position(p);
    frame_shape *frame = &window->frame;
    window->has_frame = true;
    if (parser_at(p, "rows")) frame->unit = FRAME_ROWS;
    if (parser_at(p, "groups")) frame->unit = FRAME_GROUPS;
    parser_advance(p);
    bool has_end = parser_accept(p, "between");
    TRY(parse_frame_edge(p, window, 0, err));
    if (has_end) {
        TRY(parser_expect(p, "and", err));
        TRY(parse_frame_edge(p, window, 1, err));
    }
    if (frame->edges[0] > frame->edges[1] || frame->edges[0] == FRAME_UNBOUNDED_FOLLOWING ||
        frame->edges[1] == FRAME_UNBOUNDED_PRECEDING)
        return sql_error(err, position, VOLLEY_SYNTAX, "window frame ends before it starts");
    return parser_accept(p, "exclude") ? parse_exclusion(p, &frame->exclusion, err) : VOLLEY_OK;
}

static volley_status parse_window_parts(parser *p, ast_window *window, volley_error *err) {
    if (parser_at_name(p) && !parser_at(p, "partition") && !at_frame(p))
        TRY(parse_name(p, &window->base, err));
    if (parser_accept(p, "partition")) {
        TRY(parser_expect(p, "by", err));
        do {
            const ast_expr *key;
            TRY(parse_expr(p, &key, err));
            LIST_PUSH(p->owner, &window->partition, key);
        } while (parser_list_continues(p));
    }
    if (parser_accept(p, "order")) {
        TRY(parse_order_by(p, &window->order, err));
        if (!window->order.items[0].value)
            return sql_error(err, window->position, VOLLEY_SYNTAX, "a window cannot ORDER BY ALL");
    }
    return at_frame(p) ? parse_frame(p, window, err) : VOLLEY_OK;
}

/* `(...)`, or if `may_be_name` just a name. */
static volley_status parse_window(parser *p, bool may_be_name, ast_window **out,
                                  volley_error *err) {
    ast_window *window = *out = NEW(p->owner, ast_window);
    *window = (ast_window){.position = parser_position(p), .frame = FRAME_DEFAULT};
    window->is_bare_name = may_be_name && !parser_at(p, "(");
    if (window->is_bare_name) return parse_name(p, &window->base, err);
    TRY(parser_expect(p, "(", err));
    TRY(parse_window_parts(p, window, err));
    TRY(parser_expect(p, ")", err));
    window->text_bytes = parser_bytes_since(p, window->position);
    return VOLLEY_OK;
}

volley_status parse_over(parser *p, ast_expr *call, volley_error *err) {
    ast_window *window;
    TRY(parse_window(p, true, &window, err));
    call->over = window;
    LIST_PUSH(p->owner, &p->open_windows, window);
    return VOLLEY_OK;
}

static const ast_window *find_window(const ast_query *query, const char *name) {
    LIST_EACH (window, query->windows)
        if (name_equal((*window)->name, name)) return *window;
    return NULL;
}

static volley_status report_missing(const ast_query *query, const ast_window *window,
                                    volley_error *err) {
    name_suggestion nearest = {.wanted = window->base};
    LIST_EACH (other, query->windows) name_consider(&nearest, (*other)->name);
    (void)sql_error(err, window->position, VOLLEY_NOT_FOUND, "window \"%s\" does not exist",
                    window->base);
    return name_suggest(&nearest, err);
}

static volley_status inherit(const ast_query *query, ast_window *window, volley_error *err) {
    if (!window->base) return VOLLEY_OK;
    const ast_window *base = find_window(query, window->base);
    if (!base) return report_missing(query, window, err);
    const char *clash = NULL;
    if (base->partition.count && window->partition.count) clash = "PARTITION BY";
    if (base->order.count && window->order.count) clash = "ORDER BY";
    if (base->has_frame && !window->is_bare_name) clash = "a frame";
    if (clash)
        return sql_error(err, window->position, VOLLEY_INVALID,
                         "window \"%s\" has %s, so it cannot be extended this way", base->name,
                         clash);
    if (window->is_bare_name) {
        *window = *base;
        return VOLLEY_OK;
    }
    if (base->partition.count) window->partition = base->partition;
    if (base->order.count) window->order = base->order;
    window->text_bytes += base->text_bytes;
    return VOLLEY_OK;
}

volley_status parse_window_clause(parser *p, ast_query *select, volley_error *err) {
    uint32_t open_count = p->open_windows.count;
    do {
        size_t position = parser_position(p);
        const char *name;
        ast_window *window;
        TRY(parse_name(p, &name, err));
        if (find_window(select, name))
            return sql_error(err, position, VOLLEY_INVALID, "window \"%s\" is defined twice", name);
        if (select->windows.count == NAMED_WINDOWS_MAX)
            return sql_error(err, position, VOLLEY_LIMIT_EXCEEDED,
                             "query names more than %d windows", NAMED_WINDOWS_MAX);
        TRY(parser_expect(p, "as", err));
        TRY(parse_window(p, false, &window, err));
        if (p->open_windows.count > open_count)
            return sql_error(err, position, VOLLEY_INVALID,
                             "a window function is not allowed in a window's definition");
        TRY(inherit(select, window, err));
        window->name = name;
        LIST_PUSH(p->owner, &select->windows, window);
    } while (parser_accept(p, ","));
    return VOLLEY_OK;
}

volley_status parser_close_windows(parser *p, const ast_query *query, uint32_t first,
                                   volley_error *err) {
    for (uint32_t i = first; i < p->open_windows.count; i++)
        TRY(inherit(query, p->open_windows.items[i], err));
    p->open_windows.count = first;
    return VOLLEY_OK;
}
