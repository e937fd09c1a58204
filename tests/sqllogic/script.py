"""Reads a sqllogictest file into records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SEPARATOR = "----"
HEADER = re.compile(
    r"statement ok|statement error (?P<error>.+)|query (?P<types>[IRT]+)(?P<rowsort> rowsort)?"
)


@dataclass(frozen=True)
class Record:
    line_number: int
    sql: str
    volley_only: bool
    error_pattern: str | None
    column_types: str | None  # None for a statement.
    rowsort: bool
    expected: list[str]
    result_lines: slice  # Where the separator and the rows are, among the file's lines.


@dataclass(frozen=True)
class Script:
    path: Path
    lines: list[str]
    records: list[Record]


class ScriptError(Exception):
    """The file is not in the format."""


def _paragraphs(lines: list[str]) -> Iterator[tuple[int, int]]:
    start = 0
    for end, line in enumerate([*lines, ""]):
        if not line:
            if start < end:
                yield start, end
            start = end + 1


def _record(path: Path, lines: list[str], start: int, end: int) -> Record | None:
    volley_only = False
    while start < end and (lines[start].startswith("#") or lines[start] == "onlyif volley"):
        volley_only |= lines[start] == "onlyif volley"
        start += 1
    if start == end and not volley_only:
        return None
    header = HEADER.fullmatch(lines[start].rstrip()) if start < end else None
    if not header:
        raise ScriptError(
            f"{path}:{start + 1}: expected 'statement ok', 'statement error REGEX' "
            "or 'query TYPES [rowsort]'"
        )
    separator = next((at for at in range(start, end) if lines[at] == SEPARATOR), end)
    if separator == start + 1:
        raise ScriptError(f"{path}:{start + 1}: the record has no SQL")
    if separator < end and not header["types"]:
        raise ScriptError(f"{path}:{separator + 1}: only a query has results")
    return Record(
        line_number=start + 1,
        sql="\n".join(lines[start + 1 : separator]),
        volley_only=volley_only,
        error_pattern=header["error"],
        column_types=header["types"],
        rowsort=bool(header["rowsort"]),
        expected=lines[separator + 1 : end],
        result_lines=slice(separator, end),
    )


def read_script(path: Path) -> Script:
    lines = path.read_text(encoding="utf-8").split("\n")
    records = [_record(path, lines, start, end) for start, end in _paragraphs(lines)]
    if not any(records):
        raise ScriptError(f"{path}: the file has no records")
    return Script(path, lines, [record for record in records if record])
