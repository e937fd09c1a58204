"""The command line of the sqllogictest runner."""

import argparse
import sys
from pathlib import Path

from tests.sqllogic.engines import ENGINES
from tests.sqllogic.runner import check_file, fill_file
from tests.sqllogic.script import ScriptError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.sqllogic")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--engine", choices=ENGINES, default="volley")
    mode.add_argument("--fill", action="store_true", help="write DuckDB's results into the files")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    options = parser.parse_args()

    fault_count = 0
    for path in options.files:
        try:
            faults = (
                fill_file(path) if options.fill else check_file(path, options.engine, options.set)
            )
        except ScriptError as error:
            faults = [str(error)]
        fault_count += len(faults)
        for fault in faults:
            print(fault)
    print(f"{len(options.files)} files, {fault_count} failing records")
    return 1 if fault_count else 0


if __name__ == "__main__":
    sys.exit(main())
