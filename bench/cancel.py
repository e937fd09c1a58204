"""Presses Ctrl-C in the shell at many moments of long queries, and times the next prompt."""

import argparse
import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.engines import ROOT
from bench.report import markdown_table

ROWS = (
    "(SELECT i, i * 7919023757 % 20000003 AS k, 'a longer text ' || k AS s"
    " FROM range(20000000) t(i))"
)
QUERIES = {
    "Sort": f"SELECT * FROM {ROWS} ORDER BY s OFFSET 19999999",
    "Join": f"SELECT max(a.s) FROM {ROWS} a JOIN {ROWS} b ON a.s = b.s",
    "Group": f"SELECT max(n) FROM (SELECT count(*) n FROM {ROWS} GROUP BY s)",
    "Median": f"SELECT median(k), count(DISTINCT k), mode(k % 1000) FROM {ROWS}",
    "Window": "SELECT max(m) FROM (SELECT min(s) OVER (ORDER BY k ROWS 99 PRECEDING) m"
    f" FROM {ROWS})",
    "Product": f"SELECT count(*) FROM {ROWS} a, range(1000000) b(j) WHERE (a.k + j) % 9999991 = 0",
    "Recursion": "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL FROM r) SELECT max(n) FROM r",
}
PROMPT = b"volley> "


def wait_for(terminal: int, text: bytes, seconds: float) -> bool:
    seen, deadline = b"", time.perf_counter() + seconds
    while text not in seen:
        if not select.select([terminal], [], [], max(deadline - time.perf_counter(), 0))[0]:
            return False
        seen += os.read(terminal, 1 << 16)
    return True


def stop_seconds(command: list[str], sql: str, delay_seconds: float) -> float | None:
    """None if the query ended first."""
    terminal, device = pty.openpty()
    with tempfile.TemporaryDirectory() as home:  # For the shell's history.
        shell = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=device,
            stdout=device,
            stderr=device,
            env=os.environ | {"HOME": home},
        )
        try:
            wait_for(terminal, PROMPT, 10)
            os.write(terminal, f"{sql};\n".encode())
            if wait_for(terminal, PROMPT, delay_seconds):
                return None
            start = time.perf_counter()
            os.write(terminal, b"\x03")
            wait_for(terminal, PROMPT, 60)
            return time.perf_counter() - start
        finally:
            shell.kill()
            shell.wait()
            os.close(terminal)
            os.close(device)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.cancel", description=__doc__)
    parser.add_argument("--volley", type=Path, default=ROOT / "build" / "volley")
    parser.add_argument("--memory", help="a limit, such as 500MB")
    options = parser.parse_args()
    command = [str(options.volley), *(["--memory", options.memory] if options.memory else [])]
    rows = []
    for name, sql in QUERIES.items():
        times: list[float] = []
        for step in range(10):
            seconds = stop_seconds(command, sql, 0.2 * 1.35**step)
            if seconds is None:
                break
            times.append(1000 * seconds)
        if not times:
            sys.exit(f"the query {name} failed, or ended too soon")
        rows.append([name, str(len(times)), f"{statistics.median(times):.0f}", f"{max(times):.0f}"])
    print(markdown_table(["Query", "Moments", "Median (ms)", "Longest (ms)"], rows))


if __name__ == "__main__":
    main()
