"""Lists, structs and maps of random types and values, compared with DuckDB, and their output."""

import json
import random

import duckdb
import pytest

from tests.sqllogic.engines import run_duckdb, run_volley
from tests.test_output import SAMPLES, printed

LEAVES = {
    **SAMPLES,
    "INTEGER": ["-1", "0", "256", "2147483647"],
    "DOUBLE": ["-inf", "-1.5", "0", "nan"],
    "VARCHAR": ["", "a", "null", ' a, "b" ', "more than twelve bytes", "more than twelve bytes é"],
}


def random_type(rng, depth):
    """Returns its name, and a function that writes a random value of it."""
    kind = rng.choice(["list", "list", "struct", "map"]) if depth else "leaf"
    members = [random_type(rng, rng.randrange(depth)) for _ in range(3)] if depth else []
    if kind == "leaf":
        name = rng.choice(["INTEGER", "DOUBLE", "VARCHAR", rng.choice(list(LEAVES))])
    elif kind == "list":
        name = f"{members[0][0]}[]"
    elif kind == "map":
        name = f"MAP(VARCHAR, {members[0][0]})"
    else:
        members = members[: rng.randint(1, 3)]
        name = f"STRUCT({', '.join(f'f{i} {each}' for i, (each, _) in enumerate(members))})"

    def write():
        count = rng.choice([0, 1, 1, 2, 2, 9 if depth == 1 else 3])
        if rng.random() < 0.15:
            text = "NULL"
        elif kind == "leaf":
            text = f"'{rng.choice(LEAVES[name])}'"
        elif kind == "list":
            text = f"[{', '.join(members[0][1]() for _ in range(count))}]"
        elif kind == "map":
            entries = (f"'{key}': {members[0][1]()}" for key in rng.sample("abcdefghi", count))
            text = f"MAP {{{', '.join(entries)}}}"
        else:
            text = f"row({', '.join(member() for _, member in members)})"
        return f"{text}::{name}"

    return name, write


def random_view(seed):
    rng = random.Random(seed)
    name, write = random_type(rng, seed % 3 + 1)
    values = [write() for _ in range(9)]
    rows = ", ".join(f"({i}, {rng.choice(values)})" for i in range(14))
    return name, f"CREATE OR REPLACE VIEW t AS FROM (VALUES {rows}) v(id, x)"


@pytest.mark.parametrize("setting", ["batch_rows=3", "force_spill=true"])
def test_random_values_print_sort_group_and_join_as_in_duckdb(setting):
    statements = []
    for seed in range(6):
        name, view = random_view(seed + 12 * len(setting))
        statements += [
            view,
            f"SELECT x, x::VARCHAR::{name} = x FROM t ORDER BY x, id",
            "SELECT id FROM t ORDER BY x DESC, id LIMIT 7",
            "SELECT x, count(*) FROM t GROUP BY x ORDER BY min(id)",
            "SELECT count(*), count(*) FILTER (a.x < b.x) FROM t a JOIN t b ON a.x <> b.x",
            "SELECT count(*), min(a.x), max(b.x) FROM t a JOIN t b USING (x)",
            "SELECT unnest(list_sort(list(x ORDER BY id))) FROM t",
            "SELECT [x, NULL][1], {'a': x}.a, list_transform([1], lambda i: x) FROM t ORDER BY id",
        ]
    outcomes = zip(
        statements, run_volley(statements, [setting]), run_duckdb(statements), strict=True
    )
    for sql, actual, expected in outcomes:
        assert (actual.error, expected.error) == (None, None), sql
        if sql.startswith("SELECT"):
            assert actual.rows == [list(row) for row in expected.rows], sql


def assert_arrow_equals_duckdbs(volley, script):
    with duckdb.connect() as oracle:
        oracle.execute("SET TimeZone = 'UTC'")
        expected = oracle.sql(script).to_arrow_table()
    actual = volley.query(script)
    assert actual.schema == expected.schema
    assert repr(actual.to_pylist()) == repr(expected.to_pylist())  # NaN is not equal to itself.


@pytest.mark.parametrize("seed", range(9))
def test_random_values_in_arrow(volley, seed):
    assert_arrow_equals_duckdbs(volley, random_view(seed)[1] + "; SELECT x FROM t ORDER BY id")


def test_tuples_and_empty_values_in_arrow(volley):
    assert_arrow_equals_duckdbs(volley, "SELECT (1, 'a') AS a, [] AS b, [NULL] AS c, [[]] AS d")
    assert volley.query("SELECT MAP {} AS m").to_pylist() == [{"m": []}]


SHOWN = """SELECT [1.50, NULL] AS l, {'a': 'x"y', 'b': ['nan'::DOUBLE]} AS s,
           MAP {1: DATE '2024-01-31'} AS m, (1, 'a') AS t"""


def test_text_formats(volley):
    assert json.loads(printed(volley, SHOWN, "jsonl")) == {
        "l": [1.5, None],
        "s": {"a": 'x"y', "b": ["NaN"]},
        "m": {"1": "2024-01-31"},
        "t": [1, "a"],
    }
    assert printed(volley, SHOWN, "csv").splitlines()[1] == (
        """"[1.50, NULL]","{'a': 'x""y', 'b': [nan]}",{1=2024-01-31},"(1, a)\""""
    )
    assert printed(volley, SHOWN, "table").splitlines()[2] == (
        """ [1.50, NULL] | {'a': 'x"y', 'b': [nan]} | {1=2024-01-31} | (1, a)"""
    )


def test_names_of_result_columns(volley):
    sql = """SELECT s.a, t.s.b.c, s['a'], l[1:2], l[:1], [1][1], unnest(l), {'a': 1}, 1 IN l,
             1 = ANY(l), [x FOR x IN l], unnest((1, 2))
             FROM (SELECT {'a': 1, 'b': {'c': 2}} AS s, [1] AS l) t"""
    assert volley.query(sql).column_names == duckdb.sql(sql).columns
