"""Times TPC-H on Volley and its peers, checks the answers and prints Markdown tables.

Exits with 1 if Volley fails a query or answers it differently from DuckDB.
"""

import argparse
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from bench import report, startup
from bench.answers import find_difference, same_value, similar_value
from bench.engines import ROOT, TITLES, EngineError, run_peer, run_volley
from bench.job import Answer, Job
from bench.report import Outcome, Outcomes
from bench.tpch import inputs


def list_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.split(",")
        if not set(chosen) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return [choice for choice in choices if choice in chosen]

    return parse


def parse_options() -> argparse.Namespace:
    numbers = [str(number) for number in inputs.QUERY_NUMBERS]
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser("python -m bench.tpch", description=__doc__)
    add = parser.add_argument
    add("--scale", type=float, default=10, help="the scale factor (default: 10)")
    add("--threads", type=int, default=cores, help="for every engine (default: all cores)")
    add("--runs", type=int, default=3, help="timed runs after one warm-up (default: 3)")
    add("--engines", type=list_of(TITLES), default=list(TITLES), help="such as volley,duckdb")
    add("--queries", type=list_of(numbers), default=numbers, help="such as 1,6,18")
    add("--files", choices=inputs.FILE_KINDS, default="zstd", help="(default: zstd)")
    add("--data-dir", type=Path, default=inputs.DEFAULT_DATA_DIR, help="where the data is kept")
    add("--volley", type=Path, default=ROOT / "build" / "volley", help="the program to time")
    add("--no-scaling", action="store_true", help="skip the runs on one thread and on two")
    options = parser.parse_args()
    if min(options.scale, options.threads, options.runs) <= 0:
        parser.error("--scale, --threads and --runs must be positive")
    options.volley = options.volley.resolve()
    if "volley" in options.engines and not options.volley.is_file():
        parser.error(f"{options.volley} is not built")
    return options


def measure(volley: Path, engine: str, job: Job, expected: Answer) -> Outcome:
    try:
        measured = run_volley(volley, job) if engine == "volley" else run_peer(engine, job)
    except EngineError as error:
        return Outcome(None, str(error))
    agree = same_value if engine == "volley" else similar_value
    return Outcome(measured, find_difference(job.sql, measured.answer.rows, expected, agree))


def run_queries(options: argparse.Namespace) -> tuple[Outcomes, dict[int, Outcomes]]:
    """Returns the outcomes of all engines, and those of Volley by thread count."""
    tables = inputs.tables(options.data_dir, options.scale, options.files)
    with_scaling = "volley" in options.engines and not options.no_scaling
    outcomes: Outcomes = {}
    scaling: dict[int, Outcomes] = {1: {}, 2: {}} if with_scaling else {}
    for number in options.queries:
        name = f"Q{number}"
        job = Job(
            tables, inputs.query(options.data_dir, int(number)), options.threads, options.runs
        )
        # DuckDB goes first, for its answer. Its warm-up also fills the page cache for the others.
        reference = run_peer("duckdb", job if "duckdb" in options.engines else replace(job, runs=0))
        outcomes[name] = {
            engine: Outcome(reference)
            if engine == "duckdb"
            else measure(options.volley, engine, job, reference.answer)
            for engine in options.engines
        }
        for threads, results in scaling.items():
            outcome = outcomes[name]["volley"]
            if threads != job.threads:
                outcome = measure(
                    options.volley, "volley", replace(job, threads=threads), reference.answer
                )
            results[name] = {"volley": outcome}
        print(f"{name} done", file=sys.stderr)
    return outcomes, scaling


def volley_total_seconds(outcomes: Outcomes) -> float | None:
    """None unless Volley answered every query rightly."""
    results = [by_engine["volley"] for by_engine in outcomes.values()]
    if any(result.problem is not None for result in results):
        return None
    return sum(result.measurement.median_seconds for result in results if result.measurement)


def print_heading(options: argparse.Namespace) -> None:
    files = f"{options.files} files {inputs.FILE_KINDS[options.files]}"
    peers = [f"{TITLES[peer]} {version(peer)}" for peer in options.engines if peer != "volley"]
    print(f"## TPC-H, scale factor {options.scale:g}, {files}\n")
    print(f"Threads: {options.threads}. Timed runs: {options.runs}.", end=" ")
    print(f"Peers: {', '.join(peers) or 'none'}.")


def print_section(title: str, body: str) -> None:
    print(f"\n### {title}\n\n{body}")


def print_scaling(scaling: dict[int, Outcomes]) -> None:
    one, two = (volley_total_seconds(scaling[threads]) for threads in (1, 2))
    if one is None or two is None:
        body = report.problems(scaling[1 if one is None else 2])
    else:
        body = report.pair(("One thread", "Two threads"), one, two)
    print_section("Volley's total time by thread count (ms)", body)


def main() -> int:
    options = parse_options()
    outcomes, scaling = run_queries(options)
    print_heading(options)
    print_section("Median time (ms)", report.times(outcomes))
    print_section("Peak memory (MiB)", report.memory(outcomes))
    print_section("Answers", report.problems(outcomes))
    if "volley" not in options.engines:
        return 0
    if scaling:
        print_scaling(scaling)
    seconds = startup.median_seconds(options.volley)
    table = report.pair(("DuckDB", "Volley"), seconds["duckdb"], seconds["volley"])
    print_section("`SELECT 1` as a whole process (ms)", table)
    return int(any(volley_total_seconds(each) is None for each in [outcomes, *scaling.values()]))


if __name__ == "__main__":
    sys.exit(main())
