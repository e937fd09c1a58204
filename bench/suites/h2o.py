"""The group-by and join questions of H2O's database benchmark. The scale is in millions of rows.

The tables follow its description. Those of falsa 0.0.6 do not: its left join table has ten rows,
and its id2 a thousand times too many values.

Some answers have millions of rows. So that no engine is timed on handing those to Python, each is
reduced inside the engine to its row count and one aggregate of every column.
"""

from pathlib import Path

import duckdb

from bench.inputs import Suite, cached_folder, tables_in
from bench.job import sql_string

GROUP_BY_TABLE = """
SELECT printf('id%03d', hash(i * 10 + 1) % 100 + 1) AS id1,
       printf('id%03d', hash(i * 10 + 2) % 100 + 1) AS id2,
       printf('id%010d', hash(i * 10 + 3) % ({rows} // 100) + 1) AS id3,
       (hash(i * 10 + 4) % 100 + 1)::INTEGER AS id4, (hash(i * 10 + 5) % 100 + 1)::INTEGER AS id5,
       (hash(i * 10 + 6) % ({rows} // 100) + 1)::INTEGER AS id6,
       (hash(i * 10 + 7) % 5 + 1)::INTEGER AS v1, (hash(i * 10 + 8) % 15 + 1)::INTEGER AS v2,
       hash(i * 10 + 9) % 100000000 / 1e6 AS v3
FROM range({rows}) t(i)
"""
ALL_IDS = "id1, id2, id3, id4, id5, id6"
# Each has the columns of its answer, of which those named id are keys and the others measures.
GROUP_BY = [
    ("id1 v1", "SELECT id1, sum(v1) v1 FROM x GROUP BY id1"),
    ("id1 id2 v1", "SELECT id1, id2, sum(v1) v1 FROM x GROUP BY id1, id2"),
    ("id3 v1 v3", "SELECT id3, sum(v1) v1, avg(v3) v3 FROM x GROUP BY id3"),
    ("id4 v1 v2 v3", "SELECT id4, avg(v1) v1, avg(v2) v2, avg(v3) v3 FROM x GROUP BY id4"),
    ("id6 v1 v2 v3", "SELECT id6, sum(v1) v1, sum(v2) v2, sum(v3) v3 FROM x GROUP BY id6"),
    ("id4 id5 m s", "SELECT id4, id5, median(v3) m, stddev(v3) s FROM x GROUP BY id4, id5"),
    ("id3 spread", "SELECT id3, max(v1) - min(v2) spread FROM x GROUP BY id3"),
    (
        "id6 v3",
        "SELECT id6, v3 FROM (SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC)"
        " place FROM x WHERE v3 IS NOT NULL) ranked WHERE place <= 2",
    ),
    ("id2 id4 r2", "SELECT id2, id4, pow(corr(v1, v2), 2) r2 FROM x GROUP BY id2, id4"),
    (
        "id1 id2 id3 id4 id5 id6 v3 n",
        f"SELECT {ALL_IDS}, sum(v3) v3, count(*) n FROM x GROUP BY {ALL_IDS}",
    ),
]
JOINS = [
    ("JOIN", "small", "id1", ["id4"]),
    ("JOIN", "medium", "id2", ["id1", "id4", "id5"]),
    ("LEFT JOIN", "medium", "id2", ["id1", "id4", "id5"]),
    ("JOIN", "medium", "id5", ["id1", "id2", "id4"]),
    ("JOIN", "big", "id3", ["id1", "id2", "id4", "id5", "id6"]),
]


def reduced(columns: list[str], sql: str) -> str:
    parts = [f"{'max' if name.startswith('id') else 'sum'}({name}) AS {name}" for name in columns]
    return f"SELECT count(*) AS row_count, {', '.join(parts)} FROM ({sql}) answer"


def join_query(kind: str, table: str, key: str, fetched: list[str]) -> str:
    renamed = ", ".join(f"{table}.{name} AS {name}_right" for name in fetched)
    columns = [*ALL_IDS.split(", "), "v1", *(f"{name}_right" for name in fetched), "v2"]
    return reduced(columns, f"SELECT x.*, {renamed}, v2 FROM x {kind} {table} USING ({key})")


def write_join_table(path: Path, key_counts: list[int], is_left: bool) -> None:
    """It has a row for each value of its last key. Each side has nine tenths of a key's values in
    common with the other."""
    rows, side, numbers = key_counts[-1], 5 * is_left, []
    for place, count in enumerate(key_counts):
        drawn = "i" if count == rows else f"(hash(i * 10 + {place + side}) % {count})::BIGINT"
        own = drawn if is_left else f"{drawn} + ({drawn} >= {count * 9 // 10})::INT * {count // 10}"
        numbers.append(f"(({own}) * 2654435761 % {count * 11 // 10} + 1)::INTEGER")
    columns = [f"{number} AS id{place}" for place, number in enumerate(numbers, 1)]
    columns += [f"'id' || id{place} AS id{place + 3}" for place in range(1, len(numbers) + 1)]
    columns += [f"hash(i * 10 + {3 + side}) % 100000000 / 1e6 AS {'v1' if is_left else 'v2'}"]
    table = (
        f"SELECT {', '.join(columns)} FROM range({rows}) t(i) ORDER BY hash(i * 10 + {4 + side})"
    )
    duckdb.execute(f"COPY ({table}) TO {sql_string(path)}")


def group_by_suite(data_dir: Path, scale: float) -> Suite:
    rows = int(scale * 1_000_000)

    def generate(folder: Path) -> None:
        table = GROUP_BY_TABLE.format(rows=rows)
        duckdb.execute(f"COPY ({table}) TO {sql_string(folder / 'x.parquet')}")

    return Suite(
        f"H2O group-by, {rows:,} rows, in a Snappy file written by DuckDB",
        tables_in(cached_folder(data_dir / f"h2o-groupby-{scale:g}m", generate)),
        {f"Q{n}": reduced(columns.split(), sql) for n, (columns, sql) in enumerate(GROUP_BY, 1)},
    )


def join_suite(data_dir: Path, scale: float) -> Suite:
    rows = int(scale * 1_000_000)

    def generate(folder: Path) -> None:
        key_counts = [max(rows // 1_000_000, 10), rows // 1000, rows]
        write_join_table(folder / "x.parquet", key_counts, is_left=True)
        for width, name in enumerate(["small", "medium", "big"], 1):
            write_join_table(folder / f"{name}.parquet", key_counts[:width], is_left=False)

    return Suite(
        f"H2O join, {rows:,} rows, in Snappy files written by DuckDB",
        tables_in(cached_folder(data_dir / f"h2o-join-{scale:g}m", generate)),
        {f"Q{n}": join_query(*join) for n, join in enumerate(JOINS, 1)},
    )
