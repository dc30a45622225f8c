"""An append-only, hash-chained record in SQLite."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_atomically
from sim2real_ros.files.times import Moment, utc_now, written
from sim2real_ros.release.records import Body

B = TypeVar("B", bound=Body)
FORMAT = 1
_GENESIS = "0" * 64
_TIMEOUT = 30.0
_TABLES = (
    """CREATE TABLE entries (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
       subject TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)""",
    "CREATE INDEX by_subject ON entries (kind, subject, number)",
    "CREATE TRIGGER no_update BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'append only'); END",
    "CREATE TRIGGER no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'append only'); END",
    f"PRAGMA user_version = {FORMAT}",
)


class Entry(NamedTuple):
    number: int
    time: str
    kind: str
    # What it is about: a bundle's hash, a robot's name or a rollout's id.
    subject: str
    text: str
    hash: str


def _chained(before: str, row: tuple[object, ...]) -> str:
    return hashlib.sha256(json.dumps([before, *row], default=repr).encode()).hexdigest()


class Ledger:
    def __init__(self, path: Path, create: bool = True, clock: Callable[[], Moment] = utc_now) -> None:
        self.path, self._clock = path, clock
        self._anchor = path.with_name(f"{path.name}.head")
        if not create and not path.is_file():
            raise InputError(f"{path} does not exist. Give the path of a ledger.")
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=_TIMEOUT, isolation_level=None)
            # With the rollback journal the one file is always whole, so it can be copied or read-only.
            self._database.execute("PRAGMA synchronous = EXTRA")
            if create and not self._version():
                with self._writing():
                    for statement in () if self._version() else _TABLES:
                        self._database.execute(statement)
            if self._version() != FORMAT:
                raise InputError(f"{path} is not a ledger of format {FORMAT}. Give one, or upgrade.")

    def _version(self) -> int:
        return int(self._database.execute("PRAGMA user_version").fetchone()[0])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise InputError(f"The ledger {self.path} cannot be used: {error}. Check its disk.") from error

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def _select(self, where: str, *values: object) -> list[Entry]:
        with self._guarded():
            return [Entry(*row) for row in self._database.execute(f"SELECT * FROM entries {where}", values)]

    def head(self) -> Entry | None:
        return next(iter(self._select("ORDER BY number DESC LIMIT 1")), None)

    def append(self, subject: str, body: Body) -> Entry:
        """It is on the disk when this returns."""
        kind, text = body.KIND, json.dumps(msgspec.to_builtins(body), allow_nan=False)
        with self._guarded(), self._writing():
            # An append must not cover up a cut, so the anchor's number is never used again.
            last, (anchored, _) = self.head(), self._anchored()
            row = (max(last.number if last else 0, anchored) + 1, written(self._clock()), kind, subject, text)
            entry = Entry(*row, _chained(last.hash if last else _GENESIS, row))
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", entry)
        write_atomically(self._anchor, f"{entry.number} {entry.hash}\n")
        return entry

    def _decoded(self, kind: type[B], where: str, *values: object) -> list[tuple[Entry, B]]:
        entries = self._select(f"WHERE kind = ? {where}", kind.KIND, *values)
        with self._guarded():
            return [(each, msgspec.json.decode(each.text, type=kind)) for each in entries]

    def entries(self, kind: type[B], subject: str | None = None, last: int = 0) -> list[tuple[Entry, B]]:
        """Of one subject, or of all, or the `last` so many of all."""
        if last:
            return self._decoded(kind, "ORDER BY number DESC LIMIT ?", last)[::-1]
        if subject is None:
            return self._decoded(kind, "ORDER BY number")
        return self._decoded(kind, "AND subject = ? ORDER BY number", subject)

    def latest(self, kind: type[B], subject: str, until: str = "9") -> tuple[Entry, B] | None:
        where = "AND subject = ? AND time <= ? ORDER BY number DESC LIMIT 1"
        return next(iter(self._decoded(kind, where, subject, until)), None)

    def _anchored(self) -> tuple[int, str]:
        """A chain that was cut short is still a chain, so its end is noted in a second file."""
        text = read_text(self._anchor, 2**20) if self._anchor.exists() else ""
        number, _, digest = text.partition(" ")
        return int(number) if number.isascii() and number.isdigit() else 0, digest.strip()

    def fault(self, known_hash: str | None = None) -> str | None:
        """How it was edited, if it was. `known_hash` is a head that was noted down elsewhere."""
        (anchored, anchor), before, count = self._anchored(), _GENESIS, 0
        # In pages, so that writers get their turn.
        while page := self._select("WHERE number > ? ORDER BY number LIMIT 1000", count or -(2**63)):
            for entry in page:
                count += 1
                if entry.number != count:
                    return f"entry {count} was removed"
                if entry.hash != _chained(before, entry[:5]) or (count == anchored and entry.hash != anchor):
                    return f"entry {count} was changed"
                before, known_hash = entry.hash, None if known_hash == entry.hash else known_hash
        if count < anchored:
            return f"the entries after {count} were removed"
        return f"no entry has the hash {known_hash}" if known_hash else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def ledger_beside(trust: Path) -> Path:
    return trust.with_name("ledger.db")
