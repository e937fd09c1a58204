"""Random queries give DuckDB's rows, with the optimizer on and off. To try more of them, set
RANDOM_QUERY_SEEDS to a range of seeds, such as 100:500."""

import os
from collections import Counter

import pytest

from tests.random_queries import Generator, write_tables
from tests.sqllogic.engines import run_duckdb, run_volley

SEEDS = range(*map(int, os.environ.get("RANDOM_QUERY_SEEDS", "0:6").split(":")))
QUERIES_PER_SEED = 100


def rows_of(outcome):
    return outcome.error or Counter(map(tuple, outcome.rows))


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_equal_duckdbs(tmp_path, seed):
    first = seed * QUERIES_PER_SEED
    queries = [Generator(first + number).statement() for number in range(QUERIES_PER_SEED)]
    statements = write_tables(tmp_path, seed) + queries
    expected = run_duckdb(statements)
    assert not any(outcome.error for outcome in expected)
    for setting in ("optimizer=true", "optimizer=false"):
        actual = run_volley(statements, [setting])
        for sql, theirs, ours in zip(statements, expected, actual, strict=True):
            assert rows_of(ours) == rows_of(theirs), f"{setting}: {sql}"
