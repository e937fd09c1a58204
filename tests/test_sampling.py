"""Samples are fair, and with a seed the same however the work is divided."""

import duckdb
import pytest

ROWS = 60_000
SOURCES = [
    "{table}",
    "(SELECT n + 1 AS n FROM {table} WHERE n % 3 > 0)",
    "(SELECT n % 5000 AS n FROM {table} GROUP BY n % 20000, n % 5000)",
]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("sampling") / "t.parquet"
    duckdb.sql(f"COPY (FROM range({ROWS}) t(n)) TO '{path}' (ROW_GROUP_SIZE 40000)")
    return f"'{path}'"


def sampled(volley, source, sample, *options):
    result = volley.query(f"FROM {source} USING SAMPLE {sample} ORDER BY n", *options)
    return result["n"].to_pylist()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("method", ["reservoir(500)", "bernoulli(5%)", "system(40%)"])
def test_a_seed_fixes_the_rows(volley, table, source, method):
    source = source.format(table=table)
    rows = sampled(volley, source, f"{method} REPEATABLE (7)", "--threads", "1")
    options = ("--threads", "4", "--set", "batch_rows=500")
    assert rows == sampled(volley, source, f"{method} REPEATABLE (7)", *options)
    assert rows != sampled(volley, source, f"{method} REPEATABLE (8)")


@pytest.mark.parametrize("source", SOURCES)
def test_without_a_seed_the_rows_differ(volley, table, source):
    source = source.format(table=table)
    assert sampled(volley, source, "100") != sampled(volley, source, "100")


@pytest.mark.parametrize("sample", ["reservoir(6000)", "reservoir(10%)", "bernoulli(10%)"])
def test_each_part_of_a_table_gets_its_share(volley, table, sample):
    rows = sampled(volley, table, f"{sample} REPEATABLE (1)")
    assert len(set(rows)) == len(rows)
    for part_of in (lambda n: n * 10 // ROWS, lambda n: n % 10):
        parts = [part_of(n) for n in rows]
        assert all(500 < parts.count(part) < 700 for part in range(10))  # Four deviations.


def test_the_system_method_takes_whole_runs(volley, table):
    rows = sampled(volley, table, "50% (system, 1)")
    runs = {n // 2048 for n in rows}
    assert 5 < len(runs) < 25
    assert rows == [n for n in range(ROWS) if n // 2048 in runs]


def test_a_positional_join_numbers_the_rows_of_all_row_groups(volley, table):
    sql = f"SELECT count(*) AS total FROM {table} POSITIONAL JOIN range({ROWS}) WHERE n = range"
    assert volley.query(sql, "--threads", "4")["total"].to_pylist() == [ROWS]
