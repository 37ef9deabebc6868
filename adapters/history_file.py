"""Read a history file: CSV with `time` and `<id>.<signal>` columns."""

import csv
import math
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

_HINT = "`rackcast-export import` turns other exports into a history file"


class HistoryFile:
    """`columns` are the names beside `time`; iterating gives (seconds since the epoch, values with NaN for blanks)."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows = self._read()
        _, header = next(self._rows, (0, [""]))
        if header[0].strip().lower() != "time":
            raise InputError(f"{path}: the first column must be `time`, with commas between columns; {_HINT}")
        self.columns = [name.strip() for name in header[1:]]

    def _read(self) -> Iterator[tuple[int, list[str]]]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file)
            try:
                yield from ((reader.line_num, row) for row in reader if any(row))
            except (UnicodeError, csv.Error) as error:
                raise InputError(f"{self.path}: not UTF-8 CSV ({error}); {_HINT}") from None

    def __iter__(self) -> Iterator[tuple[float, NDArray[np.float64]]]:
        for line, row in self._rows:
            try:
                yield datetime.fromisoformat(row[0]).timestamp(), np.array([float(c or math.nan) for c in row[1:]])
            except ValueError as error:
                raise InputError(f"{self.path}, line {line}: {error}; {_HINT}") from None
