"""Publishes findings as alerts: at once when they change, and again at a steady beat."""

import math
from collections.abc import Iterator, Mapping

import msgspec

from ..beat import Beat
from ..messages import Message, ProblemAlert, Severity, SlaAlert
from ..stamper import Stamper
from .finding import Finding
from .incidents import Incidents

ALERTS = ("sla", "cooling", "redundancy", "communication", "sensor", "agent")


class Said(msgspec.Struct):
    gist: str
    since: float
    incident: str | None


class Board:
    def __init__(self, stamper: Stamper, beat: Beat) -> None:
        self.incidents = Incidents()
        self.said: dict[str, Said] = {}
        self._stamper, self._beat = stamper, beat
        self._sent_at: dict[str, float] = {}
        self._findings: dict[str, Finding] = {}

    def is_active(self, alert: str) -> bool:
        return alert in self._findings and self._findings[alert].severity is not None

    def post(self, now: float, findings: Mapping[str, Finding], refresh: str | None = None) -> Iterator[Message]:
        """`refresh` names an alert to send even as a repeat, for the figures in it."""
        self._findings.update(findings)
        severities: dict[str, Severity | None] = {alert: finding.severity for alert, finding in self._findings.items()}
        self.incidents.update(now, now + self._stamper.wall_offset_s, severities)
        for alert, finding in findings.items():
            incident = self.incidents.members.get(alert)
            gist, said = f"{finding.severity} {finding.gist}", self.said.get(alert)
            changed = said is None or said.gist != gist or (finding.severity is not None and said.incident != incident)
            if said is None or changed:
                said = self.said[alert] = Said(gist, now, incident)
            if changed or alert == refresh or self._beat.repeat_is_due(now, self._sent_at.get(alert, -math.inf)):
                self._sent_at[alert] = now
                payload = (SlaAlert if alert == "sla" else ProblemAlert)(
                    **self._stamper.head(now),
                    valid_until=self._stamper.text(self._beat.state_expires(now)),
                    active=finding.severity is not None,
                    incident=incident,
                    severity=finding.severity or "info",
                    since=self._stamper.text(said.since),
                    summary=finding.summary,
                    **finding.details,
                )
                yield Message(f"alert/{alert}", payload, changed)
