"""What an alert has to say, before it is given an incident."""

from dataclasses import dataclass, field
from typing import Any

from ..messages import Severity


@dataclass(slots=True)
class Finding:
    severity: Severity | None  # None: not active
    summary: str
    gist: str  # a different gist is a change, the same one a repeat
    details: dict[str, Any] = field(default_factory=dict)  # the rest of the payload
