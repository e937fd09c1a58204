"""Under any memory limit, a query gives the right answer or a clear error. The driver fails if the
budget does not return to zero, and the sanitizer build if anything leaks."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.sqllogic.engines import run_duckdb, run_volley

# Each is a little above the last, so that many different allocations are the first to fail.
LIMITS = [int(64_000 * 1.13**step) for step in range(50)] + [1_000_000_000]
QUERIES = {
    "scan": "SELECT count(*), max(name), sum(price) FROM t WHERE name LIKE '%7%' AND id % 3 = 1",
    "group": "SELECT count(*), max(n), min(m) FROM (SELECT count(*) n, max(name) m FROM t GROUP BY"
    " name, id % 2)",
    "distinct": "SELECT kind, count(DISTINCT name), sum(DISTINCT price) FROM t GROUP BY 1"
    " ORDER BY 1",
    "join": "SELECT count(*), max(b.name) FROM t a FULL JOIN t b ON a.name = b.name"
    " AND a.id < b.id",
    "sort": "SELECT name, id FROM t ORDER BY name DESC, id OFFSET 19995",
    "top": "SELECT upper(name) || id FROM t ORDER BY price, id LIMIT 3",
    "subquery": "SELECT count(*) FROM t a WHERE price > (SELECT min(price) FROM t WHERE kind ="
    " a.kind) AND id NOT IN (SELECT id * 2 FROM t)",
    "shared": "WITH c AS MATERIALIZED (SELECT name, id FROM t) SELECT count(*) FROM (SELECT name"
    " FROM c EXCEPT ALL SELECT name FROM c WHERE id < 5000)",
    "nested": "SELECT count(*), max(s) FROM (SELECT {'k': kind, 'l': list_sort([x || kind FOR x IN"
    " [name, 'b']])}::VARCHAR::STRUCT(k TEXT, l BLOB[]) AS s FROM t, unnest([1, 2]) WHERE id < 3000"
    " GROUP BY s)",
    "long text": f"SELECT count(*) FROM t WHERE id IN ({', '.join(map(str, range(0, 3000, 3)))})",
}


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "t.parquet"
    ids = range(20000)
    columns = {
        "id": ids,
        "kind": [f"kind {n % 5}" for n in ids],
        "name": [f"a name that is not inline {n * 7 % 9000}" if n % 11 else None for n in ids],
        "price": [n * 31 % 1009 for n in ids],
    }
    pq.write_table(pa.table(columns), path, row_group_size=6000, compression="zstd")
    return f"CREATE VIEW t AS SELECT * FROM '{path}'"


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", QUERIES)
def test_every_limit_gives_the_answer_or_an_error(view, name, threads):
    sql = QUERIES[name]
    expected = [list(row) for row in run_duckdb([view, sql])[1].rows]
    assert expected
    statements = [view]
    for limit in LIMITS:
        statements += [f"SET memory = '{limit}'", sql]
    outcomes = run_volley(statements, [f"threads={threads}"])
    assert [outcome.error for outcome in outcomes[1::2]] == [None] * len(LIMITS)
    answers = outcomes[2::2]
    assert answers[0].error and not answers[-1].error
    for limit, outcome in zip(LIMITS, answers, strict=True):
        if outcome.error:
            assert "out of memory" in outcome.error, limit
            assert "SET memory" in outcome.error, limit
        else:
            assert outcome.rows == expected, limit


def test_the_error_names_the_limit(volley):
    text = volley.error("SELECT count(DISTINCT range) FROM range(10000000)", "--memory", "5MB")
    assert "out of memory" in text
    assert "The memory setting is 5MB." in text


def test_a_result_streams_within_a_limit_far_below_its_size(volley):
    sql = "SELECT range AS a FROM range(8000000)"
    assert volley.query(sql, "--memory", "24MB", "--threads", "2").num_rows == 8000000
