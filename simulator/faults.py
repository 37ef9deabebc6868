"""Things that can be made to happen to a room, and their spelling on a command line."""

import math
from dataclasses import dataclass

from ..adapters.errors import InputError

# Kind -> what it acts on, and the range of its value if it takes one.
KINDS: dict[str, tuple[str, tuple[float, float] | None]] = {
    "stop": ("CRAC", None),
    "start": ("CRAC", None),
    "standby": ("CRAC", None),
    "rotate": ("CRAC", None),  # it goes to standby as a standby unit starts
    "chiller-trip": ("CRAC", None),  # its fans run on, but nothing cools its coil
    "chiller-reset": ("CRAC", None),
    "setpoint": ("CRAC", (10.0, 45.0)),
    "load": ("rack", (0.0, 10.0)),  # times its usual power
    "silent": ("device", None),
    "answer": ("device", None),
    "spike": ("rack", (-100.0, 100.0)),  # added to one reading of its probe
    "jump": ("rack", (-100.0, 100.0)),  # added from now on
    "freeze": ("rack", None),
    "mend": ("rack", None),
}


@dataclass(frozen=True)
class Fault:
    """`target` is a CRAC, a rack, an aisle (its racks) or `all`; `at_s` counts from the room's start."""

    kind: str
    target: str = "all"
    value: float = math.nan
    at_s: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"unknown fault `{self.kind}`; choose from {', '.join(KINDS)}")
        limits = KINDS[self.kind][1]
        if limits and not limits[0] <= self.value <= limits[1]:
            raise InputError(f"`{self.kind}` needs a value from {limits[0]:g} to {limits[1]:g}")
        if not limits and not math.isnan(self.value):
            raise InputError(f"`{self.kind}` takes no value")
        if not 0 <= self.at_s < math.inf:
            raise InputError(f"`{self.kind}` needs a time of 0 seconds or more")


def parse_fault(text: str) -> Fault:
    """Read `[SECONDS] KIND TARGET [VALUE]`."""
    words = text.split()
    try:
        at_s = 0.0 if words[0][0].isalpha() else float(words.pop(0))
        kind, target, *rest = words
        (value,) = rest or ["nan"]
        return Fault(kind.lower(), target, float(value), at_s)
    except (ValueError, IndexError):
        raise InputError(f"cannot read the fault `{text}`; write [SECONDS] KIND TARGET [VALUE]") from None
