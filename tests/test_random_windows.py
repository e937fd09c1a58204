"""Seeded random window calls give DuckDB's values. To try more of them, set RANDOM_WINDOW_SEEDS to
a range of seeds, such as 100:200."""

import math
import os
import random
import re
from pathlib import Path

import pytest

from tests.sqllogic.engines import run_duckdb, run_volley

SEEDS = range(*map(int, os.environ.get("RANDOM_WINDOW_SEEDS", "0:4").split(":")))
STATEMENTS_PER_SEED = 25
CALLS_PER_STATEMENT = 6

# Doubles are sums of few powers of two, so that their sums do not depend on the order.
COLUMNS = {
    "p": ("INTEGER", [0, 0, 0, 0, 0, 1, 2]),
    "q": ("VARCHAR", ["''", "'a partition with a long name'"]),
    "n": ("INTEGER", range(-10, 25)),
    "big": ("BIGINT", [-(2**63), 2**63 - 1, -1, 0, 1, 2**40]),
    "huge": ("HUGEINT", [-(2**100), 2**100, 3, 4, 5, 6, 7, 8, 9]),
    "money": ("DECIMAL(9, 2)", [-1.5, 0, 0.25, 1, 1.75, 2.5, 99.99]),
    "f": ("DOUBLE", [-8, -0.5, 0, 0.25, 1, 1.5, 2, 3, 1024]),
    "odd": ("DOUBLE", ["'nan'", "'inf'", "'-inf'", *range(-3, 12)]),
    "s": ("VARCHAR", ["''", "'a'", "'é'", "'a long string, number 1'", "'a long string, too'"]),
    "day": ("DATE", [f"'2024-{month}-{day}'" for month in (1, 2, 3) for day in (1, 2, 28, 29)]),
    "moment": (
        "TIMESTAMP",
        [f"'2024-01-{day} {hour}:00:00'" for day in (1, 2, 4) for hour in (0, 1, 13)],
    ),
}
RANGE_OFFSETS = {
    "n": ["0", "1", "4", "100", "1.5", "id % 7"],
    "money": ["0", "0.75", "2", "id % 3"],
    "f": ["0", "0.5", "2", "id % 3"],
    "odd": ["0", "1", "2.5"],
    "huge": ["1", "id % 3"],
    "day": ["1", "30", "INTERVAL 36 HOUR", "INTERVAL 1 MONTH", "INTERVAL (id % 4) DAY"],
    "moment": ["INTERVAL 1 HOUR", "INTERVAL 1 DAY", "INTERVAL (id % 30) HOUR"],
}
COUNT_OFFSETS = ["0", "1", "2", "5", "17", "1000", "id % 5", "id * 37 % 61"]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
# The order among peers does not change these.
AGGREGATES = [
    "count(*)",
    "count({distinct}s)",
    "count({distinct}odd)",
    "sum({distinct}n)",
    "sum({distinct}big)",
    "sum(huge)",
    "sum({distinct}money)",
    "sum({distinct}f)",
    "sum(odd)",
    "avg({distinct}n)",
    "avg(f)",
    "min(s)",
    "max({distinct}s)",
    "min(odd)",
    "max(big)",
    "max(huge)",
    "min(day)",
    "bool_and(n > 0)",
    "var_samp({distinct}f)",
    "stddev_pop({distinct}n)",
    "median({distinct}n)",
    "median(s)",
    "quantile_cont(money, 0.25)",
    "quantile_disc({distinct}huge, 0.75)",
    "mad(f)",
    "mad(money)",
    "entropy(n)",
    "bit_xor({distinct}n)",
    "arg_max(s, id)",
    "min(n, 3)",
    "covar_pop(f, n)",
    "string_agg(s, '|' ORDER BY id DESC)",
]
NUMBER = re.compile(r"-?\d+\.\d+(e.*)?|.*\de-\d+")
NANS = ("nan", "-nan")  # The sign depends on the order of a sum.
ORDERED_AGGREGATES = ["any_value(s)", "any_value(n)", "list(n)", "string_agg(s)"]


def table(rng):
    def cell(values):
        return "NULL" if rng.random() < 0.15 else str(rng.choice(values))

    rows = [
        f"({number}, {', '.join(f'({cell(values)})::{kind}' for kind, values in COLUMNS.values())})"
        for number in range(rng.choice([40, 150]))
    ]
    return f"FROM (VALUES {', '.join(rows)}) v(id, {', '.join(COLUMNS)})"


def sort_key(rng, column):
    return column + rng.choice(["", " DESC"]) + rng.choice(["", " NULLS FIRST"])


def frame(rng, unit, offsets):
    edges = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING"]
    edges.append("UNBOUNDED FOLLOWING")
    start = rng.randrange(4)
    ends = (edges[at].format(rng.choice(offsets)) for at in (start, rng.randint(max(start, 1), 4)))
    exclusion = rng.choice(["NO OTHERS"] * 3 + ["CURRENT ROW", "GROUP", "TIES"])
    return f"{unit} BETWEEN {' AND '.join(ends)} EXCLUDE {exclusion}"


def function_of_rows(rng):
    """A function that tells peers apart."""
    value, nulls = rng.choice(list(COLUMNS)), rng.choice(["", " IGNORE NULLS"])
    count = rng.choice(["1", "2", "3", "20", "id % 4", "n"])
    return rng.choice(
        [
            "row_number()",
            f"ntile({rng.choice(['1', '3', '7', '500', 'abs(n) + 1'])})",
            f"{rng.choice(['lag', 'lead'])}({value}{nulls})",
            f"{rng.choice(['lag', 'lead'])}({value}, {count}, {value}{nulls})",
            f"first_value({value}{nulls})",
            f"last_value({value}{nulls})",
            f"nth_value({value}, {count}{nulls})",
            rng.choice(ORDERED_AGGREGATES),
        ]
    )


def call(rng):
    unit = rng.choice(["ROWS", "RANGE", "GROUPS"])
    key = rng.choice(list(RANGE_OFFSETS if unit == "RANGE" else COLUMNS))
    order = [sort_key(rng, key)]
    function = rng.choice(AGGREGATES).format(distinct=rng.choice(["", "DISTINCT "]))
    function += rng.choice(["", "", " FILTER (WHERE n % 3 > 0)"])
    if rng.random() < 0.1:
        function = rng.choice(RANKS)
    if unit == "ROWS":
        order.append("id")
        if rng.random() < 0.6:
            function = function_of_rows(rng)
    partition = rng.choice(["", "", "PARTITION BY p", "PARTITION BY q, p", "PARTITION BY odd"])
    offsets = RANGE_OFFSETS[key] if unit == "RANGE" else COUNT_OFFSETS
    has_frame = not function.startswith(("lag", "lead", "ntile", "row_number", *RANKS))
    bounds = frame(rng, unit, offsets) if has_frame and rng.random() < 0.9 else ""
    if unit != "ROWS" and rng.random() < 0.15:
        return f"{function} OVER ({partition})"
    return f"{function} OVER ({partition} ORDER BY {', '.join(order)} {bounds})"


def is_same(ours, theirs):
    if theirs in NANS:
        return ours in NANS
    if ours == theirs or None in (ours, theirs) or not NUMBER.fullmatch(theirs):
        return ours == theirs
    return math.isclose(float(ours), float(theirs), rel_tol=1e-11, abs_tol=1e-9)


def select(calls):
    return f"SELECT {', '.join(calls)} FROM t ORDER BY id"


def check(rows, calls):
    # One at a time, since DuckDB's value for a RANGE frame can change with the calls beside it.
    expected = run_duckdb([f"CREATE TABLE t AS {rows}", *(select([text]) for text in calls)])[1:]
    statements = [
        select(calls[first : first + CALLS_PER_STATEMENT])
        for first in range(0, len(calls), CALLS_PER_STATEMENT)
    ]
    faults = []
    for settings in (["optimizer=false"], ["batch_rows=3", "threads=3", "force_spill=true"]):
        actual = run_volley([f"CREATE VIEW t AS {rows}", *statements], settings)[1:]
        assert [outcome.error for outcome in expected + actual if outcome.error] == []
        columns = [column for outcome in actual for column in zip(*outcome.rows, strict=True)]
        for text, column, theirs in zip(calls, columns, expected, strict=True):
            faults += [
                f"{settings} {text}: row {number} is {mine}, not {other}"
                for number, (mine, (other,)) in enumerate(zip(column, theirs.rows, strict=True))
                if not is_same(mine, other)
            ][:1]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("seed", SEEDS)
def test_values_equal_duckdbs(seed):
    rng = random.Random(seed)
    check(table(rng), [call(rng) for _ in range(STATEMENTS_PER_SEED * CALLS_PER_STATEMENT)])


def test_every_aggregate_of_the_reference():
    """Windows merge states in ways that grouping does not. Left out are the estimates, which are
    not DuckDB's, and the calls that it refuses."""
    reference = (Path(__file__).parents[1] / "docs/functions.md").read_text()
    section = reference.split("## Aggregates")[1].split("\n## ")[0]
    calls = []
    for name, parameters in re.findall(r"^\| `(\w+)`.*?\| \((.*?)\)", section, re.MULTILINE):
        first = "x > 9" if parameters == "BOOLEAN" else "x // 30" if name == "mode" else "x"
        second = "0.25" if "quantile" in name else "y"
        arguments = f"{first}, {second}" if "," in parameters else first
        calls += [
            f"{name}({arguments}) FILTER (id <> 9) OVER (ORDER BY id ROWS BETWEEN {edges})"
            for edges in ["3 PRECEDING AND 2 FOLLOWING", "id % 3 + 25 PRECEDING AND 7 FOLLOWING"]
            if not name.startswith("approx") and name not in ("first", "last", "weighted_avg")
        ]
    assert len(calls) > 90
    check("SELECT id, id * id % 37 x, id * 7 % 61 + 1 y FROM range(60) v(id)", calls)
