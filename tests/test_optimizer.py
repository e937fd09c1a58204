"""What plans look like, by EXPLAIN, and that large or guarded queries get a plan that works."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SALES, SHOPS, ITEMS = 40_000, 2_000, 500


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("optimizer")
    tables = {
        "sales": {
            "sale": range(SALES),
            "shop": [i % SHOPS for i in range(SALES)],
            "item": [i * 7 % ITEMS for i in range(SALES)],
            "amount": [i % 97 for i in range(SALES)],
        },
        "shops": {"shop_id": range(SHOPS), "city": [f"city {i % 100}" for i in range(SHOPS)]},
        "items": {"item_id": range(ITEMS), "size": [i % 10 for i in range(ITEMS)]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table({k: list(v) for k, v in columns.items()}), path / f"{name}.parquet")
    return path


@pytest.fixture(scope="module")
def explain(volley, folder):
    views = "".join(f"CREATE VIEW {p.stem} AS FROM '{p.name}';" for p in folder.iterdir())

    def lines_of(sql):
        process = volley.run("sql", "--format", "table", f"{views} EXPLAIN {sql}", cwd=folder)
        assert process.returncode == 0, process.stderr
        return [line.strip() for line in process.stdout.splitlines()]

    return lines_of


def starting(lines, start):
    return [line for line in lines if line.startswith(start)]


def only(lines, start):
    (line,) = starting(lines, start)
    return line


def joins(lines):
    return [match[1] for line in lines if (match := re.match(r"([a-z ]+) join #", line))]


def estimate(line):
    return int(re.search(r"estimate: (\d+)", line)[1])


def test_filters_and_columns_reach_the_scan(explain):
    plan = explain(
        "SELECT total FROM (SELECT shop, sum(amount) AS total, max(item) FROM sales GROUP BY shop)"
        " WHERE shop < 10"
    )
    assert only(plan, "scan").endswith("reads: shop, amount  filters: shop < 10")
    assert estimate(only(plan, "scan")) == SALES * 10 // SHOPS


def test_a_restriction_spreads_to_equal_columns(explain):
    plan = explain("SELECT amount, city FROM sales, shops WHERE shop = shop_id AND shop_id < 10")
    assert "shop < 10" in only(plan, "scan sales")
    assert estimate(only(plan, "inner join")) == SALES * 10 // SHOPS


def test_an_or_gives_a_key_and_a_filter_for_each_table(explain):
    plan = explain(
        "SELECT sale FROM sales, items WHERE (item = item_id AND size = 1 AND amount = 5)"
        " OR (item = item_id AND size = 2 AND amount = 6)"
    )
    assert "keys: item = item_id" in only(plan, "inner join")
    assert "amount IN (5, 6)" in only(plan, "scan sales")
    assert "size IN (1, 2)" in only(plan, "scan items")


def test_small_tables_are_built_and_filter_the_large_one(explain):
    plan = explain(
        "SELECT sum(amount) FROM items, shops, sales"
        " WHERE item = item_id AND shop = shop_id AND size < 5 AND city LIKE '%7'"
    )
    assert joins(plan) == ["inner", "inner"]
    streamed = starting(plan, "scan")[0]
    assert streamed.startswith("scan sales") and streamed.count(" from #") == 2
    assert estimate(only(plan, "scan shops")) == SHOPS // 10  # By a sample.


def test_a_narrower_key_still_gets_a_runtime_filter(volley, explain, folder):
    path = folder / "narrow.parquet"
    pq.write_table(pa.table({"k": pa.array(range(5000), pa.int32())}), path)
    sql = f"SELECT k FROM '{path}' JOIN (VALUES (7), ({2**32 + 8})) t(wide) ON k = wide"
    assert "runtime filters: k from #" in starting(explain(sql), "scan")[0]
    assert volley.query(sql).to_pylist() == [{"k": 7}]


def test_a_rare_total_is_estimated_as_rare(explain):
    having = "FROM (SELECT shop FROM sales GROUP BY shop HAVING sum(amount) > {})"
    assert estimate(only(explain(having.format(10)), "filter")) > SHOPS * 0.9
    assert estimate(only(explain(having.format(9000)), "filter")) < SHOPS * 0.1


def test_a_composite_key_is_not_taken_as_independent(explain):
    plan = explain("SELECT count(*) FROM sales a JOIN sales b USING (sale, shop, item)")
    assert estimate(only(plan, "inner join")) == SALES


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("FROM sales WHERE item IN (SELECT item_id FROM items)", "semi"),
        (
            "FROM items WHERE EXISTS (FROM sales WHERE item = item_id AND amount > size)",
            "right semi",
        ),
        ("FROM items WHERE NOT EXISTS (FROM sales WHERE item = item_id)", "right anti"),
        ("FROM sales WHERE item NOT IN (SELECT item_id FROM items)", "mark"),
        (
            "FROM sales WHERE item > 0"
            " AND item NOT IN (SELECT item_id FROM items WHERE item_id > 9)",
            "anti",
        ),
        ("FROM items LEFT JOIN sales ON item = item_id", "right"),
        ("FROM sales LEFT JOIN items ON item = item_id WHERE size > 3", "inner"),
        ("FROM sales FULL JOIN items ON item = item_id WHERE amount > 3", "left"),
        ("SELECT (SELECT size FROM items WHERE item = item_id) FROM sales", "single"),
        ("SELECT (SELECT max(size) FROM items WHERE item = item_id) FROM sales", "left"),
    ],
)
def test_join_kind(explain, sql, kind):
    plan = explain(sql)
    assert joins(plan) == [kind]
    assert not starting(plan, "shared")


def test_a_selective_outer_query_filters_the_scan_of_its_subquery(explain):
    plan = explain(
        "FROM shops WHERE city = 'city 3'"
        " AND 9 < (SELECT avg(amount) FROM sales WHERE shop = shop_id)"
    )
    assert "runtime filters: shop from #" in only(plan, "scan sales")


def test_the_domain_comes_from_the_filtered_outer_query(explain):
    plan = explain(
        "FROM items WHERE size = 1 AND 9 < (SELECT avg(amount) FROM sales WHERE item < item_id)"
    )
    assert len(starting(plan, "read shared")) == 2
    assert "size = 1" in only(plan, "scan items")


def test_a_top_n_filters_its_scan(explain):
    plan = explain("SELECT amount + 1 FROM sales ORDER BY sale DESC LIMIT 5")
    assert "limit: 5" in only(plan, "sort")
    assert "runtime filters: sale from #" in only(plan, "scan")


def test_a_costly_cte_is_computed_once_with_only_the_columns_in_use(explain):
    plan = explain(
        "WITH t AS (SELECT shop, sum(amount) AS total, min(item) FROM sales GROUP BY shop)"
        " SELECT shop FROM t WHERE total = (SELECT max(total) FROM t)"
    )
    assert only(plan, "scan").endswith("reads: shop, amount")


def test_a_cheap_cte_is_repeated_with_each_readers_filters(explain):
    plan = explain("WITH t AS (FROM sales) SELECT 1 FROM t a, t b WHERE a.sale = 1 AND b.item = 2")
    assert sorted(line.split("filters: ")[1] for line in starting(plan, "scan")) == [
        "item = 2",
        "sale = 1",
    ]


def test_analyze_shows_rows_time_and_memory(explain):
    line = only(explain("ANALYZE SELECT sum(amount) FROM sales WHERE shop = 1"), "scan")
    assert re.search(rf"rows: {SALES // SHOPS}, time: [\d.]+ ms, memory: [\d.]+ MB", line)


GUARDED = """
CREATE VIEW cells AS FROM (VALUES (1, '7'), (2, 'seven'), (1, '9')) t(kind, text);
CREATE VIEW kinds AS FROM (VALUES (1, 'number'), (2, 'word')) t(id, name);
"""


@pytest.mark.parametrize(
    "sql",
    [
        "FROM cells WHERE kind = 1 AND text::INT > 8",
        "FROM (SELECT text::INT AS n FROM cells WHERE kind = 1) WHERE n > 8",
        "FROM cells, kinds WHERE kind = id AND name = 'number' AND text::INT > 8",
        "FROM cells WHERE kind IN (SELECT id FROM kinds WHERE name = 'number') AND text::INT > 8",
        "FROM (SELECT text FROM cells GROUP BY text HAVING max(kind) = 1) WHERE text::INT > 8",
        "FROM kinds WHERE id = 1 AND (SELECT sum(text::INT) FROM cells WHERE kind = id) = 16",
        "FROM cells WHERE (kind = 1 AND text::INT > 8) OR (kind = 3 AND text::INT > 8)",
    ],
)
def test_what_can_fail_stays_behind_its_guard(volley, sql):
    assert volley.query(GUARDED + sql).num_rows == 1


def tables(count):
    return ", ".join(f"range(3) t{i}(k)" for i in range(count))


def chain(count, body):
    steps = ", ".join(f"c{i + 1} AS ({body.replace('$', f'c{i}')})" for i in range(count))
    return f"WITH c0 AS (SELECT range AS k FROM range(3)), {steps} SELECT count(*) FROM c{count}"


def conjunction(count, term):
    return " AND ".join(term(i) for i in range(1, count))


LARGE_QUERIES = {
    "chain of joins": f"SELECT count(*) FROM {tables(1000)} WHERE "
    + conjunction(1000, lambda i: f"t{i - 1}.k = t{i}.k"),
    "star of joins": f"SELECT count(*) FROM {tables(300)} WHERE "
    + conjunction(300, lambda i: f"t0.k + {i} = t{i}.k + {i}"),
    "semi joins": "SELECT count(*) FROM range(3) t(k) WHERE "
    + conjunction(300, lambda i: f"EXISTS (FROM range({i + 2}) WHERE range = k)"),
    "scalar subqueries": "SELECT count(*) FROM range(3) t(k) WHERE "
    + conjunction(200, lambda i: f"(SELECT count(*) FROM range({i}) WHERE range = k) < 2"),
    "union": "SELECT count(*) FROM ("
    + " UNION ALL ".join(f"SELECT {i} AS k" for i in range(5000))
    + ") WHERE k < 3",
    "doubling readers": chain(40, "SELECT k FROM $ UNION SELECT k FROM $"),
    "doubling expressions": chain(100, "SELECT greatest(k, k) AS k FROM $") + " WHERE k < 5",
    "distinct sets": "SELECT greatest("
    + ", ".join(f"count(DISTINCT range + {i})" for i in range(500))
    + ") FROM range(3)",
}


@pytest.mark.parametrize("name", LARGE_QUERIES)
def test_a_large_query_is_planned(volley, name):
    assert volley.query(LARGE_QUERIES[name]).column(0).to_pylist() == [3]


def test_windows_whose_keys_begin_alike_share_a_sort(explain):
    calls = [
        "avg(amount) OVER (PARTITION BY item, shop)",
        "rank() OVER (PARTITION BY shop ORDER BY item, sale)",
        "lag(amount) OVER (PARTITION BY shop ORDER BY item)",
        "rank() OVER (ORDER BY amount) AS unused",
    ]
    lines = explain(f"SELECT * EXCLUDE (unused) FROM (SELECT {', '.join(calls)} FROM sales)")
    assert only(lines, "sort").endswith("keys: shop, item, sale")


def test_only_a_filter_on_partition_keys_passes_a_window(explain):
    lines = explain(
        "FROM (SELECT *, rank() OVER (PARTITION BY shop ORDER BY sale) FROM sales)"
        " WHERE shop = 7 AND sale > 5"
    )
    assert only(lines, "scan").endswith("filters: shop = 7")


def test_a_bound_on_a_row_number_limits_the_sort(explain):
    lines = explain(
        "FROM sales QUALIFY row_number() OVER (PARTITION BY shop ORDER BY amount DESC) <= 2"
    )
    assert only(lines, "sort").endswith("partition keys: 1  limit: 2")
    assert only(lines, "shortlist") and not starting(lines, "window")


def test_a_bound_on_a_rank_spares_the_sort_most_rows(explain):
    lines = explain(
        "ANALYZE FROM sales QUALIFY rank() OVER (PARTITION BY shop % 4 ORDER BY sale) <= 10"
    )
    assert int(re.search(r"rows: (\d+)", only(lines, "sort"))[1]) < SALES / 10


def test_an_aggregate_over_whole_partitions_needs_no_sort(explain):
    lines = explain("SELECT sale, amount / sum(amount) OVER (PARTITION BY shop) FROM sales")
    assert only(lines, "aggregate") and not starting(lines, ("sort", "window"))
