"""Deep and wide statements get the right answer or a quick refusal, never a stack overflow."""

import pytest

DEEP = 125_000
DEEPEST = 119_000  # Nearly the limit on the depth of an expression.


def nest(opening, core, closing, depth):
    return opening * depth + core + closing * depth


def join(separator, template, count, start=0):
    return separator.join(template.format(i=i, before=i - 1) for i in range(start, count))


def cte_chain(body, length):
    links = join(", ", "c{i} AS (" + body + ")", length + 1, start=1)
    return f"WITH c0 AS (SELECT 0 AS x), {links} SELECT count(*), max(x) FROM c{length}"


def view_chain(body, length):
    links = join("", "CREATE VIEW c{i} AS " + body + ";", length + 1, start=1)
    return f"CREATE VIEW c0 AS SELECT 0 AS x; {links} SELECT count(*), max(x) FROM c{length}"


def macro_chain(body, length):
    links = join("", "CREATE MACRO m{i}(x) AS " + body + ";", length + 1, start=1)
    return f"CREATE MACRO m0(x) AS x + 1; {links} SELECT m{length}(0)"


def late_view_chain(body, length):
    """Links the views from the last down, so that only the query binds the whole chain."""
    stubs = join("", "CREATE VIEW c{i} AS SELECT 0 AS x;", length + 1)
    link = "CREATE OR REPLACE VIEW c{i} AS " + body + ";"
    links = "".join(link.format(i=i, before=i - 1) for i in range(length, 0, -1))
    return f"{stubs}{links} FROM c{length}"


def join_chain(length):
    joins = join(" ", "JOIN range(3) t{i}(x) ON t{i}.x = t{before}.x", length, start=1)
    return f"SELECT count(*) FROM range(3) t0(x) {joins}"


NEXT = "SELECT x + 1 AS x FROM c{before}"
DOUBLED = "FROM c{before} UNION ALL FROM c{before}"

ANSWERED = {
    "macro chain": (lambda: macro_chain("m{before}(x + 1)", 100), [101]),
    "deepest list": (lambda: "SELECT " + nest("[", "7", "]", 100) + "[1]" * 100, [7]),
    "nested lambdas": (
        lambda: (
            "SELECT "
            + nest("apply([n], lambda x: ", "x + n", ")[1]", 150)
            + " FROM range(4, 5) t(n)"
        ),
        [8],
    ),
    "long list": (
        lambda: "SELECT list_sum([" + join(",", "{i}", 100_000) + "])::BIGINT",
        [4999950000],
    ),
    "parentheses": (lambda: "SELECT " + nest("(", "1", ")", DEEPEST), [1]),
    "sum": (lambda: "SELECT " + "range + " * DEEPEST + "0 FROM range(1, 2)", [DEEPEST]),
    "calls": (lambda: "SELECT " + nest("abs(", "-range", ")", DEEPEST) + " FROM range(3, 4)", [3]),
    "from subqueries": (lambda: nest("SELECT x + 1 AS x FROM (", "SELECT 0 AS x", ")", 400), [400]),
    "scalar subqueries": (lambda: "SELECT " + nest("(SELECT ", "7", ")", 400), [7]),
    "cte chain": (lambda: cte_chain(NEXT, 500), [1, 500]),
    "view chain": (lambda: view_chain(NEXT, 200), [1, 200]),
    "doubling ctes": (
        lambda: cte_chain("SELECT a.x + 1 AS x FROM c{before} a JOIN c{before} b USING (x)", 40),
        [1, 40],
    ),
    "joins": (lambda: join_chain(200), [3]),
    "or": (
        lambda: "SELECT count(*) FROM range(-5, 5) WHERE " + join(" OR ", "range = {i}", 20_000),
        [5],
    ),
    "and": (
        lambda: "SELECT count(*) FROM range(-5, 5) WHERE " + join(" AND ", "range <> {i}", 20_000),
        [5],
    ),
    "in list": (
        lambda: f"SELECT count(*) FROM range(-5, 5) WHERE range IN ({join(',', '{i}', 200_000)})",
        [5],
    ),
    "case": (
        lambda: (
            f"SELECT CASE range {join(' ', 'WHEN {i} THEN -{i}', 20_000)} END FROM range(9, 10)"
        ),
        [-9],
    ),
    "union all": (
        lambda: f"SELECT sum(x)::BIGINT FROM ({join(' UNION ALL ', 'SELECT {i} AS x', 5_000)})",
        [sum(range(5_000))],
    ),
    "values": (
        lambda: f"SELECT sum(col0)::BIGINT FROM (VALUES {join(',', '({i})', 100_000)})",
        [sum(range(100_000))],
    ),
    "named columns": (
        lambda: (
            f"SELECT d77777 FROM (SELECT {join(',', 'c{i} AS d{i}', 100_000)} "
            f"FROM (SELECT {join(',', '{i} AS c{i}', 100_000)}))"
        ),
        [77777],
    ),
    "columns of one name": (
        lambda: f"SELECT x_77777 FROM (SELECT {join(',', '{i} AS x', 100_000)})",
        [77777],
    ),
    "unused ctes": (
        lambda: f"WITH {join(',', 'c{i} AS (SELECT {i})', 50_000)} FROM c4321",
        [4321],
    ),
    "comments": (lambda: "SELECT 1 " + nest("/*", "", "*/", DEEP), [1]),
}

NESTED = "nested more than"
REPEATED = "too large once its views, aliases and operands are written out"
REFUSED = {
    "doubling macros": (lambda: macro_chain("m{before}(x) + m{before}(x)", 60), REPEATED),
    "doubling arguments": (
        lambda: "CREATE MACRO m(x) AS x + x; SELECT " + nest("m(", "1", ")", 60),
        REPEATED,
    ),
    "pivots": (lambda: "FROM range(1)" + " UNPIVOT (v FOR n IN (v))" * DEEP, NESTED),
    "grouping sets": (
        lambda: "SELECT 1 GROUP BY " + nest("GROUPING SETS (", "1", ")", DEEP),
        NESTED,
    ),
    "parentheses": (lambda: "SELECT " + nest("(", "1", ")", DEEP), NESTED),
    "open parentheses": (lambda: "(" * DEEP, NESTED),
    "sum": (lambda: "SELECT " + "1 + " * DEEP + "1", NESTED),
    "casts": (lambda: "SELECT 1" + "::INT" * DEEP, NESTED),
    "is null": (lambda: "SELECT 1" + " IS NULL" * DEEP, NESTED),
    "not": (lambda: "SELECT " + "NOT " * DEEP + "true", NESTED),
    "minus": (lambda: "SELECT " + "- " * DEEP + "x", NESTED),
    "calls": (lambda: "SELECT " + nest("abs(", "1", ")", DEEP), NESTED),
    "case": (lambda: "SELECT " + nest("CASE WHEN true THEN ", "1", " END", DEEP), NESTED),
    "intervals": (lambda: "SELECT " + nest("INTERVAL (", "1", ") DAY", DEEP), NESTED),
    "lists": (lambda: "SELECT " + nest("[", "1", "]", DEEP), NESTED),
    "subscripts": (lambda: "SELECT 'a'" + "[1]" * DEEP, NESTED),
    "fields": (lambda: "SELECT x" + ".a" * DEEP, NESTED),
    "methods": (lambda: "SELECT (1)" + ".abs()" * DEEP, NESTED),
    "lambdas": (lambda: "SELECT " + nest("apply([1], lambda x: ", "x", ")[1]", DEEP), NESTED),
    "struct types": (lambda: "SELECT NULL::" + nest("STRUCT(a ", "INT", ")", DEEP), NESTED),
    "list types": (lambda: "SELECT NULL::INT" + "[]" * DEEP, "nested more than 100 deep"),
    "list values": (lambda: "SELECT " + nest("[", "1", "]", 101), "nested more than 100 deep"),
    "fields of a struct": (lambda: "SELECT {" + join(",", "f{i}: 1", 5001) + "}", "5000 fields"),
    "doubling types": (
        lambda: cte_chain("SELECT (x, x) AS x FROM c{before}", 60),
        "more than 100000 members",
    ),
    "doubling reductions": (
        lambda: "SELECT " + nest("reduce([1], lambda a, x: a + ", "0.5::DOUBLE", ")", 60),
        REPEATED,
    ),
    "from subqueries": (lambda: nest("FROM (", "SELECT 1", ")", DEEP), NESTED),
    "scalar subqueries": (lambda: "SELECT " + nest("(SELECT ", "1", ")", DEEP), NESTED),
    "joins in parentheses": (lambda: "FROM " + nest("(", "range(1)", ")", DEEP), NESTED),
    "joins without on": (lambda: "FROM range(1)" + " JOIN range(1)" * DEEP, NESTED),
    "describes": (lambda: "DESCRIBE " * DEEP + "SELECT 1", NESTED),
    "except chain": (lambda: "SELECT 1" + " EXCEPT SELECT 2" * DEEP, NESTED),
    "cte chain": (lambda: cte_chain(NEXT, 21_000), NESTED),
    "view chain": (
        lambda: late_view_chain(nest("FROM (", NEXT, ")", 490), 45),
        NESTED,
    ),
    "alias chain": (
        lambda: "SELECT 1 AS x0, " + join(",", "x{before} AS x{i}", 20_000, start=1),
        REPEATED,
    ),
    "joins": (lambda: join_chain(41_000), "operators deep"),
    "subqueries side by side": (lambda: "SELECT " + join(",", "(SELECT {i})", 41_000), "operators"),
    "doubling views": (lambda: view_chain(DOUBLED, 60), REPEATED),
    "doubling aliases": (
        lambda: "SELECT 1 AS x0, " + join(",", "x{before} & x{before} AS x{i}", 60, start=1),
        REPEATED,
    ),
    "doubling operands": (
        lambda: "SELECT " + nest("(", "true", " BETWEEN false AND true)", 60),
        REPEATED,
    ),
    "doubling columns": (
        lambda: cte_chain("FROM c{before} a, c{before} b", 60),
        "more than 250000 columns",
    ),
}


@pytest.mark.parametrize("name", ANSWERED)
def test_answered(volley, name):
    make_sql, row = ANSWERED[name]
    assert [column.to_pylist() for column in volley.query(make_sql())] == [[cell] for cell in row]


@pytest.mark.parametrize("name", REFUSED)
def test_refused(volley, name):
    make_sql, message = REFUSED[name]
    assert message in volley.error(make_sql())
