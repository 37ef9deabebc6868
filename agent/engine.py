"""Takes timed readings and returns messages. It has no I/O and no clock."""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from ..adapters.poll import Poll
from . import saved_state
from .alerts.board import ALERTS
from .alerts.judge import Judge
from .beat import Beat
from .cooling.events import Events
from .foresight import Foresight
from .frame import Frame
from .learned import Learned
from .messages import Message, Telemetry
from .site import Site
from .stamper import Stamper
from .thermal.constants import TYPICAL, Constants
from .tracker import Tracker


class Engine:
    """`now` is always in steady seconds, which never step; `stamper` turns them into wall time."""

    def __init__(
        self,
        site: Site,
        learned: Learned | None = None,
        seq: Iterator[int] | None = None,
        constants: Constants | None = None,
    ) -> None:
        self.site, self._given_constants = site, constants
        self.stamper = stamper = Stamper(seq or itertools.count(1))
        self._beat = beat = Beat(site.poll.analog_s)
        limit_c = np.array([site.limit_c(rack) for rack in site.racks])
        self._tracker = tracker = Tracker(site, limit_c, self._constants(learned))
        self._events = Events(site, stamper, beat)
        self._judge = Judge(site, tracker, stamper, beat)
        self._foresight = Foresight(site, tracker, stamper, beat, learned)
        self._reports: dict[str, str] = {}
        self.senses, self.units, self.duty, self.room = tracker.senses, tracker.units, tracker.duty, tracker.room
        self.windows, self.sla, self.board = tracker.windows, self._judge.sla, self._judge.board

    @property
    def learned(self) -> Learned | None:
        return self._foresight.learned

    @learned.setter
    def learned(self, learned: Learned | None) -> None:
        self._foresight.learned = learned
        self._foresight.outdate()

    @property
    def frame(self) -> Frame:
        return self.senses.frame

    @property
    def in_incident(self) -> bool:
        """The room is losing cooling, or is or may be too hot."""
        return any(map(self.board.is_active, ("sla", "cooling"))) or self._tracker.cooling_lost

    def topics(self) -> list[str]:
        """Every retained topic that it publishes."""
        return self._events.topics + [f"alert/{alert}" for alert in ALERTS] + self._foresight.topics()

    def take(self, poll: Poll) -> bool:
        """Store a poll. True if it calls for a step at once."""
        return self.senses.readings.take(poll)

    def telemetry(self, now: float, poll: Poll) -> Message:
        return Message(f"telemetry/{poll.device}", Telemetry(**self.stamper.head(now), values=poll.values))

    def report(self, source: str, problem: str | None) -> None:
        """Put a problem of the agent's own on `alert/agent`, or with None take it off."""
        if problem is None:
            self._reports.pop(source, None)
        else:
            self._reports[source] = problem

    def dump(self, part: str, now: float) -> bytes:
        return saved_state.dump(self, part, now)

    def load(self, parts: Mapping[str, bytes], now: float, age_s: float | None) -> None:
        saved_state.load(self, parts, now, age_s)

    def step(self, now: float) -> Iterator[Message]:
        """Yields events, then alerts, then forecasts, each as soon as it is known. Always exhaust it."""
        tracker, judge, foresight, learned = self._tracker, self._judge, self._foresight, self.learned
        was = self.units.lineup
        changed = tracker.read(now)
        lineup_changed = self.units.lineup != was
        yield from self._events.messages(now, self.units, changed)

        if tracker.new_inlets:
            self._beat.note_readings(now)
            judge.count_time_over(now)
        ready = foresight.if_stopped.ready(now, self.units.lineup) if lineup_changed else None
        if ready and ready.seconds is not None:
            yield from judge.warn(now, ready)

        if (constants := self._constants(learned)) is not self.room.constants and not self.in_incident:
            self.room.use(constants)
            foresight.outdate()
        tracker.follow_heat(now)
        if lineup_changed or changed.any():
            foresight.outdate()
        foresight.update(now, self.in_incident, self.sla.predicted)
        if (self.senses.inlet_seen_at > -math.inf).any() or not tracker.starting:
            own_problems = self._reports | (learned.problems() if learned else {})
            yield from judge.alerts(now, foresight.crossing, own_problems, foresight.unpublished is not None)

        yield from foresight.forecasts(now)
        if learned:
            learned.observe(now, self.frame, lineup_changed, self.in_incident)
            yield from foresight.estimates(now, self.in_incident)

    def _constants(self, learned: Learned | None) -> Constants:
        return self._given_constants or (learned.constants() if learned else None) or TYPICAL
