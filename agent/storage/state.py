"""`state.db`: the engine's state, the outbox, and what the next run must know about this one."""

import sqlite3
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ...adapters.mqtt.outbox import Letter
from ..clock import Moment
from .database import Database, UnreadableError

VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (seq INTEGER PRIMARY KEY, data BLOB NOT NULL)
"""


class Part(msgspec.Struct, frozen=True):
    data: bytes
    saved: Moment


class _Posted(msgspec.Struct):
    topic: str
    payload: bytes
    written: Moment


class StateStore:
    """Every record is compressed, which also gives it a checksum."""

    def __init__(self, state_dir: Path) -> None:
        self.database = Database(state_dir / "state.db", VERSION, _SCHEMA, "FULL")
        self._held: set[int] = set()  # letters that this run knows; others wait on disk for the next

    def load(self, now: float, moment: Moment) -> tuple[dict[str, Part], list[Letter]]:
        def read(connection: sqlite3.Connection) -> tuple[dict[str, Part], list[Letter]]:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise UnreadableError("it fails SQLite's check")
            parts = {
                name: msgspec.msgpack.decode(zlib.decompress(data), type=Part)
                for name, data in connection.execute("SELECT name, CAST(data AS BLOB) FROM parts")
            }
            letters = []
            for seq, data in connection.execute("SELECT seq, CAST(data AS BLOB) FROM outbox ORDER BY seq"):
                posted = msgspec.msgpack.decode(zlib.decompress(data), type=_Posted)
                letters.append(Letter(seq, posted.topic, posted.payload, now - (moment.since(posted.written) or 0.0)))
            return parts, letters

        parts, letters = self.database.transact(read)
        self._held = {letter.seq for letter in letters}
        return parts, letters

    def save(self, parts: Mapping[str, Part], letters: Mapping[int, Letter], now: float, moment: Moment) -> None:
        """Replace these parts and make the stored outbox equal to `letters`, all or nothing."""

        def write(connection: sqlite3.Connection) -> None:
            connection.executemany(
                "INSERT INTO parts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET data = excluded.data",
                [(name, _pack(part)) for name, part in parts.items()],
            )
            connection.executemany("DELETE FROM outbox WHERE seq = ?", [(seq,) for seq in self._held - letters.keys()])
            stored = {seq for (seq,) in connection.execute("SELECT seq FROM outbox")}
            for seq in sorted(letters.keys() - stored):
                letter = letters[seq]
                posted = _Posted(letter.topic, letter.payload, moment.minus(now - letter.written_at))
                connection.execute("INSERT INTO outbox VALUES (?, ?)", (seq, _pack(posted)))

        self.database.transact(write)
        self._held = set(letters)


def _pack(record: Part | _Posted) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record), 1)
