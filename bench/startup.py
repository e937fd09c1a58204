"""Times `SELECT 1` as a whole process."""

import statistics
import subprocess
import time
from importlib.resources import files
from pathlib import Path

RUNS = 21


def median_seconds(volley: Path) -> dict[str, float]:
    # The package's `duckdb` command is a Python script that starts this native program.
    duckdb = files("duckdb_cli") / "duckdb"
    commands = {
        "volley": [str(volley), "sql", "SELECT 1"],
        "duckdb": [str(duckdb), "-no-init", "-csv", "-c", "SELECT 1"],
    }
    seconds: dict[str, list[float]] = {engine: [] for engine in commands}
    for _ in range(RUNS):
        for engine, command in commands.items():
            start = time.perf_counter()
            process = subprocess.run(command, input=b"", stdout=subprocess.PIPE, check=True)
            seconds[engine].append(time.perf_counter() - start)
            if process.stdout.split() != [b"1", b"1"]:
                raise RuntimeError(f"{engine} answered SELECT 1 with {process.stdout!r}")
    return {engine: statistics.median(times) for engine, times in seconds.items()}
