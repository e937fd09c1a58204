"""Seeded random expressions over extreme values, compared with DuckDB in type, value and error.

Each round builds on the expressions that both engines agreed on in the rounds before, so a
mismatch is reported at the operator that causes it. VOLLEY_TEST_SEEDS sets how many seeds run.
"""

import ctypes
import os
import random
import re
from dataclasses import dataclass

import duckdb
import pyarrow.parquet as pq
import pytest

from tests.sqllogic.engines import run_volley

ROW_COUNT = 70
ROUNDS = 3
EXPRESSIONS_PER_ROUND = 70


def integers(low, high):
    near = [0, 1, 2, -1, -7, 3, 100, 127, 2**31 - 1, 2**32, 2**53 + 1, -(2**63), 2**63 + 1025]
    return [str(n) for n in [low, low + 1, high - 1, high, *near] if low <= n <= high]


def decimals(precision, scale):
    whole = precision - scale
    greatest = f"{'9' * whole or 0}.{'9' * scale}"
    texts = ["0", "0.5", "-0.5", "0.25", f"0.{'0' * (scale - 1)}1", greatest, f"-{greatest}"]
    large = ["1", "2.5", "-3.5", "127.5", "2147483647.5", "92233720368547758.08"]
    return texts + [text for text in large if len(text.split(".")[0]) <= whole]


REALS = ["0", "-0.0", "1", "0.1", "2.5", "-3.5", "127.4", "16777216", "1e19", "nan", "inf", "-inf"]
INSTANTS = ["1970-01-01", "1969-12-31 23:59:59.999999", "2024-02-29 12:00:00", "2024-02-29"]
INFINITIES = ["infinity", "-infinity"]
VALUES = {
    "number": {
        **{
            name: integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
            for name, bits in [
                ("TINYINT", 8),
                ("SMALLINT", 16),
                ("INTEGER", 32),
                ("BIGINT", 64),
                ("HUGEINT", 128),
            ]
        },
        **{
            name: integers(0, 2**bits - 1)
            for name, bits in [("UTINYINT", 8), ("UINTEGER", 32), ("UBIGINT", 64)]
        },
        **{
            f"DECIMAL({precision},{scale})": decimals(precision, scale)
            for precision, scale in [(4, 1), (15, 2), (18, 18), (22, 4), (38, 2), (38, 19)]
        },
        "FLOAT": [*REALS, "3e38"],
        "DOUBLE": [*REALS, "1e308", "5e-324", "2147483647.25"],
    },
    "instant": {
        "DATE": ["1970-01-01", "1969-12-31", "2024-02-29", "9999-12-31", *INFINITIES],
        "TIMESTAMP": [*INSTANTS, "9999-12-31 23:59:59", *INFINITIES],
        "TIMESTAMP_NS": [*INSTANTS, "2024-02-29 12:00:00.000000499"],
    },
    "text": {"VARCHAR": ["", "1", "-7", "2.5", "twelve bytes", "twelve bytes!", "twelve bytez!"]},
    "boolean": {"BOOLEAN": ["true", "false"]},
}
COLUMNS = [(kind, name) for kind, types in VALUES.items() for name in types]
LITERALS = ["0", "1", "2", "(-1)", "127", "300", "3000000000", "0.5", "2.55", "(-0.055)", "1.5e0"]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.known = {kind: [] for kind in VALUES}
        for at, (kind, _) in enumerate(COLUMNS):
            self.known[kind].append(f"c{at}")

    def typed_value(self, kind, name):
        text = (
            "NULL" if self.random.random() < 0.1 else repr(self.random.choice(VALUES[kind][name]))
        )
        if name.startswith(("DECIMAL", "FLOAT", "DOUBLE")) and self.random.random() < 0.3:
            text = repr(self.random_digits(name))
        return f"CAST({text} AS {name})"

    def random_digits(self, name):
        precision, scale = map(int, re.findall(r"\d+", name) or (20, 4))
        digits = str(self.random.randrange(10 ** self.random.randint(1, precision))).zfill(
            scale + 1
        )
        return f"{self.random.choice(['', '-'])}{digits[:-scale]}.{digits[-scale:]}"

    def rows(self):
        rows = (
            f"({row}, {', '.join(self.typed_value(*column) for column in COLUMNS)})"
            for row in range(ROW_COUNT)
        )
        names = ", ".join(f"c{at}" for at in range(len(COLUMNS)))
        return f"SELECT * FROM (VALUES {', '.join(rows)}) v(id, {names})"

    def constant(self, kind):
        if kind == "number" and self.random.random() < 0.5:
            return self.random.choice(LITERALS)
        return self.typed_value(kind, self.random.choice(list(VALUES[kind])))

    def expression(self):
        """Returns the kind and the text of a new expression."""
        pick = self.random.choice
        kind = pick(["number", "number", "number", *VALUES])

        def varying(of=kind):
            return pick(self.known[of])

        def operand(of=kind):
            return self.constant(of) if self.random.random() < 0.4 else varying(of)

        a, b = self.random.sample([varying(), operand()], 2)
        x, y = self.random.sample([varying("number"), operand("number")], 2)
        p, q = varying("boolean"), operand("boolean")
        items = ", ".join(self.constant(kind) for _ in range(pick([1, 2, 3, 20])))
        target = "instant" if kind == "instant" else pick(["number", "number", "number", "boolean"])
        cast = f"{pick(['CAST', 'TRY_CAST'])}({varying()} AS {pick(list(VALUES[target]))})"
        return pick(
            [
                *[("number", f"({x} {op} {y})") for op in ["+", "-", "*", "/", "//", "%"]],
                ("number", f"({x} {pick(['&', '|', '<<', '>>'])} {y})"),
                ("number", f"({pick('-~')} {varying('number')})"),
                *[("boolean", f"({a} {pick(COMPARISONS)} {b})")] * 4,
                ("boolean", f"({varying()} {pick(['IN', 'NOT IN'])} ({items}))"),
                ("boolean", f"({varying()} BETWEEN {operand()} AND {operand()})"),
                ("boolean", f"({varying()} IS NULL)"),
                ("boolean", f"({p} {pick(['AND', 'OR'])} {q})"),
                ("boolean", f"(NOT {p})"),
                (kind, f"(CASE WHEN {p} THEN {a} WHEN {q} THEN {b} ELSE {operand()} END)"),
                (kind, f"COALESCE({a}, {b})"),
                *[(target, cast)] * 4,
            ]
        )


@dataclass
class Case:
    kind: str
    sql: str
    type_name: str
    values: dict  # By row, for the rows on which DuckDB raises no error.


def ask_duckdb(connection, kind, sql):
    try:
        type_name = connection.execute(f"DESCRIBE SELECT {sql} FROM t").fetchone()[1]
        rows = connection.execute(
            f"SELECT id::VARCHAR, TRY(coalesce(({sql})::VARCHAR, 'NULL')) FROM t"
        ).fetchall()
    except duckdb.Error:
        return None
    values = {row: canonical(text, type_name) for row, text in rows if text is not None}
    return Case(kind, sql, type_name, values) if values else None


def canonical(text, type_name):
    """The sign of a NaN means nothing, and one FLOAT can be written in several ways."""
    if text in (None, "NULL"):
        return "NULL"
    if text == "-nan":
        return "nan"
    return str(ctypes.c_float(float(text)).value) if type_name == "FLOAT" else text


def statements(case):
    rows = f"FROM t WHERE id IN ({', '.join(case.values)})"
    return [
        f"SELECT id, {case.sql}, typeof({case.sql}) {rows}",
        f"SELECT id {rows} AND {case.sql if case.kind == 'boolean' else 'false'}",
        f"SELECT {case.sql} FROM t",
    ]


def is_wider_product(case, type_name):
    """DuckDB keeps a product of short decimals at 18 digits, and may overflow."""
    return (
        case.type_name.startswith("DECIMAL(18,")
        and " * " in case.sql
        and (type_name.startswith("DECIMAL("))
    )


def find_fault(case, projected, filtered, unguarded, checks_errors):
    if error := projected.error or filtered.error:
        return error
    type_name = projected.rows[0][2]
    if type_name != case.type_name and not is_wider_product(case, type_name):
        return f"the type is {type_name}, not {case.type_name}"
    values = {row: canonical(text, type_name) for row, text, _ in projected.rows}
    for row, expected in case.values.items():
        if values.get(row) != expected:
            return f"row {row} is {values.get(row)}, not {expected}"
    passing = {row for row, text in case.values.items() if text == "true"}
    if {row for (row,) in filtered.rows} != passing:
        return "as a filter, it selects other rows"
    must_fail = len(case.values) < ROW_COUNT and type_name == case.type_name
    if checks_errors and must_fail and case.kind != "boolean" and not unguarded.error:
        return "it raises no error"
    return None


def parquet_view(connection, path):
    """Dictionary-encodes the rows. Parquet has no HUGEINT, so that column is kept as text."""
    huge = f"c{COLUMNS.index(('number', 'HUGEINT'))}"
    table = connection.sql(f"SELECT * REPLACE ({huge}::VARCHAR AS {huge}) FROM t").to_arrow_table()
    pq.write_table(table, path, row_group_size=ROW_COUNT // 3)
    names = (f"{name}::HUGEINT AS {name}" if name == huge else name for name in table.column_names)
    return f"SELECT {', '.join(names)} FROM '{path}'"


@pytest.mark.parametrize("seed", range(int(os.environ.get("VOLLEY_TEST_SEEDS", "4"))))
def test_expressions_agree_with_duckdb(seed, tmp_path):
    generator = Generator(seed)
    source = generator.rows()
    connection = duckdb.connect(config={"threads": 1})
    connection.execute(f"PRAGMA disable_optimizer; CREATE TABLE t AS {source}")
    if seed % 2:
        source = parquet_view(connection, tmp_path / "t.parquet")

    faults = []
    for round_number in range(ROUNDS):
        asked = (
            ask_duckdb(connection, *generator.expression()) for _ in range(EXPRESSIONS_PER_ROUND)
        )
        cases = [case for case in asked if case]
        assert len(cases) > EXPRESSIONS_PER_ROUND // 2
        script = [
            f"CREATE VIEW t AS {source}",
            *(sql for case in cases for sql in statements(case)),
        ]
        outcomes = run_volley(script)[1:]
        for at, case in enumerate(cases):
            projected, filtered, unguarded = outcomes[3 * at : 3 * at + 3]
            # Deeper down, simplifying may drop a part that fails.
            checks_errors = round_number == 0 and "NULL" not in case.sql
            if fault := find_fault(case, projected, filtered, unguarded, checks_errors):
                faults.append(f"{case.sql}: {fault}")
            elif projected.rows[0][2] == case.type_name:
                generator.known[case.kind].append(case.sql)
    assert not faults, "\n".join(faults)
