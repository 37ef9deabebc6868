"""Keeps the answer to "what if this unit stops?" current, so that a real stop is answered at once."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .alerts.crossing import Crossing
from .beat import FORECAST_S, Beat
from .cooling.lineup import Lineup
from .frame import Flags
from .messages import IfStopped, Message
from .site import Site
from .stamper import Stamper

_RACK_FORECASTS_A_STEP = 2000  # a larger site spreads its scenarios over the minute


class IfStoppedForecasts:
    def __init__(self, site: Site, stamper: Stamper, beat: Beat) -> None:
        self.topics = [f"forecast/if-stopped/{name}" for name in (*(crac.id for crac in site.cracs), "all")]
        units = max(len(site.cracs), 1)
        self._stopped = np.vstack([np.eye(len(site.cracs), units, dtype=bool), np.ones(units, bool)])
        self._rack_ids = np.array([rack.id for rack in site.racks], object)
        self._stamper, self._beat = stamper, beat
        self._sent_at = np.full(len(self.topics), -math.inf)
        self._ready: dict[bytes, tuple[float, Crossing]] = {}

    def ready(self, now: float, lineup: Lineup) -> Crossing | None:
        made_at, crossing = self._ready.get(lineup.key, (-math.inf, None))
        return crossing if now - made_at <= 1.5 * FORECAST_S else None

    def outdate(self, silent: Flags) -> None:
        """Refresh them all, first those that suppose a silent unit has stopped."""
        self._ready.clear()
        self._sent_at = np.where((self._stopped & silent).any(axis=1), -2e12, -1e12)

    def due(self, now: float, lineup: Lineup) -> dict[int, Lineup]:
        share = math.ceil(len(self.topics) * self._beat.interval_s / (0.8 * FORECAST_S))
        oldest = np.argsort(self._sent_at, kind="stable")[: max(share, _RACK_FORECASTS_A_STEP // len(self._rack_ids))]
        due = [
            scenario for scenario in oldest.tolist() if self._beat.forecast_is_due(now, self._sent_at.item(scenario))
        ]
        return {scenario: lineup.without(self._stopped[scenario]) for scenario in due}

    def refresh(
        self, now: float, due: dict[int, Lineup], foresee: Callable[[Lineup], tuple[Crossing, tuple[str, ...]]]
    ) -> Iterator[Message]:
        valid_until = self._stamper.text(self._beat.forecast_expires(now))
        for scenario, lineup in due.items():
            crossing, basis = foresee(lineup)
            self._sent_at[scenario], self._ready[lineup.key] = now, (now, crossing)
            payload = IfStopped(
                **self._stamper.head(now),
                valid_until=valid_until,
                seconds_to_limit=None if crossing.seconds is None else round(crossing.seconds),
                racks=self._rack_ids[crossing.racks].tolist(),
                peak_c=None if crossing.peak_c is None else round(crossing.peak_c, 1),
                basis=basis,
            )
            yield Message(self.topics[scenario], payload)
