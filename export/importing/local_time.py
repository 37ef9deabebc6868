"""From a wall clock to UTC, across daylight-saving changes."""

import numpy as np
import polars as pl

from ...adapters.errors import InputError
from .stamps import NO_TIME, Seconds


def to_utc(local: Seconds, zone: str, place: str) -> Seconds:
    """`local` is one series' times in the file's order. NO_TIME marks those that the order cannot place."""
    if zone == "UTC":
        return local
    clock = pl.Series(local * 1000).cast(pl.Datetime("ms"))
    early, late = (
        clock.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        .dt.epoch("s")
        .fill_null(NO_TIME)
        .to_numpy()
        for which in ("earliest", "latest")
    )
    if (skipped := early == NO_TIME).any():
        raise InputError(
            f"{place}: {clock[int(skipped.argmax())]} never happened in {zone}, where the clocks went forward; "
            "if the logger keeps one offset all year, give it as a zone such as Etc/GMT-1, which is UTC+1"
        )
    utc = early.copy()
    forward = 1 if 2 * (np.diff(local) < 0).sum() <= (np.diff(local) != 0).sum() else -1
    doubled = np.flatnonzero(early != late)
    for day in np.unique(local[doubled] // 86400):
        rows = doubled[local[doubled] // 86400 == day][::forward]
        steps = np.diff(local[rows])
        # The hour is in the file twice, in a block, with the clock going back once between the two.
        (turns,) = np.nonzero(steps <= 0 if len(rows) == 2 else steps < 0)
        if len(turns) == 1 and np.ptp(rows) == len(rows) - 1:
            utc[rows[turns[0] + 1 :]] = late[rows[turns[0] + 1 :]]
        else:
            utc[rows] = NO_TIME
    return utc
