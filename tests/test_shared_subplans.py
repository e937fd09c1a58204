"""Subplans that are written twice are computed once where that pays, with DuckDB's answers."""

import re

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SALES = 20_000
VIEWS = """
CREATE VIEW sales AS FROM '{folder}/sales.parquet';
CREATE VIEW shops AS FROM '{folder}/shops.parquet';
CREATE VIEW totals AS
    SELECT shop, sum(amount) AS total, max(item) AS top, count(*) AS n FROM sales GROUP BY shop;
CREATE VIEW local AS SELECT * FROM sales JOIN shops ON shop = shop_id WHERE city = 3;
CREATE VIEW ranked AS SELECT shop, rank() OVER (ORDER BY total, shop) AS place FROM totals;
CREATE VIEW both_ways AS
    SELECT k, count(*) AS n FROM (SELECT shop AS k FROM sales UNION ALL SELECT item FROM sales)
    GROUP BY k;
"""


def twice(template, first, second):
    return f"SELECT ({template.format(first)}), ({template.format(second)})"


# Each with the number of scans of `sales` that are left.
QUERIES = {
    "view": ("FROM totals WHERE total = (SELECT max(total) FROM totals)", 1),
    "other calls": (
        "SELECT (SELECT min(total) FROM totals), (SELECT sum(top) FROM totals), max(n) FROM totals",
        1,
    ),
    "other columns": (
        "SELECT item, sum(amount * 2) FROM local GROUP BY item"
        " HAVING sum(amount) > (SELECT sum(sale) / 20000 FROM local)",
        1,
    ),
    "window": ("SELECT a.shop, b.shop FROM ranked a JOIN ranked b ON a.place = b.place + 1", 1),
    "union": ("FROM both_ways WHERE n > (SELECT avg(n) FROM both_ways)", 2),
    "inside and outside a repeat": (
        "SELECT (SELECT max(place) FROM ranked), (SELECT sum(place * shop) FROM ranked),"
        " (SELECT sum(top) FROM totals)",
        1,
    ),
    "inside a cte": (
        "WITH c AS MATERIALIZED (SELECT max(top) AS top FROM totals)"
        " SELECT count(*) FROM c, totals t WHERE t.top < c.top",
        1,
    ),
    "inside a recursion": (
        "WITH RECURSIVE r(x) AS (SELECT min(top) FROM totals UNION"
        " SELECT x + n FROM r, totals WHERE x < 1500 AND top >= shop) FROM r",
        1,
    ),
    "other constant": (twice("SELECT sum(amount) FROM sales WHERE item = {}", 1, 2), 2),
    "other column": (twice("SELECT sum(amount) FROM sales WHERE {} = 1", "item", "shop"), 2),
    "other side of a self-join": (
        twice(
            "SELECT sum(a.sale) FROM totals x JOIN totals y ON x.shop = y.top, sales a"
            " WHERE a.sale = {}.total",
            "x",
            "y",
        ),
        3,
    ),
    "volatile": (twice("SELECT count(*) FROM sales WHERE random() < {}", 2, 2), 2),
    "large result": (
        twice("SELECT count(DISTINCT {}) FROM sales WHERE item > 1", "amount", "shop"),
        2,
    ),
    "runtime filter": (
        "SELECT total, (SELECT max(total) FROM totals) FROM totals JOIN shops ON shop = shop_id"
        " WHERE city = 3",
        2,
    ),
}


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    rows = range(SALES)
    sales = {
        "sale": list(rows),
        "shop": [i % 200 for i in rows],
        "item": [i * 7 % 499 for i in rows],
        "amount": [i % 97 or None for i in rows],
    }
    pq.write_table(pa.table(sales), folder / "sales.parquet")
    shops = {"shop_id": list(range(200)), "city": [i % 50 for i in range(200)]}
    pq.write_table(pa.table(shops), folder / "shops.parquet")
    return VIEWS.format(folder=folder)


def sales_scans(volley, views, sql):
    plan = volley.query(f"{views} EXPLAIN {sql}").column(0).to_pylist()
    return [line for line in plan if re.match(r" *scan \S*sales", line)]


def check_answer(volley, views, sql):
    columns = [column.to_pylist() for column in volley.query(views + sql)]
    assert sorted(zip(*columns, strict=True)) == sorted(
        duckdb.connect().sql(views + sql).fetchall()
    )


@pytest.mark.parametrize("name", QUERIES)
def test_repeats(volley, views, name):
    sql, scan_count = QUERIES[name]
    check_answer(volley, views, sql)
    assert len(sales_scans(volley, views, sql)) == scan_count


def test_a_cte_computes_only_what_its_readers_need(volley, views):
    sql = (
        "WITH t AS (SELECT shop, item, sum(amount) AS total, max(sale) FROM sales GROUP BY ALL)"
        " SELECT a.total, b.total FROM t a JOIN t b USING (item)"
        " WHERE a.shop = 1 AND b.shop = 2 AND a.total > 0"
    )
    check_answer(volley, views, sql)
    (scan,) = sales_scans(volley, views, sql)
    assert re.search(r"reads: shop, item, amount  filters: shop IN \([12], [12]\)$", scan)
