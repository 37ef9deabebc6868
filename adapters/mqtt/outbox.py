"""Events and alerts that the broker has not acknowledged."""

from collections.abc import Iterable

import msgspec

MAX_LETTERS = 10_000
MAX_BYTES = 8 << 20
MAX_AGE_S = 7 * 86400


class Letter(msgspec.Struct, frozen=True, gc=False):
    seq: int
    topic: str  # below the site's prefix
    payload: bytes
    written_at: float  # steady seconds


class Outbox:
    """Letters by `seq`, oldest first. Past a limit the oldest go, and `overflowed` holds until it has emptied."""

    def __init__(self, letters: Iterable[Letter] = ()) -> None:
        self.letters = {letter.seq: letter for letter in letters}
        self.overflowed = False
        self._bytes = sum(len(letter.payload) for letter in self.letters.values())

    def add(self, letter: Letter) -> None:
        self.letters[letter.seq] = letter
        self._bytes += len(letter.payload)
        self.trim(letter.written_at)

    def remove(self, seq: int) -> None:
        if letter := self.letters.pop(seq, None):
            self._bytes -= len(letter.payload)
            self.overflowed &= bool(self.letters)

    def trim(self, now: float) -> None:
        while oldest := next(iter(self.letters.values()), None):
            if len(self.letters) <= MAX_LETTERS and self._bytes <= MAX_BYTES and now - oldest.written_at <= MAX_AGE_S:
                break
            self.remove(oldest.seq)
            self.overflowed = True
