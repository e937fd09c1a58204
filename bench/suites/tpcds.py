"""TPC-DS, on Snappy files written by DuckDB."""

from pathlib import Path

from bench.inputs import Suite, cached_folder, run_with_extension, standard_queries, tables_in

SAVE_TABLES = """
database.sql("CALL dsdgen(sf = {scale})")
for (name,) in database.sql("SHOW TABLES").fetchall():
    database.table(name).write_parquet(str(folder / f"{{name}}.parquet"))
"""


def suite(data_dir: Path, scale: float) -> Suite:
    def generate(folder: Path) -> None:
        run_with_extension(data_dir, "tpcds", SAVE_TABLES.format(scale=scale), folder)

    return Suite(
        f"TPC-DS, scale factor {scale:g}, Snappy files written by DuckDB",
        tables_in(cached_folder(data_dir / f"tpcds-sf{scale:g}", generate)),
        standard_queries(data_dir, "tpcds"),
    )
