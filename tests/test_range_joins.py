"""ASOF and inequality joins against DuckDB. Trying every pair of these rows would take minutes."""

import duckdb
import pytest

ROWS = 120_000
TABLE = """
SELECT i AS id, i % 3 AS k, 'key ' || i % 2 AS name,
       CASE WHEN i % 101 <> 0 THEN i * {step} % {rows} * 7 END AS t,
       t + (hash(i) % 20)::BIGINT + CASE WHEN i = 5 THEN {rows} ELSE 0 END AS u,
       'a longer common prefix ' || 10000000 + t AS text
FROM range({rows}) r(i)
"""
TOTALS = "count(*), count(a.id), count(b.id), sum(a.id * 3 + b.id)::BIGINT"


@pytest.fixture(scope="module")
def check(volley, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    oracle = duckdb.connect()
    views = ""
    for name, rows, step in [("a", ROWS, 7919), ("b", ROWS * 3 // 4, 104729)]:
        table = TABLE.format(rows=rows, step=step)
        oracle.sql(f"COPY ({table}) TO '{folder}/{name}.parquet' (ROW_GROUP_SIZE 20000)")
        views += f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet';"
    oracle.sql(views)

    def compare(sql, *options, same_as=None):
        columns = volley.query(views + sql, *options).columns
        assert (
            tuple(column[0].as_py() for column in columns)
            == oracle.execute(same_as or sql).fetchone()
        )

    return compare


@pytest.mark.parametrize(
    ("kind", "condition"),
    [
        ("INNER", "a.t < b.t - 629000"),
        ("LEFT", "a.t BETWEEN b.t AND b.u"),
        ("RIGHT", "b.t BETWEEN a.t AND a.u"),
        ("FULL", "a.t BETWEEN b.t - 9 AND b.t + 9"),
        ("INNER", "a.t <= b.u AND b.t < a.u"),
        ("INNER", "a.t > b.t AND a.u < b.u"),
    ],
)
def test_pairs(check, kind, condition):
    check(f"SELECT {TOTALS} FROM a {kind} JOIN b ON {condition}")


# DuckDB itself is quadratic in the rest, so it is asked in another way.
@pytest.mark.parametrize("key", ["k", "name"])
def test_keys_with_large_groups(check, key):
    band = "a.t BETWEEN b.t AND b.u"
    check(
        f"SELECT {TOTALS} FROM a JOIN b ON a.{key} = b.{key} AND {band}",
        same_as=f"SELECT {TOTALS} FROM a JOIN b ON {band}"
        f" WHERE a.{key} || b.{key} = repeat(a.{key} || '', 2)",
    )


def test_a_distance(check):
    check(
        f"SELECT {TOTALS} FROM a JOIN b ON abs(a.t - b.t) < 10",
        same_as=f"SELECT {TOTALS} FROM a JOIN b ON a.t BETWEEN b.t - 9 AND b.t + 9",
    )


def test_bands_between_three_tables(check):
    check(
        f"SELECT {TOTALS} FROM a, b, a c "
        "WHERE a.t BETWEEN b.t - 5 AND b.t + 5 AND c.id BETWEEN b.id - 1 AND b.id + 1",
        same_as=f"SELECT {TOTALS} FROM a JOIN b USING (t), range(-1, 2) r(step) "
        "WHERE b.id + step >= 0",
    )


# The smaller table is built, so these mark the rows of either side.
@pytest.mark.parametrize(("outer", "inner"), ["ab", "ba"])
@pytest.mark.parametrize("test", ["EXISTS", "NOT EXISTS"])
def test_existence(check, outer, inner, test):
    start = f"SELECT count(*), sum(id)::BIGINT FROM {outer} o WHERE"
    check(
        f"{start} {test} (FROM {inner} i WHERE i.k = o.k AND i.t > o.t + 300000)",
        same_as=f"{start} coalesce(o.t + 300000 < (SELECT max(t) FROM {inner} i WHERE i.k = o.k), "
        f"false) = {test == 'EXISTS'}",
    )


@pytest.mark.parametrize("rows", ["b", "b WHERE t >= 0"])
def test_all(check, rows):
    marks = f"SELECT t > ALL (SELECT t FROM {rows}) AS m FROM a"
    check(f"SELECT count(*) FILTER (m), count(m) FROM ({marks})")


@pytest.mark.parametrize(
    "condition",
    [
        "a.t > b.t",
        "a.name = b.name AND a.text <= b.text",
        "a.id % 9000 = b.id % 9000 AND a.t >= b.t",
    ],
)
def test_asof(check, condition):
    check(f"SELECT {TOTALS}, max(b.text) FROM a ASOF LEFT JOIN b ON {condition}")


@pytest.mark.parametrize("keys", ["", "a.id % 9000 = b.id % 9000 AND"], ids=["blocks", "piles"])
def test_spilled_asof(check, keys):
    sql = f"SELECT {TOTALS} FROM a ASOF LEFT JOIN b ON {keys} a.t >= b.t"
    check(sql, "--set", "force_spill=true")


def test_sorting_for_a_band_stays_within_memory(volley):
    sql = """
    SELECT count(*) AS n FROM range(0, 2000000, 1000) a(t)
    LEFT JOIN range(400000) b(t) ON a.t BETWEEN b.t - 1 AND b.t + 1
    """
    options = ["--memory", "32MB", "--threads", "1", "--set", "optimizer=false"]
    assert volley.query(sql, *options).to_pylist() == [{"n": 2 + 399 * 3 + 1 + 1599}]
