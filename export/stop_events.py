"""Find the losses of cooling in history, and replay each to get what a stop model would have been asked."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..agent.frame import Floats, Indexes
from ..agent.learned import StopSituation
from ..agent.models.rehearsal import Rehearsal
from ..agent.models.signals import mean_of_known
from ..agent.models.stop_inputs import AHEAD_MINUTES
from ..agent.site import Site
from ..agent.thermal.constants import Constants
from .periods import Period

MAX_EVENTS = 80  # the newest; more add time and little else
LEAD_IN_S = 600.0
# The moments after a change at which forecasts are recorded.
ASKED_AT_S = (0, 15, 30, 60, 90, 120, 180, 240, 330, 450, 600, 780, 1020, 1320, 1680)
_LONGEST_S = 3600.0
_SHORTEST_S = 120.0
_RECOGNISED_WITHIN_S = 600.0
_FINEST_ROWS_S = 15.0
_LONGEST_GAP_S = 330.0


@dataclass(frozen=True)
class Event:
    """A loss of cooling that the engine recognised, and how long the cooling then stayed as it was."""

    period: Period
    rows: Indexes  # to replay, from some calm minutes before
    start: float
    end: float
    is_stop: bool  # a fan stopped; otherwise units only ceased to cool

    def replay(self, site: Site, constants: Constants, asked_at_s: Sequence[float] = ASKED_AT_S) -> list["Case"]:
        rehearsal, times = Rehearsal(site, constants), self.period.times
        due = [self.start + after_s for after_s in asked_at_s if self.start + after_s <= self.end - 60]
        cases = []
        for row in self.rows.tolist():
            if not due:
                break
            situation, _ = rehearsal.step(float(times[row]), self.period.frame(row))
            if situation and times[row] >= due[0]:
                due = [moment for moment in due if moment > times[row]]
                cases.append(Case(situation, self._truth_c(situation.now), situation.now - self.start))
        return cases

    def _truth_c(self, now: float) -> Floats:
        due = now + 60 * AHEAD_MINUTES
        return self.period.value_at(self.period.frames.inlet_c, np.where(due <= self.end, due, -1.0), _LONGEST_GAP_S).T


@dataclass(frozen=True)
class Case:
    situation: StopSituation
    truth_c: Floats  # [racks, minutes]; NaN once the event is over
    after_s: float


def find_events(site: Site, periods: Sequence[Period]) -> list[Event]:
    """In order of time. Only the stretch around each sign of trouble goes through the engine."""
    events: dict[tuple[int, float], Event] = {}
    for number, period in reversed(list(enumerate(periods))):
        for suspected_at in _suspected_at(period)[::-1].tolist():
            if len(events) < MAX_EVENTS and (event := _recognised(site, period, suspected_at)):
                events[number, event.start] = event
    return [events[key] for key in sorted(events)]


def _suspected_at(period: Period) -> Floats:
    stops = period.times[(period.switched < 0).any(axis=1)]
    minutes = np.flatnonzero(period.warming)
    warm = (period.times[0] // 60 + minutes[np.diff(minutes, prepend=-99) > 10]) * 60
    since_stop_s = warm[:, None] - stops
    return np.union1d(stops, warm[~((since_stop_s > -60) & (since_stop_s < _RECOGNISED_WITHIN_S)).any(axis=1)])


def _stretch(period: Period, around: float) -> Indexes:
    first, end = np.searchsorted(period.times, [around - LEAD_IN_S, around + _LONGEST_S])
    rows = np.arange(first, end)
    new_step = np.diff((period.times[rows] - around) // _FINEST_ROWS_S, prepend=-math.inf) > 0
    return rows[new_step | period.switched[rows].any(axis=1)]


def _changes(site: Site, period: Period, rows: Indexes) -> Iterator[tuple[int, bool, StopSituation | None]]:
    rehearsal = Rehearsal(site, Constants())
    for row in rows.tolist():
        situation, changed = rehearsal.step(float(period.times[row]), period.frame(row))
        yield row, changed, situation


def _recognised(site: Site, period: Period, suspected_at: float) -> Event | None:
    rows, times = _stretch(period, suspected_at), period.times
    by_switch = period.switched[np.searchsorted(times, suspected_at).clip(max=len(times) - 1)].any()
    steps = _changes(site, period, rows)
    for first, changed, situation in steps:
        if changed and situation and times[first] >= suspected_at - (0 if by_switch else 300):
            break
        if times[first] > suspected_at + (0 if by_switch else _RECOGNISED_WITHIN_S):
            return None
    else:
        return None
    # Units that were swapped lose nothing: that is a rotation.
    if situation.cooling.sum() >= situation.blowing_before.sum():
        return None
    last = next((row for row, changed, _ in steps if changed), rows[-1])
    if not period.switched[last].any() and last != rows[-1]:
        # A chiller's return is recognised late, so the event really ended where the room was warmest.
        warmth_c = np.nan_to_num(mean_of_known(period.frames.inlet_c[first : last + 1]))
        last = first + int(warmth_c.argmax())
    if times[last] - times[first] < _SHORTEST_S:
        return None
    is_stop = bool((situation.blowing_before & ~situation.blowing).any())
    return Event(period, rows[rows <= last], float(times[first]), float(times[last]), is_stop)
