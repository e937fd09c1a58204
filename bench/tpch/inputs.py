"""The TPC-H tables and query texts, made from packages on first use and then kept in a folder."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path

import duckdb

from bench.engines import ROOT
from bench.job import sql_string

DEFAULT_DATA_DIR = ROOT / "build" / "bench-data"
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
QUERY_NUMBERS = range(1, 23)
FILE_KINDS = {"zstd": "written by tpchgen-cli", "snappy": "written by DuckDB"}

# The extension loads only into the DuckDB of its own version, which may not be the newest.
EXTENSION_PACKAGES = ["duckdb==1.5.5", "duckdb-extension-tpch==1.5.5"]
SAVE_QUERIES = """
import pathlib, sys, duckdb, duckdb_extension_tpch as package
extension = next(pathlib.Path(package.__path__[0]).rglob("tpch.duckdb_extension"))
duckdb.load_extension(str(extension))
for number, text in duckdb.sql("FROM tpch_queries()").fetchall():
    pathlib.Path(sys.argv[1], f"q{number:02}.sql").write_text(text)
"""


def cached_folder(folder: Path, fill: Callable[[Path], None]) -> Path:
    """The folder gets its name only once it is full, so an interrupted run leaves none."""
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
        try:
            fill(staging)
            staging.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another process has made it meanwhile.
                raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return folder


def tables(data_dir: Path, scale: float, kind: str) -> dict[str, Path]:
    def generate(folder: Path) -> None:
        program = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
        options = ["--scale-factor", f"{scale:g}", "--compression", "ZSTD(1)", "--quiet"]
        subprocess.run([program, "parquet", *options, "--output-dir", folder], check=True)

    def rewrite(folder: Path) -> None:
        for source in tables(data_dir, scale, "zstd").values():
            target = sql_string(folder / source.name)
            duckdb.execute(f"COPY (FROM {sql_string(source)}) TO {target} (COMPRESSION snappy)")

    fill = generate if kind == "zstd" else rewrite
    folder = cached_folder(data_dir.resolve() / f"sf{scale:g}-{kind}", fill)
    return {name: folder / f"{name}.parquet" for name in TABLES}


def query(data_dir: Path, number: int) -> str:
    def extract(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as environment:
            venv.create(environment, with_pip=True)
            python = Path(environment, "bin", "python")
            install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([python, *install, *EXTENSION_PACKAGES], check=True)
            subprocess.run([python, "-c", SAVE_QUERIES, folder], check=True)

    return (cached_folder(data_dir / "tpch-queries", extract) / f"q{number:02}.sql").read_text()
