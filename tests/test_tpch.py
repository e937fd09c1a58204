"""All 22 TPC-H answers equal DuckDB's, on the files of two writers."""

from decimal import Decimal

import pytest

from bench.answers import find_difference, same_value
from bench.job import Answer, Job
from bench.peers import arrow_answer, open_duckdb
from bench.tpch import inputs

SCALE = 0.1


@pytest.mark.parametrize("number", inputs.QUERY_NUMBERS)
@pytest.mark.parametrize("kind", inputs.FILE_KINDS)
def test_answer_equals_duckdbs(volley, kind, number):
    tables = inputs.tables(inputs.DEFAULT_DATA_DIR, SCALE, kind)
    job = Job(tables, inputs.query(inputs.DEFAULT_DATA_DIR, number), threads=2, runs=0)
    execute, to_answer = open_duckdb(job)
    expected = to_answer(execute())
    actual = arrow_answer(volley.query("\n".join([*job.view_statements(), job.sql])))
    assert expected.rows
    assert find_difference(job.sql, actual.rows, expected, same_value) is None


@pytest.mark.parametrize(
    ("rows", "accepted"),
    [
        ([("a", Decimal("2.50")), ("b", Decimal("2.50")), ("c", Decimal("1.00"))], True),
        ([("b", Decimal("2.50")), ("a", Decimal("2.50")), ("c", Decimal("1.00"))], True),
        ([("c", Decimal("1.00")), ("a", Decimal("2.50")), ("b", Decimal("2.50"))], False),
        ([("a", Decimal("2.50")), ("a", Decimal("2.50")), ("c", Decimal("1.00"))], False),
        ([("a", Decimal("2.50")), ("b", Decimal("2.50")), ("c", Decimal("1.01"))], False),
        ([("a", Decimal("2.50")), ("b", Decimal("2.50")), ("c", 1.0)], False),
        ([("a", Decimal("2.50")), ("b", Decimal("2.50")), ("c",)], False),
        ([("a", Decimal("2.50")), ("b", Decimal("2.50"))], False),
    ],
)
def test_the_comparison_lets_only_ties_differ(rows, accepted):
    expected = [("a", Decimal("2.50")), ("b", Decimal("2.50")), ("c", Decimal("1.00"))]
    sql = "SELECT name, total FROM t ORDER BY total DESC LIMIT 3;"
    difference = find_difference(sql, rows, Answer(["name", "total"], expected), same_value)
    assert (difference is None) == accepted
