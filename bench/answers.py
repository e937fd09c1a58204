"""Compares an answer with DuckDB's."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from bench.job import Answer, Row

# A sum of floats depends on the order in which threads add them.
FLOAT_TOLERANCE = 1e-10
# A peer may cut a decimal quotient to six places, as DataFusion does.
PEER_TOLERANCE = 1e-6


def same_value(actual: Any, expected: Any) -> bool:
    if isinstance(actual, float) and isinstance(expected, float):
        return math.isclose(actual, expected, rel_tol=FLOAT_TOLERANCE)
    if isinstance(actual, Decimal) and isinstance(expected, int):
        expected = Decimal(expected)  # Arrow has no HUGEINT, so one arrives as DECIMAL(38, 0).
    return type(actual) is type(expected) and str(actual) == str(expected)


def similar_value(actual: Any, expected: Any) -> bool:
    if isinstance(expected, float | Decimal) and isinstance(actual, int | float | Decimal):
        return math.isclose(actual, expected, rel_tol=FLOAT_TOLERANCE, abs_tol=PEER_TOLERANCE)
    return bool(actual == expected)


def sort_columns(sql: str, names: list[str]) -> list[int]:
    """The places of the output columns that the query's last clause sorts by. If it sorts by
    anything else, that is every column, so that no two rows may swap."""
    clause = re.search(r"ORDER BY([\w\s,.]+?)((LIMIT|OFFSET) \d+)?[;\s]*$", sql, re.IGNORECASE)
    keys = [key.split()[0].split(".")[-1].lower() for key in clause[1].split(",")] if clause else []
    places = {name.lower(): place for place, name in enumerate(names)}
    places |= {str(place + 1): place for place in range(len(names))}
    for column, alias in re.findall(r"(\w+)\s+(?:as\s+)?(\w+),", sql.lower()):
        if alias in places:
            places.setdefault(column, places[alias])
    is_known = set(keys) <= set(places) if clause else "ORDER BY" not in sql.upper()
    return [places[key] for key in keys] if is_known else list(range(len(names)))


def find_difference(
    sql: str, actual: list[Row], expected: Answer, agree: Callable[[Any, Any], bool]
) -> str | None:
    """Describes the first difference, if there is one. Rows that tie may come in any order."""
    if len(actual) != len(expected.rows):
        return f"{len(actual)} rows, where DuckDB has {len(expected.rows)}"
    keys = sort_columns(sql, expected.names)
    tied: dict[Row, list[Row]] = {}
    for row in expected.rows:
        tied.setdefault(tuple(row[key] for key in keys), []).append(row)
    for number, (row, wanted) in enumerate(zip(actual, expected.rows, strict=True), 1):
        unused = tied[tuple(wanted[key] for key in keys)]
        matches = (r for r in unused if len(r) == len(row) and all(map(agree, row, r)))
        if (match := next(matches, None)) is None:
            return f"row {number} is {show(row)}, where DuckDB has {show(wanted)}"
        unused.remove(match)
    return None


def show(row: Row) -> str:
    return "(" + ", ".join(map(str, row)) + ")"
