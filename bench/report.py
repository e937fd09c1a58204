"""Markdown tables of measurements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.engines import TITLES, Measurement


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement | None  # None if the engine failed.
    problem: str | None = None  # Why it failed, or how its answer differs.


# By query, then by engine.
Outcomes = dict[str, dict[str, Outcome]]


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def line(cells: list[str]) -> str:
        rest = map(str.rjust, cells[1:], widths[1:])
        return "| " + " | ".join([cells[0].ljust(widths[0]), *rest]) + " |"

    return "\n".join(map(line, [header, rule, *rows]))


def ratio(numerator: float | None, denominator: float | None) -> str:
    return f"{numerator / denominator:.2f}x" if numerator and denominator else "-"


def comparison(
    outcomes: Outcomes,
    figure: Callable[[Measurement], float],
    summary_title: str,
    summarize: Callable[[Iterable[float]], float],
) -> str:
    """An engine that failed a query has no summary. A wrong answer is marked with a star."""
    engines = list(next(iter(outcomes.values())))
    peers = [engine for engine in engines if engine != "volley" and "volley" in engines]

    def row(title: str, queries: list[str]) -> list[str]:
        cells, figures = [title], {}
        for engine in engines:
            results = [outcomes[query][engine] for query in queries]
            measured = [result.measurement for result in results if result.measurement]
            if len(measured) < len(results):
                cells.append("failed")
                continue
            figures[engine] = summarize(map(figure, measured))
            star = "\\*" if any(result.problem for result in results) else ""
            cells.append(f"{figures[engine]:,.0f}{star}")
        return cells + [ratio(figures.get(peer), figures.get("volley")) for peer in peers]

    header = ["Query", *(TITLES[e] for e in engines), *(f"{TITLES[p]} / Volley" for p in peers)]
    rows = [row(query, [query]) for query in outcomes]
    return markdown_table(header, [*rows, row(summary_title, list(outcomes))])


def times(outcomes: Outcomes) -> str:
    return comparison(outcomes, lambda measured: 1000 * measured.median_seconds, "Total", sum)


def memory(outcomes: Outcomes) -> str:
    return comparison(outcomes, lambda measured: measured.peak_bytes / 2**20, "Highest", max)


def problems(outcomes: Outcomes) -> str:
    lines = [
        f"- {TITLES[engine]} {'answers' if outcome.measurement else 'fails'} {query}"
        f"{' differently (starred)' if outcome.measurement else ''}: {outcome.problem}"
        for query, by_engine in outcomes.items()
        for engine, outcome in by_engine.items()
        if outcome.problem is not None
    ]
    return "\n".join(lines) or "Every answer agrees with DuckDB's."


def pair(titles: tuple[str, str], slower_seconds: float, faster_seconds: float) -> str:
    cells = [f"{1000 * seconds:,.1f}" for seconds in (slower_seconds, faster_seconds)]
    return markdown_table([*titles, "Ratio"], [[*cells, ratio(slower_seconds, faster_seconds)]])
