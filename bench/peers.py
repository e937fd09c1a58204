"""The process in which a peer runs one job: `python -m bench.peers SETUP`.

It reads a pickled job and writes the pickled times and answer. A setup imports only its own engine,
so that no peer is charged for the memory of another. Footers may be cached; data never is.
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.job import Answer, Job, sql_string

# The first function is timed, and ends with the whole result in the engine's own memory. The second
# turns that result into Python values.
Session = tuple[Callable[[], Any], Callable[[Any], Answer]]


def open_duckdb(job: Job) -> Session:
    import duckdb

    connection = duckdb.connect(config={"threads": job.threads})
    connection.execute("SET enable_external_file_cache = false")
    connection.execute("SET parquet_metadata_cache = true")
    connection.execute("SET enable_progress_bar = false")
    if job.memory:
        connection.execute(f"SET memory_limit = {sql_string(job.memory)}")
        folder = Path(os.environ.get("TMPDIR", "/var/tmp"), f"duckdb-{os.getpid()}")
        connection.execute(f"SET temp_directory = {sql_string(folder)}")
    for statement in job.view_statements():
        connection.execute(statement)
    return (
        lambda: connection.sql(job.sql).materialize(),
        lambda result: Answer(result.columns, result.fetchall()),
    )


def open_datafusion(job: Job, filter_in_scan: bool) -> Session:
    os.environ["TOKIO_WORKER_THREADS"] = str(job.threads)
    import datafusion
    import pyarrow as pa

    def to_answer(batches: list[Any]) -> Answer:
        return arrow_answer(pa.Table.from_batches(batches)) if batches else Answer([], [])

    config = datafusion.SessionConfig().with_target_partitions(job.threads)
    for option in "pushdown_filters", "reorder_filters":
        config = config.set(f"datafusion.execution.parquet.{option}", str(filter_in_scan).lower())
    context = datafusion.SessionContext(config)
    for name, path in job.tables.items():
        context.register_parquet(name, str(path))
    return lambda: context.sql(job.sql).collect(), to_answer


def open_polars(job: Job) -> Session:
    os.environ["POLARS_MAX_THREADS"] = str(job.threads)
    import polars as pl

    context = pl.SQLContext({name: pl.scan_parquet(path) for name, path in job.tables.items()})
    return (
        # Over TPC-H, the in-memory engine takes about twice as long.
        lambda: context.execute(job.sql).collect(engine="streaming"),
        lambda frame: Answer(frame.columns, frame.rows()),
    )


def arrow_answer(table: Any) -> Answer:
    columns = (column.to_pylist() for column in table.columns)
    return Answer(table.column_names, list(zip(*columns, strict=True)))


SETUPS: dict[str, Callable[[Job], Session]] = {
    "duckdb": open_duckdb,
    "datafusion": partial(open_datafusion, filter_in_scan=False),
    "datafusion-pushdown": partial(open_datafusion, filter_in_scan=True),
    "polars": open_polars,
}


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    execute, to_answer = SETUPS[sys.argv[1]](job)
    seconds = []
    for _ in range(1 + job.runs):
        start = time.perf_counter()
        result = execute()
        seconds.append(time.perf_counter() - start)
    pickle.dump((seconds, to_answer(result)), sys.stdout.buffer)


if __name__ == "__main__":
    main()
