"""TPC-H, on the files of two writers."""

import subprocess
from pathlib import Path

import duckdb

from bench.inputs import Suite, cached_folder, installed_program, standard_queries, tables_in
from bench.job import sql_string


def zstd_suite(data_dir: Path, scale: float) -> Suite:
    def generate(folder: Path) -> None:
        options = ["--scale-factor", f"{scale:g}", "--compression", "ZSTD(1)", "--quiet"]
        program = installed_program("tpchgen-cli")
        subprocess.run([program, "parquet", *options, "--output-dir", folder], check=True)

    return Suite(
        f"TPC-H, scale factor {scale:g}, zstd files written by tpchgen-cli",
        tables_in(cached_folder(data_dir / f"sf{scale:g}-zstd", generate)),
        standard_queries(data_dir, "tpch"),
    )


def snappy_suite(data_dir: Path, scale: float) -> Suite:
    def rewrite(folder: Path) -> None:
        for source in zstd_suite(data_dir, scale).tables.values():
            target = sql_string(folder / source.name)
            duckdb.execute(f"COPY (FROM {sql_string(source)}) TO {target} (COMPRESSION snappy)")

    return Suite(
        f"TPC-H, scale factor {scale:g}, Snappy files written by DuckDB",
        tables_in(cached_folder(data_dir / f"sf{scale:g}-snappy", rewrite)),
        standard_queries(data_dir, "tpch"),
    )
