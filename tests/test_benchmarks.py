"""The answers to TPC-H, on the files of two writers, and to TPC-DS equal DuckDB's."""

from decimal import Decimal

import pytest

from bench.answers import find_difference, same_value
from bench.inputs import DEFAULT_DATA_DIR
from bench.job import Answer, Job
from bench.peers import arrow_answer, open_duckdb
from bench.suites import tpcds, tpch

SCALE = 0.1


def compare(volley, suite, number):
    job = Job(suite.tables, suite.queries[f"Q{number}"], threads=2, runs=0)
    execute, to_answer = open_duckdb(job)
    expected = to_answer(execute())
    actual = arrow_answer(volley.query("\n".join([*job.view_statements(), job.sql])))
    assert find_difference(job.sql, actual.rows, expected, same_value) is None
    return expected.rows


@pytest.mark.parametrize("number", range(1, 23))
@pytest.mark.parametrize("make_suite", [tpch.zstd_suite, tpch.snappy_suite])
def test_tpch(volley, make_suite, number):
    assert compare(volley, make_suite(DEFAULT_DATA_DIR, SCALE), number)


@pytest.mark.parametrize("number", range(1, 100))
def test_tpcds(volley, number):
    compare(volley, tpcds.suite(DEFAULT_DATA_DIR, SCALE), number)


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
