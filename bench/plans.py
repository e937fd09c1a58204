"""Times huge generated statements, each at a hundredth, a tenth and all of its size.

Usage: python -m bench.plans [--scale 10] [--only REGEX] [--cpu]
"""

import argparse
import csv
import json
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from bench.plan_shapes import SHAPES, Case, Shape, write_table
from bench.report import markdown_table, ratio

LAUNCHER = Path(__file__).with_name("launcher.py")
TIMEOUT_SECONDS = 300
RUNS = 3
REPEATED_SECONDS_MAX = 1.0  # A longer run is made only once.


class RunError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    seconds: float  # From the text to the last row printed.
    cpu_seconds: float  # Of the whole process.
    peak_bytes: int


def parse_rows(output: bytes, output_format: str) -> list[list[str]]:
    if output_format == "arrow":
        columns = [column.to_pylist() for column in pa.ipc.open_stream(output).read_all()]
        return [list(map(str, row)) for row in zip(*columns, strict=True)]
    lines = output.decode().splitlines()
    if output_format == "jsonl":
        return [list(map(str, json.loads(line).values())) for line in lines]
    if output_format == "table":
        return [line.replace("|", " ").split() for line in lines[2:-1]]
    return list(csv.reader(lines[1:]))


def check_answer(case: Case, output: bytes, output_format: str) -> None:
    if parse_rows(output, output_format) != [list(map(str, row)) for row in case.rows]:
        raise RunError(f"wrong answer: {output[-200:]!r}")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: list[str], case: Case, output_format: str, folder: Path) -> Run:
    report = folder / "peak"
    launcher = [sys.executable, "-I", "-S", str(LAUNCHER), str(report), str(TIMEOUT_SECONDS)]
    cpu_before = children_cpu_seconds()
    process = subprocess.run([*launcher, *command], capture_output=True, check=False)
    cpu_seconds = children_cpu_seconds() - cpu_before
    messages = process.stderr.decode(errors="replace")
    if process.returncode:
        raise RunError(re.sub(r"elapsed: .*\n", "", messages).partition("\n")[0][:200])
    check_answer(case, process.stdout, output_format)
    seconds = float(re.findall(r"elapsed: (\S+)", messages)[-1])
    return Run(seconds, cpu_seconds, 1024 * int(report.read_text()))


def measure(options: argparse.Namespace, shape: Shape, size: int, folder: Path) -> Run:
    case, script = shape.make(size), folder / "statement.sql"
    script.write_text(write_table(folder) + case.sql)
    command = [
        options.volley,
        "sql",
        "--timing",
        "--format",
        shape.output_format,
        "-f",
        str(script),
    ]
    if options.memory:
        command += ["--memory", options.memory]
    runs: list[Run] = []
    while len(runs) < RUNS and sum(run.seconds for run in runs) < REPEATED_SECONDS_MAX:
        runs.append(run_once(command, case, shape.output_format, folder))
    return min(runs, key=lambda run: run.seconds)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volley", default="build/volley", help="the program to time")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--only", default="", help="a pattern for the titles or units to run")
    parser.add_argument("--memory", help="Volley's memory setting")
    parser.add_argument("--cpu", action="store_true", help="report CPU time, start-up included")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    rows, problems = [], []
    for shape in SHAPES:
        if not re.search(options.only, f"{shape.title} {shape.unit}"):
            continue
        sizes = [round(shape.size * options.scale / part) for part in (100, 10, 1)]
        runs: list[Run] = []
        with tempfile.TemporaryDirectory() as folder:
            try:
                for size in sizes:
                    runs.append(measure(options, shape, size, Path(folder)))
            except RunError as error:
                problems.append(f"- {shape.title}, {sizes[len(runs)]:,} {shape.unit}: {error}")
        times = [run.cpu_seconds if options.cpu else run.seconds for run in runs]
        missing = len(sizes) - len(runs)
        steps = [ratio(large, small) for small, large in pairwise([*times, *[0.0] * missing])]
        peak = "-" if missing else f"{runs[-1].peak_bytes / 2**20:,.0f}"
        cells = [f"{1000 * seconds:,.1f}" for seconds in times] + ["failed"] * missing
        rows.append([shape.title, f"{sizes[-1]:,} {shape.unit}", *cells, *steps, peak])
        print(*rows[-1], sep=" | ", file=sys.stderr)
    header = ["Shape", "Size", "1/100, ms", "1/10, ms", "Full, ms", "Step 1", "Step 2", "Peak MiB"]
    print(markdown_table(header, rows), *problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
