"""An SQLite file that may be full, read-only or corrupt."""

import contextlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

Result = TypeVar("Result")

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: a table is missing
FAILURES = (sqlite3.Error, OSError)


class UnreadableError(sqlite3.DatabaseError):
    """SQLite can open the file, but its contents are damaged or in another format."""


class Database:
    """Opened on first use, and again after every failure. Any thread may use it, one at a time."""

    def __init__(self, path: Path, version: int, schema: str, synchronous: Literal["FULL", "NORMAL"]) -> None:
        self.path = path
        self._version = version
        self._schema = schema
        self._synchronous = synchronous
        self._aside = path.with_name(path.name + ".bad")
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def transact(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """Do `work` in one transaction. A corrupt file is set aside, and the work is done in a new one."""
        with self._lock:
            try:
                return self._attempt(work)
            except sqlite3.Error as error:
                if not _is_corruption(error):
                    raise
            for suffix in ("-shm", "-wal", ""):
                Path(f"{self._aside}{suffix}").unlink(missing_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    Path(f"{self.path}{suffix}").rename(f"{self._aside}{suffix}")
            return self._attempt(work)

    def reader(self) -> sqlite3.Connection:
        """A connection for another program, which never repairs or replaces the file."""
        if not self.path.exists():
            raise sqlite3.OperationalError("there is no such file; the daemon makes it in its first minute")
        connection = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None)
        if self._format(connection) == 0:
            raise UnreadableError("the file is empty")
        return connection

    def set_aside(self) -> str | None:
        """The problem to report for as long as a damaged file lies beside this one."""
        if os.path.exists(self._aside):  # noqa: PTH110, as Path.exists raises on a folder that cannot be read
            return f"{self.path.name} was unreadable and is set aside; remove {self._aside} to clear this"
        return None

    def close(self) -> None:
        with self._lock:
            self._close()

    def _attempt(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            with self._connection or self._open() as connection:
                connection.execute("BEGIN IMMEDIATE")
                return work(connection)
        except (zlib.error, msgspec.MsgspecError) as error:
            self._close()
            raise UnreadableError(str(error)) from None
        except FAILURES:
            self._close()
            raise

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        if os.geteuid() == 0:  # a file made by `sudo rackcast history` must stay writable for the service
            folder = self.path.parent.stat()
            with contextlib.suppress(OSError):
                os.chown(self.path, folder.st_uid, folder.st_gid)
        if self._format(connection) == 0:
            connection.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; "
                f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
            )
        connection.executescript(
            f"PRAGMA synchronous = {self._synchronous}; PRAGMA cache_size = -256; "
            "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152"
        )
        return connection

    def _format(self, connection: sqlite3.Connection) -> int:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found not in (0, self._version):
            raise UnreadableError(f"it is in format {found}, and this release reads format {self._version}")
        return found

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _is_corruption(error: sqlite3.Error) -> bool:
    return isinstance(error, UnreadableError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT
