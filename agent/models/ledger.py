"""What is remembered of each bundle across restarts: its scores, and whether the daemon died inside it."""

import faulthandler
import functools
import logging
import re
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec

from ...adapters.atomic_file import replacing
from .scoring import Record

_RECORDS_KEPT = 100
_log = logging.getLogger(__name__)


class Book(msgspec.Struct):
    version: Literal[1] = 1
    records: dict[str, Record] = {}  # by the bundle's digest
    loaded: list[str] = []  # the digests that the daemon last loaded


def book_path(state_dir: Path) -> Path:
    return state_dir / "models" / "scores.json"


def read_book(state_dir: Path) -> Book:
    """Scores are not worth a failed start, so a file that cannot be read is an empty one."""
    try:
        return msgspec.json.decode(book_path(state_dir).read_bytes(), type=Book)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return Book()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def blamed_on(digest: str) -> Callable[..., Any]:
    """A caller that bears the bundle's digest as its name, and so puts it in the trace of a fatal signal.

    Unlike a marker on disk, this writes nothing until the process dies, and blames no bundle for a power cut.
    """
    return types.FunctionType(_call.__code__.replace(co_name=f"bundle_{digest}"), {})


class Ledger:
    """With no `state_dir`, it remembers nothing."""

    def __init__(self, state_dir: Path | None) -> None:
        self._state_dir = state_dir
        self.book = read_book(state_dir) if state_dir else Book()
        self._writing = threading.Lock()
        if state_dir:
            try:
                self._watch_for_crashes(book_path(state_dir).with_name("crash.txt"))
            except OSError as error:
                _log.warning("crashes inside models cannot be recorded: %s", error)

    def _watch_for_crashes(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if trace := path.read_text(errors="replace") if path.exists() else "":
            _log.error("the last run died:\n%s", trace)
            for digest in re.findall(r" in bundle_([0-9a-f]{64})$", trace, re.MULTILINE):
                self.record(digest).died = True
            self._write()
        faulthandler.enable(path.open("w"), all_threads=False)

    def record(self, digest: str) -> Record:
        records = self.book.records
        records[digest] = records.pop(digest, None) or Record()
        while len(records) > _RECORDS_KEPT:
            del records[next(iter(records))]
        return records[digest]

    def save(self) -> None:
        """A slow card must not delay a warning, so a thread does the writing."""
        if self._state_dir:
            threading.Thread(target=self._write, name="model scores").start()

    def _write(self) -> None:
        assert self._state_dir
        try:
            with self._writing, replacing(book_path(self._state_dir)) as file:
                file.write(msgspec.json.encode(self.book))
        except OSError as error:
            _log.warning("model scores cannot be stored: %s", error)


@functools.cache
def ledger_in(state_dir: Path) -> Ledger:
    """One for the life of the process, so that a reload loses no score."""
    return Ledger(state_dir)
