"""A sort, a join, a grouping and a window over rows of 100 bytes, to be run under `--memory`.

Each runs on a unique key, and on one where a single value holds half the rows.
"""

from pathlib import Path

import duckdb

from bench.inputs import Suite, cached_folder, tables_in
from bench.job import sql_string

ROWS_PER_SCALE = 5_000_000
TABLE = """
SELECT i AS id,
       i * 7919023757 % {rows} AS spread,
       CASE WHEN hash(i) % 2 = 0 THEN -1 ELSE i * 104729 % {rows} END AS skewed,
       (hash(i, 1) % 1000000)::BIGINT AS amount,
       lpad(hash(i, 2)::VARCHAR, 20, '0') ||
           ' and some words that each row has in common, too' AS text
FROM range({rows}) t(i)
"""
QUERIES = {
    "sort": "SELECT * FROM t ORDER BY {key}, amount, id OFFSET {last_rows}",
    "join": "SELECT count(*), max(a.text), max(b.text), sum(a.amount + b.amount)"
    " FROM t a JOIN t b ON a.spread = b.{key}",
    "group": "SELECT count(*), max(latest), sum(total)"
    " FROM (SELECT max(text) latest, sum(amount) total FROM t GROUP BY {key})",
    "window": "SELECT count(*), max(before), sum(running) FROM (SELECT lag(text) OVER w AS before,"
    " sum(amount) OVER w AS running FROM t WINDOW w AS (PARTITION BY {key} // 8 ORDER BY id))",
}


def suite(data_dir: Path, scale: float) -> Suite:
    rows = int(scale * ROWS_PER_SCALE)

    def generate(folder: Path) -> None:
        duckdb.execute(f"COPY ({TABLE.format(rows=rows)}) TO {sql_string(folder / 't.parquet')}")

    return Suite(
        f"{rows / 1e7:g} GB of rows",
        tables_in(cached_folder(data_dir / f"spill-sf{scale:g}", generate)),
        {
            f"{name}-{key}": sql.format(key=key, last_rows=rows - 3)
            for name, sql in QUERIES.items()
            for key in ("spread", "skewed")
        },
    )
