"""What the engine carries over a restart or a reload, as three versioned parts.

`incident` is small and changes with the alerts; `thermal` is what has been learned; `windows` is the recent past.
Arrays follow their racks and CRACs by id, so a part also fits a site file that has changed.
"""

import math
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import numpy as np

from ..adapters.signals import RACK_SIGNALS
from .alerts.board import Said
from .alerts.incidents import Incidents
from .cooling.lineup import Lineup
from .site import Site
from .windows import WINDOW_MINUTES

if TYPE_CHECKING:
    from .engine import Engine

VERSION = 1
ROOM_HOLDS_FOR_S = 600.0  # after longer, the room's temperatures are better taken from new readings


class Kept(NamedTuple):
    attribute: str
    along: Literal["racks", "cracs"] | None = None  # what its last axis runs over
    is_time: bool = False
    holds_for_s: float | None = None  # dropped if older, or of unknown age
    fleeting: bool = False  # restored only to the same room, moments later


# The keys are the stored format; the attributes are free to change.
PARTS: dict[str, dict[str, Kept]] = {
    "incident": {
        "unit_state": Kept("units.state", "cracs"),
        "unit_since": Kept("units.since", "cracs", is_time=True),
        "unit_blowing": Kept("units.was_blowing", "cracs"),
        "unit_failed": Kept("units.delivery.failed", "cracs"),
        "duty_normal": Kept("duty.normal"),
        "duty_working": Kept("duty.working"),
        "duty_since": Kept("duty.since", is_time=True),
        "duty_worked": Kept("duty.worked", "cracs"),
        "duty_lost": Kept("duty.lost", "cracs"),
        "duty_spare": Kept("duty.spare", "cracs"),
        "predicted": Kept("sla.predicted"),
        "paged": Kept("sla.paged"),
        "over_s": Kept("sla.clock.over_s", "racks"),
        "over_at": Kept("sla.clock.over_at", "racks", is_time=True, holds_for_s=120.0),
        "period": Kept("sla.clock.period"),
        "exceeded": Kept("sla.clock.exceeded", "racks"),
        "breached": Kept("sla.clock.breached", "racks"),
    },
    "thermal": {
        "state": Kept("room.filter.mean"),
        "calibration": Kept("room.plant.sums"),
        "usual_fan": Kept("room.plant.usual_fan"),
        "fan_response": Kept("room.plant.fan_response"),
        "rack_kw": Kept("room.plant.rack_kw", "racks"),
        "lineups": Kept("room.racks.lineups", "cracs"),
        "lineup_shares": Kept("room.racks.remembered", "racks"),
        "calm_square_c": Kept("room.calm_spread.square_c", "racks"),
        "calm_count": Kept("room.calm_spread.count", "racks"),
        "covariance": Kept("room.filter.covariance", fleeting=True),
        "updated_at": Kept("room.now", is_time=True, fleeting=True),
        "changed_at": Kept("room.changed_at", is_time=True, fleeting=True),
        "settled": Kept("room.settled", fleeting=True),
        "reference_flow": Kept("room.reference_flow", fleeting=True),
        "demand_flow": Kept("room.demand_flow", fleeting=True),
        "load_kw": Kept("room.plant.load_kw", fleeting=True),
        "flow": Kept("room.plant.flow", fleeting=True),
        "capacity_kw": Kept("room.plant.capacity_kw", fleeting=True),
        "offset_c": Kept("room.racks.offset_c", fleeting=True),
        "share": Kept("room.racks.shares.value", fleeting=True),
        "share_variance": Kept("room.racks.shares.variance", fleeting=True),
    },
    "windows": {},
}


class _Array(msgspec.Struct, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes


class _Part(msgspec.Struct):
    version: int
    now: float
    racks: list[str]
    cracs: list[str]
    arrays: dict[str, _Array]
    incidents: Incidents | None = None
    said: dict[str, Said] = {}


def _ids(site: Site) -> dict[str, list[str]]:
    return {"racks": [rack.id for rack in site.racks], "cracs": [crac.id for crac in site.cracs] or [""]}


def dump(engine: "Engine", name: str, now: float) -> bytes:
    arrays = {key: np.asarray(attrgetter(kept.attribute)(engine)) for key, kept in PARTS[name].items()}
    part = _Part(VERSION, now, arrays={}, incidents=None, said={}, **_ids(engine.site))
    if name == "incident":
        part.incidents, part.said = engine.board.incidents, engine.board.said
    elif name == "thermal" and (lineup := engine.room.lineup) is not None:
        arrays |= {"lineup": np.array([lineup.blowing, lineup.cooling]), "onset": np.asarray(lineup.onset)}
    elif name == "windows" and (windows := engine.windows).minute is not None:
        arrays = {signal: windows.recent(signal, WINDOW_MINUTES).astype(np.float32) for signal in windows.spans}
        part.now = min(now, windows.minute * 60 + 59.0)
    part.arrays = {key: _Array(array.dtype.str, array.shape, array.tobytes()) for key, array in arrays.items()}
    return msgspec.msgpack.encode(part)


def load(engine: "Engine", parts: Mapping[str, bytes], now: float, age_s: float | None) -> None:
    """Raises ValueError, having changed nothing, if a part cannot be read."""
    changes: list[Callable[[], None]] = []
    for name, data in parts.items():
        try:
            part = msgspec.msgpack.decode(data, type=_Part)
            if part.version != VERSION:
                raise ValueError(f"its format version is {part.version}, and this release reads {VERSION}")
            changes += _restoring(engine, name, part, now, age_s)
        except (msgspec.DecodeError, KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"the saved {name} state cannot be read: {error}") from error
    for change in changes:
        change()


def _restoring(engine: "Engine", name: str, part: _Part, now: float, age_s: float | None) -> list[Callable[[], None]]:
    arrays = {key: np.frombuffer(array.data, array.dtype).reshape(array.shape) for key, array in part.arrays.items()}
    shift_s = now - (age_s or 0.0) - part.now
    ids = _ids(engine.site)

    def matched(saved: np.ndarray, along: str, default: np.ndarray) -> np.ndarray:
        places = {each: place for place, each in enumerate(getattr(part, along))}
        found = np.array([places.get(each, -1) for each in ids[along]], np.intp)
        if not places:
            saved = np.zeros((*saved.shape[:-1], 1), saved.dtype)  # for -1 to point at
        return np.where(found >= 0, saved[..., found], default)

    def setting(attribute: str, value: Any) -> Callable[[], None]:
        owner, _, last = attribute.rpartition(".")
        return lambda: setattr(attrgetter(owner)(engine), last, value)

    changes = []
    same_room = "lineup" in arrays and ids == {"racks": part.racks, "cracs": part.cracs}
    continues = same_room and age_s is not None and age_s < ROOM_HOLDS_FOR_S
    for key, kept in PARTS[name].items():
        expired = kept.holds_for_s is not None and (age_s is None or age_s > kept.holds_for_s)
        if (continues or not kept.fleeting) and not expired:
            default = np.asarray(attrgetter(kept.attribute)(engine))
            value = arrays[key] + shift_s if kept.is_time else arrays[key].copy()
            value = matched(value, kept.along, default) if kept.along else value
            if value.shape != default.shape:
                raise ValueError(f"{key} has the wrong size")
            changes.append(setting(kept.attribute, value if value.shape else value.item()))
    if continues:
        blowing, cooling = arrays["lineup"].copy()
        lineup = Lineup(blowing, cooling, float(arrays["onset"]) + shift_s)
        changes += [setting("room.lineup", lineup), setting("units.lineup", lineup)]
    if part.incidents is not None:
        part.incidents.phase_since += shift_s
        for said in part.said.values():
            said.since += shift_s
        changes += [setting("board.incidents", part.incidents), setting("board.said", part.said)]
    if name == "windows" and arrays and age_s is not None:  # a window of unknown age is not to be trusted
        gap = np.asarray(np.nan)
        rows = [
            matched(arrays[each], "racks" if each in RACK_SIGNALS else "cracs", gap) for each in engine.windows.spans
        ]
        changes.append(lambda: engine.windows.restore(math.floor((part.now + shift_s) / 60), np.hstack(rows)))
    return changes
