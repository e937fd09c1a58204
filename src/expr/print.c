#include "expr/expr.h"

#include "expr/function.h"
#include "vector/value_text.h"
#include <ctype.h>

static bool is_operator(const expr *node) {
    return node->kind == EXPR_CALL && !isalpha((unsigned char)node->function->name[0]);
}

/* How tightly the printed form binds. Operators all count alike, so nested ones get parentheses. */
static int precedence(const expr *node) {
    switch (node->kind) {
    case EXPR_OR:
    case EXPR_AND: return 0;
    case EXPR_NOT: return 1;
    case EXPR_COMPARE:
    case EXPR_IS_NULL:
    case EXPR_IN: return 2;
    default: return is_operator(node) ? 3 : 4;
    }
}

static void print_operand(text_builder *text, const expr *parent, const expr *operand) {
    bool is_wrapped = precedence(operand) <= precedence(parent);
    if (is_wrapped) text_put(text, "(");
    expr_print(text, operand);
    if (is_wrapped) text_put(text, ")");
}

static void print_infix(text_builder *text, const expr *node, const char *word) {
    for (size_t i = 0; i < node->arg_count; i++) {
        if (i) text_printf(text, " %s ", word);
        print_operand(text, node, node->args[i]);
    }
}

static void print_list(text_builder *text, const char *lead, const expr *node, size_t first) {
    text_printf(text, "%s(", lead);
    for (size_t i = first; i < node->arg_count; i++) {
        if (i > first) text_put(text, ", ");
        expr_print(text, node->args[i]);
    }
    if (node->kind == EXPR_CALL && node->lambda) {
        text_put(text, ", lambda: ");
        expr_print(text, node->lambda);
    }
    text_put(text, ")");
}

static void print_constant(text_builder *text, const value *item) {
    if (item->is_null || type_is_numeric(item->type) || type_is_nested(item->type) ||
        item->type.id == TYPE_BOOLEAN) {
        value_print(text, item);
    } else if (item->type.id != TYPE_VARCHAR) {
        text_printf(text, "%s '", type_name(item->type).text);
        value_print(text, item);
        text_put(text, "'");
    } else {
        const char *bytes = string_data(&item->as.string);
        text_put(text, "'");
        for (size_t i = 0; i < item->as.string.length; i++) {
            if (bytes[i] == '\'') text_put(text, "'");
            text_append(text, bytes + i, 1);
        }
        text_put(text, "'");
    }
}

static void print_call(text_builder *text, const expr *node) {
    const char *name = node->function->name;
    if (!is_operator(node)) {
        print_list(text, name, node, 0);
        return;
    }
    if (node->arg_count == 1) text_put(text, name);
    print_infix(text, node, name);
}

static void print_cast(text_builder *text, const expr *node) {
    text_put(text, node->is_try ? "TRY_CAST(" : "CAST(");
    expr_print(text, node->args[0]);
    text_put(text, " AS ");
    type_print(text, node->type);
    text_put(text, ")");
}

static void print_case(text_builder *text, const expr *node) {
    text_put(text, "CASE");
    for (size_t i = 0; i < node->arg_count; i++) {
        text_put(text, i + 1 == node->arg_count ? " ELSE " : i % 2 ? " THEN " : " WHEN ");
        expr_print(text, node->args[i]);
    }
    text_put(text, " END");
}

void expr_print(text_builder *text, const expr *tree) {
    static const char *const comparisons[] = {
        "=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"};
    switch (tree->kind) {
    case EXPR_COLUMN:
        if (tree->column.name) {
            text_put(text, tree->column.name);
        } else {
            text_printf(text, "#%u", tree->column.id);
        }
        break;
    case EXPR_CONSTANT: print_constant(text, &tree->constant); break;
    case EXPR_CALL: print_call(text, tree); break;
    case EXPR_CAST: print_cast(text, tree); break;
    case EXPR_COMPARE: print_infix(text, tree, comparisons[tree->op]); break;
    case EXPR_AND: print_infix(text, tree, "AND"); break;
    case EXPR_OR: print_infix(text, tree, "OR"); break;
    case EXPR_NOT:
        text_put(text, "NOT ");
        print_operand(text, tree, tree->args[0]);
        break;
    case EXPR_IS_NULL:
        print_operand(text, tree, tree->args[0]);
        text_put(text, " IS NULL");
        break;
    case EXPR_IN:
        print_operand(text, tree, tree->args[0]);
        print_list(text, " IN ", tree, 1);
        break;
    case EXPR_CASE: print_case(text, tree); break;
    case EXPR_COALESCE: print_list(text, "COALESCE", tree, 0); break;
    }
}
