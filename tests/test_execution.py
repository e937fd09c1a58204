"""Joins, aggregates, sorts and limits at sizes that reach every strategy, against DuckDB."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 150_000

# One column for each way in which keys can lie: ascending, dense, far apart, skewed, of each width.
TABLE = """
SELECT i AS id,
       (i // 3)::INTEGER AS run,
       (i * 7919 % {rows})::INTEGER AS shuffled,
       CASE WHEN i % 11 <> 0 THEN (hash(i, {seed}) % 40000)::BIGINT END AS dense,
       CASE WHEN i % 13 <> 0 THEN (hash(i, {seed}, 1) % 90000)::BIGINT * 99999999977 - 4e15::BIGINT
            END AS sparse,
       CASE WHEN i % 17 <> 0 THEN 'a longer common prefix ' || hash(i, {seed}, 2) % 50000
            END AS text,
       CASE WHEN i % 5 <> 0 THEN ['', 'a', 'ab', 'abcdefg', 'abcdefgh', 'é'][1 + i % 6] END AS word,
       CASE i % 97 WHEN 0 THEN NULL WHEN 1 THEN 'nan'::DOUBLE WHEN 2 THEN '-inf'::DOUBLE
            ELSE (hash(i, {seed}, 3) % 60000)::DOUBLE / 4 - 1000 END AS ratio,
       ((hash(i, {seed}, 4) % 70000)::HUGEINT - 35000)::DECIMAL(38, 2)
            * CASE WHEN i > {rows} / 2 THEN 100000000000000000000 ELSE 1 END AS wide,
       (i % 1000)::DECIMAL(9, 2) AS amount,
       i % 3 = 0 AS flag
FROM range({rows}) t(i)
"""
KEYS = ["id", "shuffled", "run", "dense", "sparse", "text", "ratio", "wide"]
CONFIGURATIONS = [
    ("--threads", "1"),
    ("--threads", "3", "--set", "batch_rows=100"),
    ("--threads", "2", "--set", "force_spill=true"),
]


@pytest.fixture(scope="module")
def check(volley, tmp_path_factory):
    folder = tmp_path_factory.mktemp("execution")
    oracle = duckdb.connect()
    views = ""
    for seed, (name, rows) in enumerate([("a", ROWS), ("b", ROWS // 2)]):
        table = TABLE.format(rows=rows, seed=seed)
        oracle.sql(f"COPY ({table}) TO '{folder}/{name}.parquet' (ROW_GROUP_SIZE 20000)")
        views += f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet';"
    oracle.sql(views)

    def as_text(source, ordered):
        order = "" if ordered else "ORDER BY ALL"
        return oracle.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {source} {order}").to_arrow_table()

    def compare(sql, ordered=False):
        expected = as_text(f"({sql})", ordered)
        for options in CONFIGURATIONS:
            oracle.register("actual", volley.query(views + sql, *options))
            assert as_text("actual", ordered).equals(expected), options

    return compare


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("kind", ["INNER", "LEFT", "RIGHT", "FULL"])
def test_joins_that_give_pairs(check, kind, key):
    check(
        "SELECT count(*) n, count(a.id) l, count(b.text) r, sum(a.id * 3 + b.id) s, max(b.text) t "
        f"FROM a {kind} JOIN b ON a.{key} = b.{key} AND (a.id + b.id) % 7 <> 0"
    )


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(("outer", "inner"), ["ab", "ba"])
def test_joins_that_test_existence(check, outer, inner, key):
    match = f"SELECT 1 FROM {inner} i WHERE i.{key} = o.{key}"
    tests = [
        f"EXISTS ({match})",
        f"NOT EXISTS ({match})",
        f"EXISTS ({match} AND i.id <> o.id)",
        f"({key} IN (SELECT {key} FROM {inner})) IS NULL",
        f"{key} NOT IN (SELECT {key} FROM {inner} WHERE {key} IS NOT NULL)",
    ]
    check(
        " UNION ALL ".join(
            f"SELECT {number} k, count(*) n, sum(id) s FROM {outer} o WHERE {test}"
            for number, test in enumerate(tests)
        )
    )


@pytest.mark.parametrize("null_rate", [0, 1000])
def test_in_of_several_columns_with_nulls(volley, null_rate):
    def row(i, rate):
        return tuple(None if rate and (i + k) % rate == 0 else i // (k + 1) % 900 for k in (0, 1))

    def table(count, step, rate):
        columns = (
            f"CASE WHEN {rate} = 0 OR (i + {k}) % {rate or 1} <> 0 THEN i // {k + 1} % 900 END c{k}"
            for k in (0, 1)
        )
        return f"SELECT {', '.join(columns)} FROM range(0, {count}, {step}) t(i)"

    def truth(left, rights):
        if None not in left and left in rights:
            return True
        pairs = (zip(left, right, strict=True) for right in rights)
        return (
            None if any(all(None in p or p[0] == p[1] for p in pair) for pair in pairs) else False
        )

    rights = {row(i, null_rate) for i in range(0, 3000, 9)}
    sql = f"SELECT (c0, c1) IN ({table(3000, 9, null_rate)}) m FROM ({table(1800, 1, 50)})"
    assert volley.query(sql)["m"].to_pylist() == [truth(row(i, 50), rights) for i in range(1800)]


def test_not_in_of_several_columns_is_linear(check):
    check("SELECT count(*) n FROM a WHERE (id, run) NOT IN (SELECT shuffled, run FROM b)")


@pytest.mark.parametrize("key", ["word", "flag", "run // 100000"])
@pytest.mark.parametrize(("outer", "inner"), ["ab", "ba"])
def test_existence_is_linear_when_keys_repeat_on_both_sides(check, outer, inner, key):
    check(f"SELECT count(*) n FROM {outer} WHERE {key} IN (SELECT {key} FROM {inner})")


@pytest.mark.parametrize(
    "condition",
    [
        "a.run = b.run AND a.word = b.word",
        "a.id = b.id AND a.dense IS NOT DISTINCT FROM b.dense",
        "a.id + 1 = b.shuffled * 2",
        "a.id < b.id AND b.id < 40",
    ],
)
def test_other_join_conditions(check, condition):
    check(f"SELECT a.id, b.id AS other, b.word FROM a JOIN b ON {condition}")


@pytest.mark.parametrize(
    "keys",
    [*KEYS, "word", "flag, word, amount", "run, text", "id % 60000", "id // 40000", "-id // 2"],
)
def test_grouping(check, keys):
    check(
        f"SELECT {keys}, count(*) n, sum(id) s, min(text) t, sum(wide) w, "
        "max(amount) FILTER (flag) m FROM a GROUP BY ALL"
    )


def test_grouping_of_keys_that_stop_ascending(check):
    check("SELECT run, sum(id) s FROM (FROM a UNION ALL FROM b) GROUP BY run")


@pytest.mark.parametrize("kind", ["INNER", "LEFT"])
@pytest.mark.parametrize("rows", [50, 20000])
def test_grouping_by_several_columns_of_a_built_side(check, kind, rows):
    check(
        f"SELECT b.word, b.text, b.ratio, count(*) n, sum(i) s FROM range(700000) t(i) {kind} JOIN"
        f" (FROM b WHERE id < {rows}) b ON i * 7919 % {rows + 9} = b.id GROUP BY ALL"
    )


def test_grouping_of_streaks_with_nulls(check):
    check(
        "SELECT 'a longer streak ' || run // 5 % 900 k, CASE WHEN id % 9 > 3 THEN run // 7 % 3 END"
        " * 1e12 d, count(*) n, sum(id) s FROM a GROUP BY ALL"
    )


@pytest.mark.parametrize("options", CONFIGURATIONS)
def test_aggregates_that_show_the_order_of_their_input(volley, options):
    rows = "SELECT i FROM range(600000) t(i)"
    whole = volley.query(f"SELECT first(i) f, last(i) l, list(i) a FROM ({rows})", *options)
    assert whole.to_pylist() == [{"f": 0, "l": 599999, "a": list(range(600000))}]
    sql = f"SELECT list(i) a FROM ({rows} ORDER BY -i) GROUP BY i % 2 ORDER BY i % 2"
    expected = [list(range(599998, -1, -2)), list(range(599999, 0, -2))]
    assert volley.query(sql, *options)["a"].to_pylist() == expected


@pytest.mark.parametrize("limit", ["", "LIMIT 7", "LIMIT 5000 OFFSET 30000"])
@pytest.mark.parametrize(
    "keys",
    [
        "shuffled",
        "id DESC",
        "sparse DESC NULLS FIRST, id",
        "text, id DESC",
        "word DESC, ratio, id",
        "ratio DESC, id",
        "wide, id",
        "flag, word NULLS FIRST, id",
    ],
)
def test_sorting(check, keys, limit):
    check(f"SELECT id, text FROM a ORDER BY {keys} {limit}", ordered=True)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, text FROM a WHERE dense > 100",
        "SELECT id FROM a UNION ALL SELECT -id FROM b",
        "SELECT id FROM a WHERE dense < 50 LIMIT 100 OFFSET 20",
        "SELECT id FROM a LIMIT 140000 OFFSET 5000",
        "SELECT id FROM a OFFSET 149990",
    ],
)
def test_the_order_of_the_input_is_kept(check, sql):
    check(sql, ordered=True)


def test_ties_keep_the_order_of_the_input(volley):
    sql = "SELECT i FROM range(200000) t(i) ORDER BY i % 3"
    assert volley.query(sql)["i"].to_pylist() == sorted(range(200000), key=lambda i: i % 3)


@pytest.mark.parametrize("options", CONFIGURATIONS)
@pytest.mark.parametrize(("count", "offset"), [(5, 0), (300, 5), (5000, 30000)])
def test_a_page_of_ties_is_that_page_of_the_whole_order(volley, tmp_path, options, count, offset):
    # Each row group has a lower minimum than the one before, so a top-N reads the last one first.
    keys = [-i if i % 20000 == 19999 else i % 3 for i in range(100000)]
    path = tmp_path / "ties.parquet"
    pq.write_table(pa.table({"id": range(len(keys)), "key": keys}), path, row_group_size=20000)
    whole_order = sorted(range(len(keys)), key=keys.__getitem__)
    sql = f"SELECT id FROM '{path}' ORDER BY key LIMIT {count} OFFSET {offset}"
    assert volley.query(sql, *options)["id"].to_pylist() == whole_order[offset : offset + count]


@pytest.mark.parametrize(
    "source",
    [
        "SELECT id FROM a LIMIT 30000",
        "SELECT id FROM a LIMIT 140000",
        "SELECT run AS id FROM a GROUP BY run",
        "(SELECT id FROM a LIMIT 9) UNION ALL SELECT -id FROM b",
    ],
)
def test_a_top_n_does_not_reorder_the_scans_of_other_operators(check, source):
    check(f"SELECT id FROM ({source}) ORDER BY id DESC LIMIT 20", ordered=True)


def test_a_limit_stops_its_input(volley):
    sql = "SELECT i FROM range(100000000000000) t(i) WHERE i % 100000 = 1 LIMIT 3"
    assert volley.query(sql)["i"].to_pylist() == [1, 100001, 200001]
