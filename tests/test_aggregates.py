"""Aggregates whose states grow, at sizes that reach every form of them, against DuckDB."""

import duckdb
import pytest

ROWS = 24_000
TABLE = f"""
SELECT i, CASE WHEN i % 13 <> 0 THEN (hash(i) % 5000)::INTEGER - 2500 END AS n,
       exp((hash(i, 1) % 100000) / 10000) AS x,
       'a longer common prefix ' || hash(i, 2) % 700 AS text
FROM range({ROWS}) r(i)
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("aggregates") / "t.parquet"
    duckdb.sql(f"COPY ({TABLE}) TO '{path}' (ROW_GROUP_SIZE 4096)")
    return path


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


@pytest.mark.parametrize("spills", ["false", "true"])
@pytest.mark.parametrize("key", ["0", "i % 7", "i // 3", "i * 7 % 901"])
def test_exact_results(volley, path, key, spills):
    sql = f"""
    SELECT {key} AS k, median(n), quantile_disc(x, 0.9), median(i // 12000), mad(n), median(text),
           arg_max(text, i * 7919 % {ROWS}), last(n ORDER BY text, i), max(x, 3)::VARCHAR,
           md5(string_agg(text ORDER BY n, i)), md5(list(n ORDER BY i)::VARCHAR),
           md5(histogram(n)::VARCHAR), round(entropy(text), 6), mode(text ORDER BY i)
    FROM '{path}' GROUP BY k ORDER BY k
    """
    result = volley.query(sql, "--threads", "3", "--set", f"force_spill={spills}")
    assert rows_of(result) == duckdb.sql(sql).fetchall()


@pytest.mark.parametrize("key", ["i % 5", "i // 100", "'k' || i % 3000"])
def test_a_small_input_keeps_its_order(volley, key):
    sql = f"SELECT {key} AS k, string_agg(i), list(i)::VARCHAR FROM range(5000) r(i) GROUP BY k"
    expected = sql.replace("string_agg(i)", "string_agg(i ORDER BY i)").replace(
        "list(i)", "list(i ORDER BY i)"
    )
    assert sorted(rows_of(volley.query(sql, "--threads", "4"))) == sorted(
        duckdb.sql(expected).fetchall()
    )


@pytest.mark.parametrize("count", [100, 300, 2500, 4000, ROWS])
def test_approximate_distinct_counts(volley, path, count):
    sql = f"SELECT approx_count_distinct(i % {count}), approx_count_distinct('v' || i % {count})"
    (estimates,) = rows_of(volley.query(f"{sql} FROM '{path}'", "--threads", "3"))
    assert estimates == pytest.approx((count, count), rel=0 if count < 128 else 0.1)


@pytest.mark.parametrize("column", ["i", "-i", "x"])
def test_approximate_quantiles(volley, path, column):
    fractions = [0, 0.001, 0.1, 0.5, 0.99, 1]
    calls = ", ".join(f"approx_quantile({column}, {fraction})" for fraction in fractions)
    (estimates,) = rows_of(volley.query(f"SELECT {calls} FROM '{path}'", "--threads", "3"))
    for fraction, estimate in zip(fractions, estimates, strict=True):
        ((share,),) = duckdb.sql(
            f"SELECT avg(({column} <= {estimate!r})::INT) FROM '{path}'"
        ).fetchall()
        cluster_width = 0.02 * (fraction * (1 - fraction)) ** 0.5
        assert share == pytest.approx(fraction, abs=cluster_width + 1 / ROWS)
