/* What SQL cannot force: the shapes and widths of vectors, and what lies under a NULL. Expected
 * values are computed here, row by row, in plain C. */
#include "base/cpu.h"
#include "expr/bind.h"
#include "expr/evaluator.h"
#include "expr/prune.h"
#include "expr/simplify.h"
#include "vector/hash.h"
#include "vector/selection.h"
#include "vector/value_text.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static arena pool;
static volley_error error;
#define OK(call) assert_int_equal(call, VOLLEY_OK)
#define ARRAY(type, count) ((type *)arena_alloc_zeroed(&pool, sizeof(type) * (count)))
#define EXPRS(...)                                                                                 \
    ((expr_list){(const expr *[]){__VA_ARGS__}, COUNT_OF(((const expr *[]){__VA_ARGS__}))})

static const sql_type bigint = {TYPE_BIGINT}, money = {TYPE_DECIMAL, 15, 2};

static const expr *column(column_id id, sql_type type) {
    return expr_column(&pool, id, id ? "y" : "x", type);
}

static value parse(sql_type type, const char *text) {
    value item;
    OK(value_parse(type, text, strlen(text), &pool, &item, &error));
    return item;
}

static const expr *literal(sql_type type, const char *text) {
    return expr_literal(&pool, parse(type, text));
}

static const expr *number(int64_t wanted) {
    return expr_literal(&pool, value_from_integer(bigint, wanted));
}

static const expr *call(const char *name, const expr *left, const expr *right) {
    const expr *node;
    OK(expr_bind_call(&pool, name, (const expr *[]){left, right}, right ? 2 : 1, &node, &error));
    return node;
}

static const expr *cast(const expr *operand, sql_type type) {
    const expr *node;
    OK(expr_bind_cast(&pool, operand, type, false, &node, &error));
    return node;
}

static const expr *compare(compare_op op, const expr *left, const expr *right) {
    const expr *operands[] = {left, right};
    OK(expr_unify_operands(&pool, operands, 2, true, &error));
    return expr_compare(&pool, op, operands[0], operands[1]);
}

static const expr *make(expr_kind kind, expr_list args) {
    if (kind == EXPR_IN) OK(expr_unify_operands(&pool, args.items, args.count, false, &error));
    return expr_make(&pool, kind, args.items, args.count);
}

static evaluator *compile(const expr *tree, expr_list layout) {
    evaluator *made;
    OK(evaluator_create(&pool, EXPRS(tree), layout, &made, &error));
    return made;
}

/* Entry e of the dictionary is e + first; rows refer to entries `skipped` and above. */
static vector dictionary(uint32_t size, int64_t first, uint32_t skipped, size_t count,
                         bool has_nulls) {
    int64_t *entries = ARRAY(int64_t, size);
    uint32_t *codes = ARRAY(uint32_t, count);
    uint64_t *validity = ARRAY(uint64_t, bitmap_words(count));
    for (uint32_t i = 0; i < size; i++) entries[i] = first + i;
    for (size_t i = 0; i < count; i++) codes[i] = skipped + hash_integer(i + 1) % (size - skipped);
    for (size_t i = 0; i < bitmap_words(count); i++) validity[i] = ~hash_integer(i + 7) | 0xf0f0;
    return (vector){
        bigint,  VECTOR_DICTIONARY,           STORAGE_I64, size, vector_new_dictionary_id(),
        entries, has_nulls ? validity : NULL, codes};
}

#define NONE INT64_MIN /* NULL, to a model. */
typedef int64_t model(int64_t x);

static int64_t number_at(const vector *source, size_t row) {
    value item = vector_get(source, row);
    return item.is_null ? NONE : (int64_t)value_to_integer(&item);
}

static void check_rows(evaluator *program, model *expected, const vector *input, uint32_t count) {
    SCOPED(arena) scratch = arena_init(NULL);
    batch rows = {count, 1, input};
    vector result;
    OK(evaluator_run(program, &rows, &scratch, &result, &error));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(number_at(&result, i), expected(number_at(input, i)));
    if (result.type.id != TYPE_BOOLEAN) return;
    uint32_t selection[BATCH_ROWS_MAX + SELECTION_SLACK];
    size_t selected, matched = 0;
    OK(evaluator_select(program, &rows, &scratch, selection, &selected, &error));
    for (size_t i = 0; i < count; i++)
        if (expected(number_at(input, i)) == 1) assert_int_equal(selection[matched++], i);
    assert_int_equal(selected, matched);
}

/* One evaluator meets dictionaries on both sides of each size at which its method changes, for
 * long enough that it turns to their entries. Entry 0, the number 0, is in no row. */
static void check_shapes(const expr *tree, model *expected) {
    static const uint32_t sizes[] = {2, 33, 255, 256, 257, 1023, 1024, 2500, 4095, 4096};
    for (cpu_level level = 0; level <= cpu_level_detect(); level++) {
        cpu_level_use(level);
        evaluator *program = compile(tree, EXPRS(column(0, bigint)));
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            vector input = dictionary(sizes[i / 2], 0, 1, BATCH_ROWS_MAX, i % 2);
            for (uint32_t seen = 0; seen < 2 * sizes[i / 2]; seen += BATCH_ROWS_MAX)
                check_rows(program, expected, &input, BATCH_ROWS_MAX);
            check_rows(program, expected, &input, 77);
            check_rows(program, expected, &input, 0);
            OK(vector_flatten(&input, 131, &pool, &input, &error));
            check_rows(program, expected, &input, 131);
            input.shape = VECTOR_CONSTANT;
            check_rows(program, expected, &input, 65);
        }
    }
}

static int64_t is_scattered(int64_t x) {
    return x == NONE ? NONE : x * x % 7 < 3;
}
static void predicate_by_entry(UNUSED void **state) {
    const expr *x = column(0, bigint);
    check_shapes(compare(COMPARE_LT, call("%", call("*", x, x), number(7)), number(3)),
                 is_scattered);
}

static int64_t is_in_range(int64_t x) {
    return x == NONE ? NONE : x >= 20 && x < 1030;
}
static void range_is_fused(UNUSED void **state) {
    const expr *x = column(0, bigint);
    check_shapes(make(EXPR_AND, EXPRS(compare(COMPARE_GE, x, number(20)),
                                      compare(COMPARE_LT, x, number(1030)))),
                 is_in_range);
}

static int64_t thousand_by(int64_t x) {
    return x == NONE ? NONE : 1000 / x;
}
static void unused_entry_raises_no_error(UNUSED void **state) {
    check_shapes(call("//", number(1000), column(0, bigint)), thousand_by);
}

static int64_t swaps_null_and_one(int64_t x) {
    return x == NONE ? 1 : x == 1 ? NONE : x;
}
static void null_rows_of_a_lenient_tree(UNUSED void **state) {
    const expr *x = column(0, bigint), *null = expr_constant(&pool, value_null(bigint));
    check_shapes(make(EXPR_CASE, EXPRS(expr_is_null(&pool, x), number(1),
                                       compare(COMPARE_EQ, x, number(1)), null, x)),
                 swaps_null_and_one);
}

static int64_t is_listed_or_null(int64_t x) {
    return x == NONE || x == 1 || x == 300 ? 1 : NONE;
}
static void null_results_of_entries(UNUSED void **state) {
    const expr *x = column(0, bigint), *null = expr_constant(&pool, value_null(bigint));
    check_shapes(make(EXPR_OR, EXPRS(make(EXPR_IN, EXPRS(x, number(1), null, number(300))),
                                     expr_is_null(&pool, x))),
                 is_listed_or_null);
}

static int64_t unchanged(int64_t x) {
    return x;
}
static void text_of_entries_outlives_the_batch(UNUSED void **state) {
    const expr *offset = number(1000000000000000);
    const expr *text = cast(call("+", column(0, bigint), offset), type_of(TYPE_VARCHAR));
    /* The volatile term keeps the outer tree on rows, so it reads the text that was kept. */
    const expr *random, *parsed;
    OK(expr_bind_call(&pool, "random", NULL, 0, &random, &error));
    parsed = make(EXPR_CASE, EXPRS(compare(COMPARE_GE, random, number(0)), text, text));
    check_shapes(call("-", cast(parsed, bigint), offset), unchanged);
}

static void kept_results_are_reused(UNUSED void **state) {
    const expr *x = column(0, bigint);
    evaluator *program = compile(call("+", x, number(1)), EXPRS(x));
    vector input = dictionary(10, 0, 0, 100, false), first, second;
    OK(evaluator_run(program, &(batch){100, 1, &input}, &pool, &first, &error));
    OK(evaluator_run(program, &(batch){100, 1, &input}, &pool, &second, &error));
    assert_int_equal(first.shape, VECTOR_DICTIONARY);
    assert_int_equal(first.dictionary_id, second.dictionary_id);
    input = dictionary(10, 500, 0, 100, false);
    OK(evaluator_run(program, &(batch){100, 1, &input}, &pool, &second, &error));
    assert_int_not_equal(first.dictionary_id, second.dictionary_id);
    assert_int_equal(number_at(&second, 3), number_at(&input, 3) + 1);
}

static vector flat(sql_type type, const int64_t *numbers, size_t count, uint64_t validity) {
    vector made = vector_flat(type, arena_copy(&pool, numbers, count * sizeof *numbers),
                              arena_copy(&pool, &validity, sizeof validity));
    made.storage = STORAGE_I64;
    return made;
}

static void decimals_widen_only_on_overflow(UNUSED void **state) {
    sql_type wide = type_decimal(19, 0);
    const expr *x = column(0, wide);
    const int64_t numbers[] = {-7, INT32_MIN, INT64_C(3000000000), INT64_C(3100000000), INT64_MIN};
    vector input = flat(wide, numbers, 5, UINT64_MAX), result;
    evaluator *program = compile(call("*", x, x), EXPRS(x));
    for (uint32_t count = 1; count <= 5; count++) {
        OK(evaluator_run(program, &(batch){count, 1, &input}, &pool, &result, &error));
        assert_int_equal(vector_is_narrow(&result), count <= 3);
        for (size_t i = 0; i < count; i++)
            assert_true(vector_get(&result, i).as.i128 == (int128)numbers[i] * numbers[i]);
    }
}

static void narrow_meets_wide(UNUSED void **state) {
    sql_type huge = type_of(TYPE_HUGEINT);
    const expr *x = column(0, huge), *big = literal(huge, "18446744073709551617"); /* 2^64 + 1 */
    vector input = flat(huge, (int64_t[]){1, -1}, 2, UINT64_MAX), results[4];
    evaluator *program;
    expr_list exprs =
        EXPRS(compare(COMPARE_EQ, x, big), make(EXPR_IN, EXPRS(x, big, number(-1))),
              make(EXPR_CASE, EXPRS(compare(COMPARE_LT, x, number(0)), x, big)), call("-", big, x));
    OK(evaluator_create(&pool, exprs, EXPRS(x), &program, &error));
    OK(evaluator_run(program, &(batch){2, 1, &input}, &pool, results, &error));
    assert_int_equal(number_at(&results[0], 0), false);
    assert_int_equal(number_at(&results[1], 0), false);
    assert_int_equal(number_at(&results[1], 1), true);
    assert_true(vector_get(&results[2], 0).as.i128 == big->constant.as.i128);
    assert_true(vector_get(&results[2], 1).as.i128 == -1);
    assert_true(vector_get(&results[3], 0).as.i128 == (int128)1 << 64);
}

static void nothing_fails_under_a_null(UNUSED void **state) {
    const expr *x = column(0, bigint);
    const expr *trees[] = {
        call("+", x, number(1)), call("*", x, x), call("//", number(1), x),      call("-", x, NULL),
        call("abs", x, NULL),    cast(x, money),  cast(x, type_of(TYPE_INTEGER))};
    vector input = flat(bigint, (int64_t[]){INT64_MAX, 5, 0, INT64_MIN}, 4, 2), result;
    vector exposed = input;
    exposed.validity = NULL;
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        evaluator *program = compile(trees[i], EXPRS(x));
        OK(evaluator_run(program, &(batch){4, 1, &input}, &pool, &result, &error));
        for (size_t row = 0; row < 4; row++)
            assert_int_equal(vector_is_valid(&result, row), row == 1);
        assert_int_equal(evaluator_run(program, &(batch){4, 1, &exposed}, &pool, &result, &error),
                         VOLLEY_BAD_VALUE);
    }
}

static int64_t is_multiple_of_three(int64_t x) {
    return x == NONE ? NONE : x % 3 == 0;
}
static void long_lists(UNUSED void **state) {
    const expr *x = column(0, bigint);
    enum { ITEMS = 1000000, TERMS = 3000 };
    const expr **args = ARRAY(const expr *, ITEMS + 1);
    args[0] = x;
    for (int64_t i = 0; i < ITEMS; i++) args[i + 1] = number(3 * i);
    vector input = dictionary(3 * TERMS, 0, 0, BATCH_ROWS_MAX, true);
    OK(vector_flatten(&input, BATCH_ROWS_MAX, &pool, &input, &error));
    check_rows(compile(expr_make(&pool, EXPR_IN, args, ITEMS + 1), EXPRS(x)), is_multiple_of_three,
               &input, BATCH_ROWS_MAX);

    /* The memory for one batch does not grow with the number of terms. */
    for (int64_t i = 0; i < TERMS; i++)
        args[i] = compare(COMPARE_EQ, call("-", x, number(3 * i)), number(0));
    evaluator *program = compile(expr_make(&pool, EXPR_OR, args, TERMS), EXPRS(x));
    check_rows(program, is_multiple_of_three, &input, BATCH_ROWS_MAX);
    memory_budget budget = {.limit_bytes = 8 << 20};
    SCOPED(arena) scratch = arena_init(&budget);
    vector result;
    OK(evaluator_run(program, &(batch){BATCH_ROWS_MAX, 1, &input}, &scratch, &result, &error));
}

static void what_can_fail(UNUSED void **state) {
    const expr *small = column(0, type_of(TYPE_INTEGER)), *price = column(1, money);
    assert_false(cast(small, bigint)->can_fail);
    assert_true(cast(small, type_of(TYPE_UBIGINT))->can_fail);
    assert_true(cast(price, type_decimal(14, 1))->can_fail); /* 9999999999999.99 rounds up. */
    assert_false(cast(price, type_decimal(15, 1))->can_fail);
    assert_true(call("+", small, small)->can_fail);
    assert_false(call("*", cast(small, bigint), small)->can_fail);
    assert_false(call("*", price, call("-", small, price))->can_fail);
    assert_true(call("*", price, call("*", price, price))->can_fail);
    assert_false(call("//", small, number(2))->can_fail);
    assert_true(call("//", small, number(-1))->can_fail);
    assert_false(compare(COMPARE_LT, price, column(0, type_decimal(38, 37)))->can_fail);
}

static void check_simplified(const expr *tree, const char *expected) {
    OK(expr_simplify(&pool, tree, &tree, &error));
    text_builder text = {.owner = &pool};
    expr_print(&text, tree);
    assert_string_equal(text_finish(&text), expected);
}

static void casts_move_to_constants(UNUSED void **state) {
    const expr *price = column(0, money), *day = column(0, type_of(TYPE_DATE));
    const expr *small = column(0, type_of(TYPE_INTEGER));
    const expr *between = literal(type_decimal(4, 3), "0.055");
    check_simplified(compare(COMPARE_LT, price, number(24)), "x < 24.00");
    check_simplified(compare(COMPARE_LE, price, between), "x < 0.06");
    check_simplified(compare(COMPARE_LT, between, price), "x >= 0.06");
    check_simplified(compare(COMPARE_EQ, price, between), "x > 9999999999999.99");
    check_simplified(compare(COMPARE_LT, small, number(INT64_MAX)), "x <= 2147483647");
    check_simplified(compare(COMPARE_GT, small, literal(type_of(TYPE_DOUBLE), "2.5")), "x > 2");
    check_simplified(make(EXPR_IN, EXPRS(small, number(1), number(INT64_MAX), number(3))),
                     "x IN (1, 3)");
    const expr *later = call("+", literal(type_of(TYPE_DATE), "1994-01-01"),
                             literal(type_of(TYPE_INTERVAL), "1 year"));
    check_simplified(compare(COMPARE_LT, day, later), "x < DATE '1995-01-01'");
}

static void logic_is_simplified(UNUSED void **state) {
    const expr *x = column(0, bigint), *y = column(1, bigint);
    const expr *is_one = compare(COMPARE_EQ, x, number(1)), *less = compare(COMPARE_LT, x, y);
    check_simplified(make(EXPR_OR, EXPRS(is_one, less, compare(COMPARE_EQ, number(2), x), less)),
                     "x IN (1, 2) OR x < y");
    check_simplified(
        expr_not(&pool, make(EXPR_OR, EXPRS(is_one, less, expr_boolean(&pool, false)))),
        "x <> 1 AND x >= y");
    check_simplified(call("+", x, expr_constant(&pool, value_null(bigint))), "NULL");
    check_simplified(call("+", x, call("//", number(1), number(0))), "x + (1 // 0)");
}

static bool may_match(const expr *predicate, sql_type type, const char *min, const char *max,
                      bool has_null) {
    column_stats stats = {true, has_null, false, parse(type, min), parse(type, max)};
    return expr_may_match(predicate, EXPRS(column(0, type)), &stats);
}

/* Pruning by the range [2, 4] must agree with trying each of its values. */
static void pruning_is_exact_for_integers(UNUSED void **state) {
    sql_type integer = type_of(TYPE_INTEGER);
    const expr *x = cast(column(0, integer), bigint);
    for (compare_op op = COMPARE_EQ; op <= COMPARE_DISTINCT; op++) {
        for (int64_t bound = 1; bound <= 5; bound++) {
            bool any_true = false, any_false = false;
            for (int64_t v = 2; v <= 4; v++) {
                bool truths[] = {v == bound, v != bound, v<bound, v <= bound, v> bound,
                                 v >= bound, v == bound, v != bound};
                any_true |= truths[op];
                any_false |= !truths[op];
            }
            const expr *test = compare(op, x, number(bound));
            assert_int_equal(may_match(test, integer, "2", "4", false), any_true);
            assert_int_equal(may_match(expr_not(&pool, test), integer, "2", "4", false), any_false);
        }
    }
    assert_false(may_match(make(EXPR_IN, EXPRS(x, number(1), number(5))), integer, "2", "4", true));
    assert_true(may_match(make(EXPR_IN, EXPRS(x, number(1), number(4))), integer, "2", "4", true));
    assert_false(may_match(expr_is_null(&pool, x), integer, "2", "4", false));
    assert_true(may_match(compare(COMPARE_DISTINCT, x, number(2)), integer, "2", "2", true));
    const expr *text = cast(column(0, integer), type_of(TYPE_VARCHAR));
    assert_true(
        may_match(compare(COMPARE_EQ, text, literal(text->type, "9")), integer, "2", "10", false));
}

static void pruning_allows_for_nan(UNUSED void **state) {
    sql_type real = type_of(TYPE_DOUBLE);
    const expr *x = column(0, real);
    assert_true(may_match(compare(COMPARE_NE, x, number(3)), real, "3", "3", false));
    assert_true(may_match(compare(COMPARE_GT, x, number(5)), real, "3", "3", false));
    assert_true(may_match(compare(COMPARE_EQ, x, literal(real, "nan")), real, "3", "3", false));
    assert_true(may_match(compare(COMPARE_LT, x, number(2)), real, "nan", "3", false));
    assert_false(may_match(compare(COMPARE_LT, x, number(2)), real, "3", "3", false));
    assert_false(may_match(compare(COMPARE_EQ, x, number(5)), real, "3", "3", false));
}

static int release(UNUSED void **state) {
    arena_cleanup(&pool);
    return 0;
}

int main(void) {
#define TEST(name) cmocka_unit_test_teardown(name, release)
    const struct CMUnitTest tests[] = {
        TEST(predicate_by_entry),
        TEST(range_is_fused),
        TEST(unused_entry_raises_no_error),
        TEST(null_rows_of_a_lenient_tree),
        TEST(null_results_of_entries),
        TEST(text_of_entries_outlives_the_batch),
        TEST(kept_results_are_reused),
        TEST(decimals_widen_only_on_overflow),
        TEST(narrow_meets_wide),
        TEST(nothing_fails_under_a_null),
        TEST(long_lists),
        TEST(what_can_fail),
        TEST(casts_move_to_constants),
        TEST(logic_is_simplified),
        TEST(pruning_is_exact_for_integers),
        TEST(pruning_allows_for_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
