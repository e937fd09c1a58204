"""DuckDB's answers to queries on the tables of a seed."""

import hashlib
import json
import threading
from collections.abc import Sequence
from pathlib import Path

import duckdb

from tests.random_queries.tables import Tables
from tests.sqllogic.engines import Outcome, connect_duckdb

# DuckDB is first asked without its optimizer, which is quicker on small tables. These are its other
# ways to run a query, by the statements that switch to them and back.
OTHER_WAYS = {
    "with its optimizer": ("PRAGMA enable_optimizer", "PRAGMA disable_optimizer"),
    "with plain window frames": ("SET debug_window_mode = 'separate'", "RESET debug_window_mode"),
    "with ASOF as a plain join": ("SET debug_asof_iejoin = true", "RESET debug_asof_iejoin"),
}
# Only a rare query comes near this, such as a quadratic window over a large join.
PATIENCE_SECONDS = 20


def as_text(sql: str) -> str:
    return f"SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({sql})"


class Oracle:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.open()

    def open(self) -> None:
        self.connection = connect_duckdb()
        self.connection.execute("PRAGMA disable_optimizer")
        self.tables.load(self.connection)

    def run(self, sql: str, before: str = "", after: str = "") -> Outcome:
        watchdog = threading.Timer(PATIENCE_SECONDS, self.connection.interrupt)
        watchdog.start()
        try:
            outcome = Outcome(rows=self.connection.execute(f"{before};{as_text(sql)}").fetchall())
        except (duckdb.InternalException, duckdb.FatalException) as error:
            # These leave the database unusable.
            self.connection.close()
            self.open()
            return Outcome(error=str(error))
        except duckdb.Error as error:
            outcome = Outcome(error=str(error))
        finally:
            watchdog.cancel()
        if after:
            self.connection.execute(after)
        return outcome

    def other_answers(self, sql: str) -> dict[str, Outcome]:
        return {way: self.run(sql, *switch) for way, switch in OTHER_WAYS.items()}

    def answers(self, queries: Sequence[str], folder: Path | None) -> list[Outcome]:
        """Answers that are kept in `folder` serve for the same DuckDB, tables and query text."""
        if folder is None:
            return [self.run(sql) for sql in queries]
        identity = json.dumps([duckdb.__version__, self.tables.queries])
        path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"
        kept = json.loads(path.read_text()) if path.exists() else {}
        if missing := [sql for sql in queries if sql not in kept]:
            kept |= {sql: vars(self.run(sql)) for sql in missing}
            folder.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".new").write_text(json.dumps(kept))
            path.with_suffix(".new").replace(path)
        return [Outcome(**kept[sql]) for sql in queries]
