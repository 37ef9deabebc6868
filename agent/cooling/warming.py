"""Whether the inlets have left their recent range."""

import math
from collections import deque

import numpy as np

from ..frame import Floats
from .envelope import Envelope

_TREND_S = 120.0
_SEEN_A_CYCLE_S = 1200.0
_OUTLASTS_A_STEP_S = 480.0
_MORE_THAN_A_SETPOINT_STEP_C = 1.25


class Warming:
    def __init__(self, limit_c: Floats) -> None:
        self._limit_c = limit_c
        self._envelope = Envelope(len(limit_c))
        self._headroom_c = math.inf  # from the top of the range to the limit
        self._recent: deque[tuple[float, Floats]] = deque()
        self.excess_c = 0.0  # above the range, for the warmest quarter of the racks
        self.range_c = 0.0
        self.trend_c = 0.0  # the mean rise over the last two minutes
        self.began_at = math.nan  # when the excess began
        self.watched_s = 0.0

    def update(self, now: float, inlet_c: Floats, is_normal: bool) -> None:
        """`is_normal`: these readings may widen the range."""
        envelope = self._envelope
        if is_normal or math.isnan(envelope.began_at):
            envelope.add(now, inlet_c)
        self.watched_s = now - envelope.began_at
        excess_c = np.sort(inlet_c - envelope.high)
        known = int((excess_c == excess_c).sum())
        # At least two racks must share a rise.
        self.excess_c = float(excess_c[max(known - max(known // 4, 2), 0)]) if known else 0.0
        self._headroom_c = float(np.fmin.reduce(self._limit_c - envelope.high, initial=math.inf))
        self.range_c = float(np.sort(envelope.range)[len(inlet_c) // 2])
        if self.excess_c < 0.1 or math.isnan(self.began_at):
            self.began_at = now
        if not self._recent or now - self._recent[-1][0] >= 5:
            self._recent.append((now, inlet_c))
        while len(self._recent) > 2 and self._recent[1][0] <= now - _TREND_S:
            self._recent.popleft()
        rise_c = inlet_c - self._recent[0][1]
        self.trend_c = float(np.nansum(rise_c) / max((rise_c == rise_c).sum(), 1))

    def is_clear(self, least_c: float) -> bool:
        """The rise is more than `least_c`, and more than a cycling compressor would explain."""
        cycle_unseen = self.watched_s < _SEEN_A_CYCLE_S and self.range_c > 0.5
        needed_c = least_c + (min(2 * self.range_c, 3.0) if cycle_unseen else 0.2 * self.range_c)
        # There is no waiting for more proof than half the way to the limit.
        return self.excess_c > min(needed_c, max(self._headroom_c / 2, _MORE_THAN_A_SETPOINT_STEP_C))

    def is_sustained(self, now: float) -> bool:
        """The room is heating: too far, or for too long, for a step in the load or a setpoint."""
        creeping = now - self.began_at > _OUTLASTS_A_STEP_S and self.is_clear(0.1)
        return self.trend_c > 0.05 and (creeping or self.is_clear(2.5))
