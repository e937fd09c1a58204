"""Generated SQL of any size, with answers that are worked out here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 100
KEYS = range(ROWS)


@dataclass(frozen=True)
class Case:
    sql: str
    rows: Sequence[Sequence[int | str]]  # In order.


@dataclass(frozen=True)
class Shape:
    title: str
    unit: str
    size: int  # What generated SQL is expected to reach.
    make: Callable[[int], Case]
    output_format: str = "csv"


def write_table(folder: Path) -> str:
    """Returns the statement that names the table `t`, which every shape may read."""
    path = folder / "t.parquet"
    columns = {
        "k": list(KEYS),
        "next": [(k + 1) % ROWS for k in KEYS],
        "s": [f"s{k}" for k in KEYS],
    }
    pq.write_table(pa.table(columns), path)
    return f"CREATE VIEW t AS FROM '{path}';\n"


def repeat(separator: str, template: str, numbers: Iterable[int]) -> str:
    return separator.join(template.format(i=i, before=i - 1, key=i % ROWS) for i in numbers)


def one_row(sql: str, *cells: int | str) -> Case:
    return Case(sql, [cells])


def joins(template: str) -> Callable[[int], Case]:
    """Each join follows `next` once."""

    def make(n: int) -> Case:
        tables = repeat(" ", template, range(1, n + 1))
        return one_row(f"SELECT count(*), max(t{n}.k) FROM t t0 {tables} WHERE t0.k = 7", 1, end(n))

    return make


def end(steps: int) -> int:
    return (7 + steps) % ROWS


def comma_joins(n: int) -> Case:
    tables = repeat(", ", "t t{i}", range(n + 1))
    links = repeat(" AND ", "t{i}.k = t{before}.next", range(1, n + 1))
    return one_row(
        f"SELECT count(*), max(t{n}.k) FROM {tables} WHERE t0.k = 7 AND {links}", 1, end(n)
    )


def star_joins(n: int) -> Case:
    keys = repeat(", ", "(k + {i}) % 100 AS f{i}", range(n))
    tables = repeat(" ", "JOIN t d{i} ON d{i}.k = f{i}", range(n))
    sql = f"SELECT count(*), min(d0.s), max(d{n - 1}.next) FROM (SELECT {keys} FROM t) {tables}"
    return one_row(sql, ROWS, "s0", ROWS - 1)


def using_joins(n: int) -> Case:
    tables = repeat(" ", "JOIN t t{i} USING (k)", range(1, n + 1))
    return one_row(f"SELECT count(*), sum(t{n}.next) FROM t t0 {tables}", ROWS, sum(KEYS))


def lookup_joins(n: int) -> Case:
    names = repeat(", ", "t{i}.s AS s{i}", range(n))
    tables = repeat(" ", "LEFT JOIN t t{i} ON t{i}.k = f.k + {key}", range(n))
    sql = f"SELECT {names} FROM t f {tables} WHERE f.k = 0"
    return one_row(sql, *(f"s{i % ROWS}" for i in range(n)))


def exists_filters(n: int) -> Case:
    tests = repeat(" AND ", "EXISTS (FROM t WHERE t.next = f.k AND t.k <> -{i} - 1)", range(n))
    return one_row(f"SELECT count(*) FROM t f WHERE {tests}", ROWS)


def scalar_subqueries(n: int) -> Case:
    items = repeat(", ", "(SELECT max(k) + {i} FROM t WHERE k <= {key}) AS c{i}", range(n))
    return one_row(f"SELECT {items}", *(i % ROWS + i for i in range(n)))


def constant_union(n: int) -> Case:
    branches = repeat(" UNION ALL ", "SELECT {i} AS x, 's{i}' AS s", range(n))
    return one_row(f"SELECT count(s), sum(x) FROM ({branches})", n, sum(range(n)))


def scans(n: int) -> str:
    return (
        "(" + repeat(" UNION ALL ", "SELECT k, {i} AS x FROM t WHERE k = {key}", range(n)) + ") u"
    )


def scan_union(n: int) -> Case:
    return Case(f"FROM {scans(n)}", [(i % ROWS, i) for i in range(n)])


def filtered_union(n: int) -> Case:
    sql = f"SELECT sum(x) FROM {scans(n)} WHERE k < 50 AND x % 2 = 0"
    return one_row(sql, sum(i for i in range(0, n, 2) if i % ROWS < 50))


def joined_union(n: int) -> Case:
    sql = f"SELECT sum(t.next) FROM {scans(n)} JOIN t USING (k) WHERE t.s <> 's1'"
    return one_row(sql, sum((i + 1) % ROWS for i in range(n) if i % ROWS != 1))


def grouped_union(n: int) -> Case:
    sql = f"SELECT k, sum(x) FROM {scans(n)} GROUP BY k ORDER BY k"
    return Case(sql, [(k, sum(range(k, n, ROWS))) for k in KEYS[:n]])


def columns(n: int) -> str:
    return repeat(", ", "k + {i} AS c{i}", range(n))


def wide_rows(n: int, keys: Iterable[int]) -> list[range]:
    return [range(k, k + n) for k in keys]


def projection(n: int) -> Case:
    return Case(f"SELECT {columns(n)} FROM t WHERE k < 3", wide_rows(n, range(3)))


def aggregates(n: int) -> Case:
    sums = repeat(", ", "sum(k + {i}) AS c{i}", range(n))
    return one_row(f"SELECT {sums} FROM t", *(sum(KEYS) + ROWS * i for i in range(n)))


def grouped_aggregates(n: int) -> Case:
    calls = repeat(", ", "max(CASE WHEN k = {key} THEN {i} ELSE 0 END) AS c{i}", range(n))
    rows = [[i if i % 2 == odd else 0 for i in range(n)] for odd in (0, 1)]
    return Case(f"SELECT {calls} FROM t GROUP BY k % 2 ORDER BY k % 2", rows)


def subqueries(n: int) -> Case:
    renamed = repeat(", ", "c{i} + 1 AS d{i}", range(n))
    inner = f"FROM (SELECT {columns(n)} FROM t) WHERE c0 < 3"
    sql = f"FROM (SELECT {renamed} FROM ({inner})) WHERE d0 > 1"
    return Case(sql, wide_rows(n, [2, 3]))


def wide_sort(n: int) -> Case:
    sql = f"SELECT {columns(n)} FROM t WHERE k < 3 ORDER BY {repeat(', ', 'c{i} DESC', range(n))}"
    return Case(sql, wide_rows(n, [2, 1, 0]))


def wide_distinct(n: int) -> Case:
    sql = f"SELECT DISTINCT {columns(n)} FROM (SELECT k % 3 AS k FROM t) ORDER BY c0"
    return Case(sql, wide_rows(n, range(3)))


def wide_join(n: int) -> Case:
    sql = f"SELECT w.* FROM (SELECT {columns(n)} FROM t) w JOIN t ON c0 = next WHERE s = 's6'"
    return Case(sql, wide_rows(n, [7]))


def number_list(n: int) -> Case:
    sql = f"SELECT count(*) FROM t WHERE k IN ({', '.join(map(str, range(0, 3 * n, 3)))})"
    return one_row(sql, len(KEYS[: 3 * n : 3]))


def string_list(n: int) -> Case:
    items = repeat(", ", "'s{i}'", range(0, 3 * n, 3))
    return one_row(f"SELECT count(*) FROM t WHERE s IN ({items})", len(KEYS[: 3 * n : 3]))


def values(n: int) -> Case:
    rows = repeat(", ", "({i}, 's{i}')", range(n))
    sql = f"SELECT sum(x), count(k) FROM (VALUES {rows}) v(x, s) LEFT JOIN t USING (s)"
    return one_row(sql, sum(range(n)), min(n, ROWS))


def wide_case(nodes: int) -> Case:
    n = nodes // 4
    arms = " ".join(f"WHEN k = {i} THEN {2 * i}" for i in reversed(range(n)))
    return one_row(f"SELECT sum(CASE {arms} END) FROM t", 2 * sum(KEYS[:n]))


def long_or(nodes: int) -> Case:
    n = nodes // 7
    terms = " OR ".join(f"(k = {i} AND next = {i + i % 2})" for i in range(n))
    return one_row(f"SELECT count(*) FROM t WHERE {terms}", len(range(1, min(n, ROWS - 1), 2)))


def long_and(nodes: int) -> Case:
    n = nodes // 3
    terms = repeat(" AND ", "k <> {i}", range(0, 2 * n, 2))
    return one_row(f"SELECT count(*) FROM t WHERE {terms}", ROWS - len(KEYS[: 2 * n : 2]))


def balanced_sum(nodes: int) -> Case:
    n = nodes // 4
    terms = [f"k * {i}" for i in range(n)]
    while len(terms) > 1:
        terms = [f"({' + '.join(terms[i : i + 2])})" for i in range(0, len(terms), 2)]
    return one_row(f"SELECT max({terms[0]}) FROM t", (ROWS - 1) * sum(range(n)))


def long_sum(n: int) -> Case:
    sql = f"SELECT sum({repeat(' + ', 'k * {i}', range(n))}) FROM t"
    return one_row(sql, sum(KEYS) * sum(range(n)))


def parenthesized_sum(n: int) -> Case:
    sql = f"SELECT sum({'(' * n}k{repeat('', ' + {i})', range(n))}) FROM t"
    return one_row(sql, sum(KEYS) + ROWS * sum(range(n)))


def nested_case(n: int) -> Case:
    arms = repeat(" ", "CASE WHEN k = {i} THEN next ELSE", reversed(range(n)))
    return one_row(f"SELECT sum({arms} next{' END' * n}) FROM t", sum(KEYS))


def concatenation(n: int) -> Case:
    terms = " || ".join(f"'{i}'" if i % 2 else "s" for i in range(n))
    text = "".join(f"{i}" if i % 2 else "s99" for i in range(n))
    return one_row(f"SELECT right(max({terms}), 20) FROM t", text[-20:])


def cte_chain(link: str) -> Callable[[int], Case]:
    """Each link follows `next` once, from one row."""

    def make(n: int) -> Case:
        links = repeat(", ", "c{i} AS (" + link + ")", range(1, n + 1))
        return one_row(f"WITH c0 AS (SELECT k FROM t WHERE k = 7), {links} FROM c{n}", end(n))

    return make


NEXT = "SELECT (k + 1) % 100 AS k FROM c{before} WHERE k >= 0"
NEXT_BY_JOIN = "SELECT next AS k FROM c{before} JOIN t USING (k)"
NEXT_FROM_TWO = "SELECT (max(a.k) + 1) % 100 AS k FROM c{before} a JOIN c{before} b USING (k)"

SHAPES = [
    Shape("Chain of joins", "joins", 1_000, joins("JOIN t t{i} ON t{i}.k = t{before}.next")),
    Shape(
        "Chain of left joins", "joins", 1_000, joins("LEFT JOIN t t{i} ON t{i}.k = t{before}.next")
    ),
    Shape("Joins by commas and WHERE", "joins", 1_000, comma_joins),
    Shape("Star of joins", "joins", 1_000, star_joins),
    Shape("Joins with USING", "joins", 1_000, using_joins),
    Shape("Left joins that each add a column", "joins", 1_000, lookup_joins),
    Shape("EXISTS filters", "joins", 1_000, exists_filters),
    Shape("Scalar subqueries", "joins", 1_000, scalar_subqueries),
    Shape("UNION ALL of constants", "branches", 10_000, constant_union),
    Shape("UNION ALL of scans", "branches", 10_000, scan_union),
    Shape("UNION ALL under a filter", "branches", 10_000, filtered_union),
    Shape("UNION ALL under a join", "branches", 10_000, joined_union),
    Shape("UNION ALL under GROUP BY", "branches", 10_000, grouped_union),
    Shape("Projection as CSV", "columns", 100_000, projection),
    Shape("Projection as JSON", "columns", 100_000, projection, "jsonl"),
    Shape("Projection as Arrow", "columns", 100_000, projection, "arrow"),
    Shape("Projection as a table", "columns", 100_000, projection, "table"),
    Shape("Aggregates", "columns", 100_000, aggregates),
    Shape("Aggregates with GROUP BY", "columns", 100_000, grouped_aggregates),
    Shape("Columns through subqueries", "columns", 100_000, subqueries),
    Shape("Columns through a join", "columns", 100_000, wide_join),
    Shape("ORDER BY every column", "columns", 100_000, wide_sort),
    Shape("DISTINCT", "columns", 100_000, wide_distinct),
    Shape("IN with numbers", "items", 1_000_000, number_list),
    Shape("IN with strings", "items", 1_000_000, string_list),
    Shape("VALUES", "rows", 1_000_000, values),
    Shape("Wide CASE", "nodes", 10_000_000, wide_case),
    Shape("OR of ANDs", "nodes", 10_000_000, long_or),
    Shape("Long AND", "nodes", 10_000_000, long_and),
    Shape("Balanced arithmetic", "nodes", 10_000_000, balanced_sum),
    Shape("Long sum", "terms", 10_000, long_sum),
    Shape("Sum in nested parentheses", "terms", 10_000, parenthesized_sum),
    Shape("Nested CASE", "terms", 10_000, nested_case),
    Shape("Long concatenation", "terms", 10_000, concatenation),
    Shape("Chain of CTEs", "CTEs", 1_000, cte_chain(NEXT)),
    Shape("Chain of CTEs with joins", "CTEs", 1_000, cte_chain(NEXT_BY_JOIN)),
    Shape("Chain of CTEs, each read twice", "CTEs", 1_000, cte_chain(NEXT_FROM_TWO)),
]
