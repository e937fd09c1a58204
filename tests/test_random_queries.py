"""Random queries give DuckDB's rows, with the optimizer on and off. To try more of them, set
RANDOM_QUERY_SEEDS to a range of seeds, such as 100:500."""

import os
from collections import Counter

import duckdb
import pytest

from tests.random_queries import Generator, write_tables

SEEDS = range(*map(int, os.environ.get("RANDOM_QUERY_SEEDS", "0:8").split(":")))
QUERIES_PER_SEED = 50


def rows_of(table):
    return Counter(zip(*(column.to_pylist() for column in table.columns), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_equal_duckdbs(volley, tmp_path, seed):
    views = write_tables(tmp_path, seed)
    oracle = duckdb.connect(config={"threads": 1})
    oracle.execute(views)
    compared = 0
    for number in range(QUERIES_PER_SEED):
        sql = Generator(seed * QUERIES_PER_SEED + number).statement()
        try:
            expected = Counter(oracle.execute(sql).fetchall())
        except (duckdb.NotImplementedException, duckdb.BinderException):
            continue  # DuckDB refuses some correlated outer joins.
        for setting in ("optimizer=true", "optimizer=false"):
            assert rows_of(volley.query(views + sql, "--set", setting)) == expected, f"{setting}: {sql}"
        compared += 1
    assert compared >= QUERIES_PER_SEED * 0.8
