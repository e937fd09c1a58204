/* Macros. A body is bound where the call stands, so that it may aggregate, but the caller's scope
 * is sealed meanwhile: the body sees its parameters there, and no column or CTE. A parameter binds
 * its argument with the seal lifted. Names thus never cross between a body and an argument. */
#include "sql/binder/select.h"

/* What a call and a use of an argument count as, beside their size. */
enum { MACRO_USE_SIZE = 256, ARGUMENT_USE_SIZE = 100 };

/* The innermost scope that an argument names a column of. */
typedef struct named_scope {
    bool is_known;
    scope *innermost;
} named_scope;

struct macro_call {
    const catalog_entry *entry;
    const ast_macro *form;
    const ast_expr **arguments; /* By parameter. NULL where the default applies. */
    scope *caller;
    macro_call *earlier_seal; /* Of the caller's scope. */
    const lambda_scope
        *hidden_lambdas;   /* The caller's in the body, and the body's in an argument. */
    macro_call *enclosing; /* The call whose body has this one, also by way of a view. */
    bool has_argument_failed;
    named_scope *named; /* By parameter. Walking the arguments anew could take exponential time. */
};

static uint32_t find_parameter(const ast_macro *form, const char *name) {
    uint32_t i = 0;
    while (i < form->parameters.count && !name_equal(form->parameters.items[i].name, name)) i++;
    return i;
}

static volley_status match_arguments(macro_call *call, ast_expr_list given, volley_error *err) {
    const ast_macro *form = call->form;
    const char *name = call->entry->name;
    if (given.count > form->parameters.count)
        return error_set(err, VOLLEY_INVALID, "macro \"%s\" takes at most %u argument%s, not %u",
                         name, form->parameters.count, form->parameters.count == 1 ? "" : "s",
                         given.count);
    for (uint32_t i = 0; i < given.count; i++) {
        const ast_expr *node = given.items[i];
        bool is_named = node->kind == AST_NAMED;
        uint32_t at = is_named ? find_parameter(form, node->text) : i;
        if (at == form->parameters.count)
            return sql_error(err, node->position, VOLLEY_INVALID,
                             "macro \"%s\" has no parameter \"%s\"", name, node->text);
        if (call->arguments[at])
            return sql_error(err, node->position, VOLLEY_INVALID,
                             "parameter \"%s\" of macro \"%s\" is given twice",
                             form->parameters.items[at].name, name);
        call->arguments[at] = is_named ? node->args.items[0] : node;
    }
    for (uint32_t i = 0; i < form->parameters.count; i++)
        if (!call->arguments[i] && !form->parameters.items[i].fallback)
            return error_set(err, VOLLEY_INVALID, "macro \"%s\" needs an argument for \"%s\"", name,
                             form->parameters.items[i].name);
    return VOLLEY_OK;
}

/* The form with the fewest parameters that has one for each argument, or else the longest. */
static const ast_macro *choose_form(const ast_definition *definition, uint32_t argument_count) {
    const ast_macro *best = definition->forms.items;
    assert(best);
    LIST_EACH (form, definition->forms) {
        uint32_t count = form->parameters.count, best_count = best->parameters.count;
        if (best_count < argument_count ? count > best_count
                                        : count >= argument_count && count < best_count)
            best = form;
    }
    return best;
}

static volley_status start_call(binder *b, const catalog_entry *entry, ast_expr_list arguments,
                                macro_call *call, volley_error *err) {
    for (const macro_call *open = b->macros; open; open = open->enclosing)
        if (open->entry == entry)
            return error_set(err, VOLLEY_INVALID, "macro \"%s\" calls itself", entry->name);
    sql_statement stored;
    TRY(bind_parse_stored(b, entry->definition, MACRO_USE_SIZE, &stored, err));
    *call = (macro_call){entry, choose_form(stored.definition, arguments.count)};
    call->arguments = NEW_ARRAY(b->owner, const ast_expr *, call->form->parameters.count);
    return match_arguments(call, arguments, err);
}

static void swap_lambdas(macro_call *call) {
    const lambda_scope *visible = call->hidden_lambdas;
    call->hidden_lambdas = call->caller->clause.lambda;
    call->caller->clause.lambda = visible;
}

static void enter_body(binder *b, macro_call *call) {
    call->caller->seal = b->macros = call;
    swap_lambdas(call);
}

static void leave_body(binder *b, macro_call *call) {
    call->caller->seal = call->earlier_seal;
    b->macros = call->enclosing;
    swap_lambdas(call);
}

/* Sets `result` or `rows`, by the kind of the macro. */
static volley_status bind_body(binder *b, scope *caller, macro_call *call, const expr **result,
                               plan_node **rows, volley_error *err) {
    call->caller = caller;
    call->earlier_seal = caller->seal;
    call->enclosing = b->macros;
    call->named = NEW_ARRAY(b->owner, named_scope, call->form->parameters.count);
    enter_body(b, call);
    volley_status status = rows ? bind_query(b, caller, call->form->query, rows, err)
                                : bind_expr(b, caller, call->form->value, result, err);
    leave_body(b, call);
    return status;
}

static volley_status blame(binder *b, const macro_call *call, volley_status status,
                           volley_error *err) {
    if (call->has_argument_failed) return status;
    return bind_blame_stored(b, "macro", call->entry->name, status, err);
}

volley_status bind_macro(binder *b, scope *s, const catalog_entry *entry, const ast_expr *node,
                         const expr **out, volley_error *err) {
    if (!ast_is_plain_call(node))
        return error_set(err, VOLLEY_INVALID,
                         "macro \"%s\" takes arguments, but no clause of an aggregate or a window",
                         entry->name);
    macro_call *call = NEW(b->owner, macro_call);
    TRY(start_call(b, entry, node->args, call, err));
    return blame(b, call, bind_body(b, s, call, out, NULL, err), err);
}

volley_status bind_table_macro(binder *b, scope *outer, const catalog_entry *entry,
                               ast_expr_list arguments, plan_node **out, volley_error *err) {
    scope *caller = NEW(b->owner, scope);
    *caller = (scope){.outer = outer, .clause.name = "the arguments of a table macro"};
    macro_call *call = NEW(b->owner, macro_call);
    TRY(start_call(b, entry, arguments, call, err));
    return blame(b, call, bind_body(b, caller, call, NULL, out, err), err);
}

/* The call that has a parameter of this name, if the reference stands in its body. */
static macro_call *find_call(const scope *s, const ast_expr *reference, uint32_t *parameter) {
    while (s && !s->seal) s = s->outer;
    if (!s || reference->qualifier) return NULL;
    *parameter = find_parameter(s->seal->form, reference->text);
    return *parameter < s->seal->form->parameters.count ? s->seal : NULL;
}

bool bind_is_macro_parameter(const scope *s, const ast_expr *reference) {
    return find_call(s, reference, &(uint32_t){0});
}

scope *bind_macro_parameter_scope(scope *s, const ast_expr *reference) {
    uint32_t parameter;
    macro_call *call = find_call(s, reference, &parameter);
    const ast_expr *argument = call->arguments[parameter];
    named_scope *named = &call->named[parameter];
    if (argument && !named->is_known) {
        call->caller->seal = call->earlier_seal;
        *named = (named_scope){true, select_innermost_named(call->caller, argument)};
        call->caller->seal = call;
    }
    return named->innermost;
}

static volley_status bind_argument(binder *b, macro_call *call, const ast_expr *argument,
                                   const expr **out, volley_error *err) {
    macro_call *innermost = b->macros;
    uint32_t node_count = b->context->node_count;
    leave_body(b, call);
    volley_status status = bind_expr(b, call->caller, argument, out, err);
    enter_body(b, call);
    b->macros = innermost;
    call->has_argument_failed = status != VOLLEY_OK;
    TRY(status);
    /* A subquery in the argument is joined to the caller's rows, and read from there. */
    call->caller->read_count += b->context->node_count != node_count;
    return bind_count_repeat(
        b, (*out)->size + ARGUMENT_USE_SIZE * (size_t)(1 + b->context->node_count - node_count),
        err);
}

volley_status bind_macro_parameter(binder *b, scope *s, const ast_expr *reference, const expr **out,
                                   volley_error *err) {
    uint32_t index;
    macro_call *call = find_call(s, reference, &index);
    const ast_macro_parameter *parameter = &call->form->parameters.items[index];
    TRY(call->arguments[index]
            ? bind_argument(b, call, call->arguments[index], out, err)
            : bind_constant(b, NULL, parameter->fallback, "a default", out, err));
    if (!parameter->cast) return VOLLEY_OK;
    return expr_bind_cast(b->owner, *out, parameter->cast->type, false, out, err);
}

static volley_status try_form(binder *b, const catalog_entry *entry, const ast_macro *form,
                              volley_error *err) {
    static const ast_expr null = {.kind = AST_NULL, .depth = 1};
    macro_call call = {entry, form, ALLOC(b->owner, const ast_expr *, form->parameters.count)};
    for (uint32_t i = 0; i < form->parameters.count; i++) {
        const expr *unused;
        const ast_expr *fallback = form->parameters.items[i].fallback;
        if (fallback) TRY(bind_constant(b, NULL, fallback, "a default", &unused, err));
        call.arguments[i] = &null;
    }
    if (form->query) return VOLLEY_OK;
    select_binding *select = NEW(b->owner, select_binding);
    scope caller = {.select = select,
                    .clause = {.name = "a macro",
                               .attachments = &select->after_grouping,
                               .unnests = &select->item_unnests,
                               .is_after_grouping = true,
                               .allows_windows = true}};
    return bind_ignore_types(bind_body(b, &caller, &call, &(const expr *){NULL}, NULL, err));
}

volley_status bind_check_macro(binder *b, const ast_definition *definition, volley_error *err) {
    LIST_EACH (form, definition->forms) TRY(try_form(b, &definition->entry, form, err));
    return VOLLEY_OK;
}
