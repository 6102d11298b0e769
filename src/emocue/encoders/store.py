"""The feature store: a directory that caches the rows of clips between runs.

It holds one SQLite file, whose transactions leave every row whole or absent after a kill, a full
disk or a concurrent run.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emocue.core.errors import InputError, OutputError
from emocue.encoders.base import Row
from emocue.infra import cache

FORMAT_VERSION = 1
DATABASE_NAME = "features.sqlite"

COMMIT_INTERVAL_SECONDS = 1.0
LOCK_TIMEOUT_SECONDS = 120.0
_CREATE_TABLE = "CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, row BLOB, fault TEXT)"
_MARK_USED = "UPDATE outcomes SET rowid = (SELECT max(rowid) + 1 FROM outcomes) WHERE key = ?"
_EVICT = """
    WITH sizes AS (
        SELECT rowid AS id, sum(100 + ifnull(length(row), 0)) OVER (ORDER BY rowid DESC) AS total
        FROM outcomes
    )
    DELETE FROM outcomes WHERE rowid <= min(?, (SELECT max(id) FROM sizes WHERE total > ?))
"""


@dataclass(frozen=True, slots=True, eq=False)
class ClipOutcome:
    """The result for one clip. A clip that was encoded only in part has a row and a fault."""

    row: Row | None = None
    fault: str | None = None


class Store:
    """Outcomes by key. `put` buffers them, and commits once in `COMMIT_INTERVAL_SECONDS`."""

    def __init__(self, directory: Path, database: sqlite3.Connection) -> None:
        self._database = database
        self._pending: list[tuple[bytes, bytes | None, str | None]] = []
        self._used_keys: list[tuple[bytes]] = []
        self._commit_time = time.monotonic()
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{directory}: this feature store has format {version}, from a newer emocue; "
                f"this one reads format {FORMAT_VERSION}. Upgrade emocue, or name another store."
            )
        if not version:
            database.executescript(
                f"BEGIN IMMEDIATE; {_CREATE_TABLE}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )

    def get(self, key: bytes) -> ClipOutcome | None:
        self._used_keys.append((key,))
        query = "SELECT row, fault FROM outcomes WHERE key = ?"
        for row, fault in self._database.execute(query, (key,)).fetchall():
            return ClipOutcome(None if row is None else np.frombuffer(row, "<f4"), fault)
        return None

    def put(self, key: bytes, outcome: ClipOutcome) -> None:
        row = None if outcome.row is None else outcome.row.astype("<f4").tobytes()
        self._pending.append((key, row, outcome.fault))
        if time.monotonic() - self._commit_time > COMMIT_INTERVAL_SECONDS:
            self.commit_rows()

    def commit_rows(self) -> None:
        rows, self._pending = self._pending, []
        if rows:
            with self._database:
                self._database.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?)", rows)
        self._commit_time = time.monotonic()

    def evict_entries(self, max_bytes: int) -> None:
        """Keep about `max_bytes`, and all that this run used. Rowids give the order of use."""
        with suppress(sqlite3.OperationalError), self._database as database:  # It may be read-only.
            (last_unused,) = database.execute("SELECT max(rowid) FROM outcomes").fetchone()
            database.executemany(_MARK_USED, self._used_keys)
            database.execute(_EVICT, (last_unused, max_bytes))


@contextmanager
def open_store(directory: Path) -> Iterator[Store]:
    """Open or create the store in `directory`. Its rows are committed even if the block fails."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _build_write_error(directory, error.strerror) from error
    try:
        with closing(
            sqlite3.connect(
                directory / DATABASE_NAME, timeout=LOCK_TIMEOUT_SECONDS, isolation_level="IMMEDIATE"
            )
        ) as database:
            store = Store(directory, database)
            try:
                yield store
            finally:
                store.commit_rows()
            # Nothing is evicted from a store that the user names.
            if directory == cache.get_directory("features"):
                store.evict_entries(cache.MAX_BYTES)
    except sqlite3.OperationalError as error:
        raise _build_write_error(directory, str(error)) from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{directory / DATABASE_NAME}: it is damaged, or is not a feature store ({error}). "
            "Delete it, and the features will be extracted again."
        ) from error


def _build_write_error(directory: Path, cause: str | None) -> OutputError:
    return OutputError(
        f"{directory}: the feature store cannot be written: {cause}. Free disk space, or name "
        "another directory; the clips that it already holds are kept."
    )
