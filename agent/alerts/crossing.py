"""Whether and when a forecast crosses the limit."""

from typing import NamedTuple

import numpy as np

from ..frame import Floats, Indexes
from ..thermal.grid import AHEAD_S

# A late warning is worse than a false one, so after a loss of cooling the odds need not be even.
WARN_AT_SDS = 0.35
CLEAR_AT_SDS = 1.0
CERTAIN_AT_SDS = 1.3


class Crossing(NamedTuple):
    seconds: float | None  # None if none is foreseen
    racks: Indexes  # soonest first, then hottest
    possible: bool  # too near to call off a warning
    peak_c: float | None
    certain: bool = False  # even a cool reading of the forecast crosses


NO_CROSSING = Crossing(None, np.zeros(0, np.intp), False, None)


def _seconds_to(over_c: Floats) -> Floats:
    """[racks, grid] -> when each first rises through zero; infinity if it never does."""
    after = (over_c > 0).argmax(axis=1)
    before = np.maximum(after - 1, 0)
    rack = np.arange(len(over_c))
    low_c, high_c = over_c[rack, before], over_c[rack, after]
    part = -np.minimum(low_c, 0) / np.maximum(high_c - low_c, 1e-9)
    return np.where(high_c > 0, AHEAD_S[before] + part * (AHEAD_S[after] - AHEAD_S[before]), np.inf)


def foresee(c: Floats, high_sd_c: Floats, limit_c: Floats, cooling_lost: bool) -> Crossing:
    """`c` and the standard deviation on its warm side are [racks, grid]."""
    peak_c = float(np.fmax.reduce(c, axis=None))
    if peak_c != peak_c:
        return NO_CROSSING
    over_c = c - limit_c[:, None]
    # Doubt grows with time, and nothing is in doubt about a rack that the forecast does not warm.
    doubt_c = np.minimum(high_sd_c, 2 * np.maximum(c - c[:, :1], 0.0)) * cooling_lost
    possible = bool((over_c + CLEAR_AT_SDS * doubt_c > 0).any())
    if not possible:
        return Crossing(None, NO_CROSSING.racks, False, peak_c)
    seconds = _seconds_to(over_c + WARN_AT_SDS * doubt_c)
    order = np.lexsort((-over_c.max(axis=1), seconds))[: np.isfinite(seconds).sum()]
    certain = bool((over_c > CERTAIN_AT_SDS * doubt_c).any())
    return Crossing(float(seconds[order[0]]) if len(order) else None, order, True, peak_c, certain)
