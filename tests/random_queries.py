"""Seeded random queries whose results SQL fixes: every LIMIT follows a total order, and nothing
overflows. They lean on what the optimizer rewrites: joins, correlation and DISTINCT."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# Rows per table. Column `id` is unique and never NULL; the others are small and often NULL.
TABLES = {"t0": 0, "t1": 1, "t2": 6, "t3": 9, "t4": 14, "t5": 25}
COLUMNS = ["id", "a", "b", "c"]
JOINS = ["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
COMPARISONS = ["=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"]
SET_OPERATIONS = ["UNION", "UNION ALL", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT"]


def write_tables(folder: Path, seed: int) -> list[str]:
    """Returns the statements that define a view for each table."""
    rng = random.Random(seed)
    for name, rows in TABLES.items():
        columns = {"id": pa.array(rng.sample(range(rows), rows), pa.int64())}
        for column, kind in zip("abc", [pa.int64(), pa.int64(), pa.int32()], strict=True):
            values = [rng.randrange(5) if rng.random() < 0.8 else None for _ in range(rows)]
            columns[column] = pa.array(values, kind)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=10)
    return [f"CREATE VIEW {name} AS FROM '{folder}/{name}.parquet'" for name in TABLES]


class Generator:
    """Below, `local` lists the columns of a query's own tables and `outer` those of the queries
    around it, and `depth` is how much deeper subqueries may nest."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.alias_count = 0
        self.tables = list(TABLES)[:2] + list(TABLES)[2:] * 4

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def column(self, local: list[str], outer: list[str]) -> str:
        return self.rng.choice(outer if outer and self.chance(0.2) else local)

    def value(self, local: list[str], outer: list[str], depth: int) -> str:
        if depth > 0 and self.chance(0.15):
            return self.scalar_subquery(local + outer, depth - 1)
        first, second = self.column(local, outer), self.column(local, outer)
        computed = [
            f"({first} + {second})",
            f"coalesce({first}, {second})",
            f"coalesce({first}, 2)",
            f"CASE WHEN {first} IS NULL THEN 1 ELSE {second} END",
            str(self.rng.randrange(4)),
        ]
        return self.rng.choice(computed) if self.chance(0.25) else first

    def comparison(self, left: list[str], right: list[str]) -> str:
        operator = self.rng.choice(COMPARISONS)
        return f"({self.value(left, [], 0)} {operator} {self.value(right, [], 0)})"

    def predicate(self, local: list[str], outer: list[str], depth: int) -> str:
        if depth > 0 and self.chance(0.45):
            return self.subquery_predicate(local, outer, depth - 1)
        if self.chance(0.25):
            first, second, third = (self.predicate(local, outer, depth - 1) for _ in range(3))
            return self.rng.choice([
                f"({first} OR {second})",
                f"({first} AND {second})",
                f"(NOT {first})",
                f"(({first} AND {second}) OR ({third} AND {first}))",
            ])  # fmt: skip
        column, number = self.column(local, outer), self.rng.randrange(4)
        return self.rng.choice([
            self.comparison(local, local + outer),
            f"({column} {self.rng.choice(['=', '<=', '>', '<>'])} {number})",
            f"({column} >= {number})",
            f"({column} IS {self.rng.choice(['', 'NOT ', 'NOT '])}NULL)",
            f"({column} IN (0, {number}, 4))",
        ])  # fmt: skip

    def subquery_predicate(self, local: list[str], outer: list[str], depth: int) -> str:
        value, visible = self.value(local, outer, 0), local + outer
        if self.chance(0.3):
            operator = self.rng.choice(COMPARISONS)
            return f"({value} {operator} {self.scalar_subquery(visible, depth)})"
        tests = ["EXISTS", "NOT EXISTS", f"{value} IN", f"{value} NOT IN"] * 2
        test = self.rng.choice([*tests, f"{value} < ANY", f"{value} >= ALL"])
        return f"({test} ({self.query(visible, depth, 1)}))"

    def aggregate(self, local: list[str], outer: list[str]) -> str:
        function = self.rng.choice(["count", "count", "sum", "min", "max"])
        argument = self.rng.choice(local)
        if outer and self.chance(0.1):
            argument += f" + {self.rng.choice(outer)}"
        call = f"{function}({'DISTINCT ' if self.chance(0.25) else ''}{argument})"
        if self.chance(0.2):
            return "count(*)"
        if self.chance(0.15):
            call += f" FILTER (WHERE {self.comparison(local, local)})"
        return f"CAST({call} AS BIGINT)" if function == "sum" else call

    def scalar_subquery(self, outer: list[str], depth: int) -> str:
        if self.chance(0.2):
            alias = self.alias()
            source = f"{self.rng.choice(list(TABLES))} {alias}"
            return f"(SELECT {alias}.a FROM {source} WHERE {alias}.id = {self.rng.choice(outer)})"
        source, local = self.source(outer, depth)
        if self.chance(0.3):
            return f"(SELECT {self.value(local, outer, 0)} {source} {self.order(1)} LIMIT 1)"
        return f"(SELECT {self.aggregate(local, outer)} {source})"

    def alias(self) -> str:
        self.alias_count += 1
        return f"r{self.alias_count}"

    def relation(self, outer: list[str], depth: int) -> tuple[str, list[str]]:
        alias = self.alias()
        columns = [f"{alias}.{column}" for column in COLUMNS]
        if depth > 0 and self.chance(0.25):
            body = self.query(outer, depth - 1, len(COLUMNS))
            return f"({body}) {alias}({', '.join(COLUMNS)})", columns
        return f"{self.rng.choice(self.tables)} {alias}", columns

    def source(self, outer: list[str], depth: int) -> tuple[str, list[str]]:
        """Returns FROM and WHERE clauses, and the columns that they offer."""
        text, local = self.relation(outer, depth)
        conditions = []
        for _ in range(self.rng.choice([0, 0, 1] if outer else [0, 1, 1, 2, 3])):
            if depth > 0 and self.chance(0.12):
                alias, body = self.alias(), self.query(local + outer, depth - 1, 2)
                text += (
                    f" {self.rng.choice(['', 'LEFT'])} JOIN LATERAL ({body}) {alias}(a, b) ON true"
                )
                local = [*local, f"{alias}.a", f"{alias}.b"]
                continue
            other, columns = self.relation(outer, depth)
            condition = self.comparison(local, columns)
            if self.chance(0.3):
                condition += f" AND {self.predicate(local + columns, outer, 0)}"
            kind = self.rng.choice([*JOINS, "CROSS JOIN", "SEMI JOIN", "ANTI JOIN"])
            if kind == "CROSS JOIN":
                conditions.append(condition)
            text += f" {kind} {other}" + ("" if kind == "CROSS JOIN" else f" ON {condition}")
            if kind not in ("SEMI JOIN", "ANTI JOIN"):
                local = local + columns
        if outer:
            conditions += [
                self.comparison(local, outer) for _ in range(self.rng.choice([0, 1, 1, 1, 2]))
            ]
        conditions += [
            self.predicate(local, outer, depth) for _ in range(self.rng.choice([0, 1, 1, 2]))
        ]
        self.rng.shuffle(conditions)
        return f"FROM {text}" + (f" WHERE {' AND '.join(conditions)}" if conditions else ""), local

    def order(self, width: int) -> str:
        directions = ["", "DESC", "NULLS FIRST"]
        return "ORDER BY " + ", ".join(
            f"{i + 1} {self.rng.choice(directions)}" for i in range(width)
        )

    def select(self, outer: list[str], depth: int, width: int) -> str:
        source, local = self.source(outer, depth)
        if self.chance(0.3):
            keys = self.rng.sample(local, self.rng.randrange(3))
            items = [*keys, *(self.aggregate(local, outer) for _ in range(width))][:width]
            source += f" GROUP BY {', '.join(keys)}" if keys else ""
            if self.chance(0.3):
                source += f" HAVING {self.rng.choice([*keys, self.aggregate(local, [])])} < 3"
        else:
            items = [self.value(local, outer, depth) for _ in range(width)]
            if depth > 0 and self.chance(0.1):
                items[0] = f"CAST({self.subquery_predicate(local, outer, depth - 1)} AS INTEGER)"
        return f"SELECT {'DISTINCT ' if self.chance(0.1) else ''}{', '.join(items)} {source}"

    def query(self, outer: list[str], depth: int, width: int) -> str:
        text = self.select(outer, depth, width)
        if self.chance(0.12):
            text += f" {self.rng.choice(SET_OPERATIONS)} {self.select(outer, depth - 1, width)}"
        if self.chance(0.15):
            text += (
                f" {self.order(width)} LIMIT {self.rng.randrange(5)} OFFSET {self.rng.randrange(2)}"
            )
        return text

    def many_joins(self) -> str:
        """Often more tables than the optimizer searches in full. Keys keep the result small."""
        aliases = [self.alias() for _ in range(self.rng.randrange(4, 16))]
        source, local, conditions = f"t5 {aliases[0]}", [f"{aliases[0]}.id"], []
        for alias in aliases[1:]:
            table = self.rng.choice(["t3", "t4", "t5"])
            source += f" JOIN {table} {alias} ON {alias}.id = {self.rng.choice(local)}"
            local += [f"{alias}.{column}" for column in ("id", "id", self.rng.choice(COLUMNS))]
        for _ in range(self.rng.randrange(6)):
            alias, test = self.alias(), self.rng.choice(["EXISTS (FROM t5", "NOT EXISTS (FROM t1"])
            conditions.append(f"{test} {alias} WHERE {self.comparison(local, [f'{alias}.id'])})")
        conditions += [self.predicate(local, [], 0) for _ in range(self.rng.randrange(3))]
        self.rng.shuffle(conditions)
        items = ", ".join(self.rng.sample(local, 3))
        return f"SELECT {items} FROM {source} WHERE {' AND '.join(conditions) or 'true'}"

    def statement(self) -> str:
        if self.chance(0.06):
            return self.many_joins()
        prefix = ""
        if self.chance(0.2):
            prefix = f"WITH w({', '.join(COLUMNS)}) AS ({self.query([], 1, len(COLUMNS))}) "
            self.tables += ["w"] * 12
        return prefix + self.query([], self.rng.choice([1, 1, 2, 2, 3]), 3)
