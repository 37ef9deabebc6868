"""Weighs what is known of the room into the six alerts."""

import math
from collections.abc import Iterator, Mapping

from ..beat import Beat
from ..messages import Message, Problem
from ..site import Site
from ..stamper import Stamper
from ..tracker import Tracker
from .board import Board
from .crossing import Crossing
from .equipment import Equipment, finding_of
from .finding import Finding
from .incidents import REOPENS_WITHIN_S
from .sla_watch import Circumstances, SlaWatch


class Judge:
    def __init__(self, site: Site, tracker: Tracker, stamper: Stamper, beat: Beat) -> None:
        self.sla = SlaWatch(site, tracker.limit_c)
        self.board = Board(stamper, beat)
        self._equipment = Equipment(site)
        self._tracker, self._stamper, self._beat = tracker, stamper, beat
        self._cooling_lost_at = math.inf  # last time, or when the watch began

    def count_time_over(self, now: float) -> None:
        senses, clock = self._tracker.senses, self.sla.clock
        fresh = senses.new_inlets & senses.believable(clock.limit_c)
        clock.update(now, self._wall_s(now), senses.frame.inlet_c, fresh, senses.screen.jumped_at)
        clock.update_rise(senses.frame.inlet_c, fresh, self._tracker.windows)

    def warn(self, now: float, crossing: Crossing) -> Iterator[Message]:
        """`alert/sla` alone, from an answer that was ready."""
        return self.board.post(now, {"sla": self._sla_finding(now, crossing, fresh=False)}, refresh="sla")

    def alerts(
        self, now: float, crossing: Crossing, own_problems: Mapping[str, str], new_figures: bool
    ) -> Iterator[Message]:
        tracker, equipment = self._tracker, self._equipment
        senses, units, duty = tracker.senses, tracker.units, tracker.duty
        sla = self._sla_finding(now, crossing, tracker.new_inlets)
        awaits_handover, dark_racks = duty.awaits_handover(now, units), senses.dark_racks()
        problems = {
            "cooling": equipment.cooling(units, duty, self.sla.paged),
            "redundancy": equipment.redundancy(units, duty, senses.has_standby_code, awaits_handover),
            "communication": equipment.communication(units, senses.readings, dark_racks),
            "sensor": equipment.sensor(senses.readings, senses.screen, senses.values, dark_racks),
        }
        planned = equipment.planned(self._wall_s(now))
        findings = {"sla": sla} | {alert: equipment.finding(found, planned) for alert, found in problems.items()}
        if awaits_handover and not self.sla.paged:
            for finding in (findings["cooling"], findings["redundancy"]):
                finding.severity = finding.severity and "info"
        findings["agent"] = finding_of([Problem(*problem) for problem in sorted(own_problems.items())])
        return self.board.post(now, findings, "sla" if new_figures and self.board.is_active("sla") else None)

    def _wall_s(self, now: float) -> float | None:
        return None if self._stamper.uncertain else now + self._stamper.wall_offset_s

    def _sla_finding(self, now: float, crossing: Crossing, fresh: bool) -> Finding:
        tracker, senses, units = self._tracker, self._tracker.senses, self._tracker.units
        circumstances = Circumstances(
            inlet_c=senses.frame.inlet_c,
            seen=senses.believable(tracker.limit_c),
            has_probe=senses.has_probe(),
            fresh=fresh,
            interval_s=self._beat.interval_s,
            trend_c=units.warming.trend_c,
            cooling_lost=tracker.cooling_lost,
            changed_s=now - units.lineup.onset,
            awaits_handover=tracker.duty.awaits_handover(now, units),
            in_maintenance=self._equipment.planned(self._wall_s(now)) == set(),
        )
        self._cooling_lost_at = min(self._cooling_lost_at, now)
        if circumstances.cooling_lost and not circumstances.awaits_handover:
            if now - self._cooling_lost_at >= REOPENS_WITHIN_S:
                self.board.incidents.make_way(now)
            self._cooling_lost_at = now
        return self.sla.judge(now, crossing, circumstances)
