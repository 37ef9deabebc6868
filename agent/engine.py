"""Takes timed readings and returns messages. It has no I/O and no clock."""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from ..adapters.poll import Poll
from . import saved_state
from .alerts.board import ALERTS, Board
from .alerts.crossing import NO_CROSSING, Crossing, foresee
from .alerts.equipment import Equipment, finding_of
from .alerts.finding import Finding
from .alerts.sla_watch import Circumstances, SlaWatch
from .beat import Beat
from .cooling.delivery import START_UP_S
from .cooling.duty import Duty
from .cooling.lineup import Lineup
from .cooling.units import STATES, UNKNOWN, Units
from .forecast_messages import ForecastMessages
from .forecaster import Forecaster, RackForecasts
from .frame import Flags, Frame
from .if_stopped import Answer, IfStoppedForecasts
from .learned import Learned, Moment
from .messages import CracEvent, Message, Problem, Telemetry
from .readings import MISSED_POLLS
from .senses import Senses
from .site import Site
from .stamper import Stamper
from .thermal.constants import TYPICAL, Constants
from .thermal.room import Room
from .windows import Windows

UNSEEN_RACK_FORECAST_S = 600.0  # how long a rack's forecast goes on without its probe


class Engine:
    """`now` is always in steady seconds, which never step; `stamper` turns them into wall time."""

    def __init__(
        self,
        site: Site,
        learned: Learned | None = None,
        seq: Iterator[int] | None = None,
        constants: Constants | None = None,
    ) -> None:
        units = max(len(site.cracs), 1)
        self.site, self._learned, self._given_constants = site, learned, constants
        self.stamper = Stamper(seq or itertools.count(1))
        self.senses = Senses(site)
        self.windows = Windows(len(site.racks), units)
        self.sla = SlaWatch(site)
        self.units = Units(units, self.sla.clock.limit_c)
        self.duty = Duty(units)
        self.room = Room(site, self._constants())
        self._beat = Beat(site.poll.analog_s)
        self.board = Board(self.stamper, self._beat)
        self._equipment = Equipment(site)
        self._forecaster = Forecaster(self.room)
        self._forecast_messages = ForecastMessages(site, self.stamper, self._beat)
        self._if_stopped = IfStoppedForecasts(site, self.stamper, self._beat)
        self._reports: dict[str, str] = {}
        self._event_sent_at = np.full(len(site.cracs), -math.inf)
        self._forecasts_sent_at = -math.inf
        self._estimates_sent = (-math.inf, False)  # when, and whether in an incident
        self._began_at = math.inf
        self._crossing = NO_CROSSING

    @property
    def learned(self) -> Learned | None:
        return self._learned

    @learned.setter
    def learned(self, learned: Learned | None) -> None:
        self._learned = learned
        self._outdate_forecasts()

    def _constants(self) -> Constants:
        return self._given_constants or (self._learned.constants() if self._learned else None) or TYPICAL

    def _outdate_forecasts(self) -> None:
        self._if_stopped.outdate(self.units.state == UNKNOWN)
        self._forecasts_sent_at = -math.inf
        self._estimates_sent = (-math.inf, False)

    @property
    def frame(self) -> Frame:
        return self.senses.frame

    @property
    def in_incident(self) -> bool:
        """The room is losing cooling, or is or may be too hot."""
        return any(map(self.board.is_active, ("sla", "cooling"))) or self._cooling_lost

    @property
    def _cooling_lost(self) -> bool:
        return not self.units.lineup.whole or (self.duty.is_short and not self._is_settled)

    @property
    def _is_settled(self) -> bool:
        return self.room.settled and self.room.lineup == self.units.lineup

    def topics(self) -> list[str]:
        """Every retained topic that it publishes."""
        events = [f"event/crac/{crac.id}" for crac in self.site.cracs]
        forecasts = self._forecast_messages.rack_topics + self._forecast_messages.aisle_topics
        estimates = self.learned.topics() if self.learned else []
        return events + [f"alert/{alert}" for alert in ALERTS] + forecasts + self._if_stopped.topics + estimates

    def take(self, now: float, poll: Poll) -> bool:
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
        senses, units, room = self.senses, self.units, self.room
        senses.settle(now, self._cooling_lost)
        frame, new_inlets = senses.frame, bool(senses.new_inlets.any())
        self._began_at = min(self._began_at, now)
        patience_s = (MISSED_POLLS + 1) * max(self.site.poll.analog_s, self.site.poll.status_s)
        starting = senses.readings.is_polled and now - self._began_at < patience_s
        was = units.lineup
        changed = units.update(now, frame, room.plant, new_inlets, starting)
        self.duty.update(now, units, senses.has_standby_code)
        yield from self._events(now, changed)

        lineup_changed = units.lineup != was
        if new_inlets:
            self._beat.note_readings(now)
            self._count_time_over(now)
        if lineup_changed and (ready := self._if_stopped.ready(now, units.lineup)) and ready.seconds is not None:
            yield from self.board.post(now, {"sla": self._judge_sla(now, ready, fresh=False)})

        self.windows.add(now, frame)
        room.update(now, frame, senses.fresh, units.lineup, units.delivery.swing_c, self.windows)
        self._forecaster.follow(now, frame, units.lineup)
        if lineup_changed or changed.any():
            self._outdate_forecasts()
        forecasts = self._foresee(now, new_inlets)
        if senses.inlet_seen_at.max() > -math.inf or not starting:
            refresh = "sla" if forecasts and self.board.is_active("sla") else None
            yield from self.board.post(now, self._findings(now, new_inlets), refresh)

        if room.lineup is not None:
            yield from self._forecasts(now, forecasts)
        if self.learned is not None:
            self.learned.observe(now, frame, lineup_changed, self.in_incident)
            yield from self._estimates(now, self.learned)
        if (constants := self._constants()) is not room.constants and not self.in_incident:
            room.use(constants)
            self._outdate_forecasts()

    def _estimates(self, now: float, learned: Learned) -> Iterator[Message]:
        sent_at, was_in_incident = self._estimates_sent
        if self.room.lineup and (self._beat.forecast_is_due(now, sent_at) or was_in_incident != self.in_incident):
            self._estimates_sent = (now, self.in_incident)
            moment = Moment(
                now=now,
                frame=self.frame,
                windows=self.windows,
                cooling=self.units.lineup.cooling,
                steady=self._is_settled and not (self.units.heard & (self.units.state == UNKNOWN)).any(),
                in_incident=self.in_incident,
                limit_c=self.sla.clock.limit_c,
                stamper=self.stamper,
                expires=self._beat.forecast_expires(now),
            )
            yield from learned.estimates(moment)

    def _events(self, now: float, changed: Flags) -> Iterator[Message]:
        for unit, crac in enumerate(self.site.cracs):
            since = float(self.units.since[unit])
            if changed[unit] or (since == since and self._beat.repeat_is_due(now, self._event_sent_at[unit])):
                self._event_sent_at[unit] = now
                payload = CracEvent(
                    **self.stamper.head(now),
                    valid_until=self.stamper.text(self._beat.state_expires(now)),
                    state=STATES[self.units.state[unit]],
                    since=self.stamper.text(since),
                )
                yield Message(f"event/crac/{crac.id}", payload, bool(changed[unit]))

    def _count_time_over(self, now: float) -> None:
        senses, clock = self.senses, self.sla.clock
        fresh = senses.new_inlets & senses.believable(clock.limit_c)
        wall_s = None if self.stamper.uncertain else now + self.stamper.wall_offset_s
        clock.update(now, wall_s, senses.frame.inlet_c, fresh, senses.screen.jumped_at)
        clock.update_rise(senses.frame.inlet_c, fresh, self.windows)

    def _foresee(self, now: float, new_inlets: bool) -> RackForecasts | None:
        """Bring the foreseen crossing up to date. Returns the forecasts if they are due to be published."""
        room, lineup = self.room, self.units.lineup
        if room.lineup is None or not self._forecastable(now).any():
            self._crossing = NO_CROSSING
            return None
        # Without a known loss of cooling, only a rise that is plain in the readings may lead to a warning.
        # A unit that has just taken over blows warm at first, which says nothing of where the room is going.
        suspect = self._cooling_lost or (self.units.warming.is_sustained and now - lineup.onset > START_UP_S)
        due = self._beat.forecast_is_due(now, self._forecasts_sent_at) or (new_inlets and self.in_incident)
        if not suspect:
            self._crossing = NO_CROSSING
        if not (due or (suspect and new_inlets)):
            return None
        room.prepare([lineup])
        forecasts = self._forecaster.racks(now, self.frame, lineup, self.learned)
        if suspect:
            self._crossing = self._crossing_of(now, forecasts, self._cooling_lost)
        return forecasts if due or self._crossing.seconds is not None else None

    def _crossing_of(self, now: float, forecasts: RackForecasts, cooling_lost: bool) -> Crossing:
        return foresee(forecasts.fine, self._forecastable(now), self.sla.clock.limit_c, cooling_lost)

    def _forecastable(self, now: float) -> Flags:
        return now - self.senses.inlet_seen_at <= max(UNSEEN_RACK_FORECAST_S, 3 * self._beat.interval_s)

    def _judge_sla(self, now: float, crossing: Crossing, fresh: bool) -> Finding:
        circumstances = Circumstances(
            inlet_c=self.frame.inlet_c,
            seen=self.senses.believable(self.sla.clock.limit_c),
            has_probe=self.senses.has_probe(),
            fresh=fresh,
            interval_s=self._beat.interval_s,
            trend_c=self.units.warming.trend_c,
            cooling_lost=self._cooling_lost,
            changed_s=now - self.units.lineup.onset,
            awaits_handover=self.duty.awaits_handover(now, self.units),
            in_maintenance=self._planned(now) == set(),
        )
        return self.sla.judge(now, crossing, circumstances)

    def _planned(self, now: float) -> set[str] | None:
        return None if self.stamper.uncertain else self._equipment.planned(now + self.stamper.wall_offset_s)

    def _findings(self, now: float, new_inlets: bool) -> dict[str, Finding]:
        senses, units, duty, equipment = self.senses, self.units, self.duty, self._equipment
        sla = self._judge_sla(now, self._crossing, new_inlets)
        awaits_handover, dark_racks = duty.awaits_handover(now, units), senses.dark_racks()
        problems = {
            "cooling": equipment.cooling(units, duty, self.sla.paged),
            "redundancy": equipment.redundancy(units, duty, senses.has_standby_code, awaits_handover),
            "communication": equipment.communication(units, senses.readings, dark_racks),
            "sensor": equipment.sensor(senses.readings, senses.screen, senses.values, dark_racks),
        }
        planned = self._planned(now)
        findings = {"sla": sla} | {alert: equipment.finding(found, planned) for alert, found in problems.items()}
        if awaits_handover and not self.sla.paged:
            for finding in (findings["cooling"], findings["redundancy"]):
                finding.severity = finding.severity and "info"
        own = self._reports | (self.learned.problems() if self.learned else {})
        return findings | {"agent": finding_of([Problem(*report) for report in sorted(own.items())])}

    def _forecasts(self, now: float, forecasts: RackForecasts | None) -> Iterator[Message]:
        messages, frame, lineup = self._forecast_messages, self.frame, self.units.lineup
        if forecasts is not None:
            self._forecasts_sent_at = now
            messages.assumed, messages.basis = self.room.plant.assumptions(frame)
            shown = self._forecastable(now)
            yield from messages.racks(now, frame.inlet_c, forecasts, shown)
            if messages.aisle_topics:
                steady = self._is_settled and not self.units.warming.is_sustained
                refined = self.learned.forecast_aisles(now, frame, self.windows) if self.learned and steady else None
                yield from messages.aisles(now, frame.inlet_c, forecasts, shown, refined)

        def suppose(supposed: Lineup, earlier: Answer | None) -> Answer:
            if earlier and earlier.still_holds(self.room.prepared_at(supposed), frame.inlet_c):
                return earlier
            racks = self._forecaster.racks(now, frame, supposed, self.learned)
            crossing = self._crossing_of(now, racks, supposed != lineup or self._cooling_lost)
            return Answer(crossing, racks.refined_basis if racks.refined.any() else messages.basis, now, frame.inlet_c)

        if (due := self._if_stopped.due(now, lineup)) and self._forecastable(now).any():
            self.room.prepare([lineup, *due.values()])
            yield from self._if_stopped.refresh(now, due, suppose)
