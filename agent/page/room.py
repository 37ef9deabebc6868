"""What the page shows, as plain data. NaN is sent as null."""

from typing import Any

import numpy as np

from ..messages import CracEvent, Forecast, IfStopped
from ..views.latest import HORIZONS_MINUTES, forecast_c
from ..views.verdict import active_alerts, duration, verdict
from ..windows import WINDOW_MINUTES
from .snapshot import Snapshot

_MOST_DEVICES_LISTED = 50


def room_view(at: Snapshot, minute: int, rack_id: str | None) -> dict[str, Any]:
    ids, inlets_c = [rack.id for rack in at.site.racks], at.readings("inlet_c")
    chosen = ids.index(rack_id) if rack_id in ids else _most_at_risk(at, ids, inlets_c)
    failing = [each._asdict() for each in at.devices() if each.problem]
    return {
        "site": at.site.hall.name,
        "time_uncertain": at.engine.stamper.uncertain,
        "verdict": verdict(at.latest, at.now)._asdict(),
        "minute": minute,
        "inlets_c": [_forecast_c(at, name, minute) for name in ids] if minute else inlets_c,
        "rack": _rack(at, chosen, inlets_c[chosen]),
        "units": _units(at),
        "if_stopped": _if_stopped(at),
        "alerts": active_alerts(at.latest, at.now),
        "devices": {"count": len(at.site.devices), "failing": len(failing), "listed": failing[:_MOST_DEVICES_LISTED]},
        "broker": at.problems.get("broker"),
        "models": [each._asdict() for each in at.models()],
    }


def _most_at_risk(at: Snapshot, ids: list[str], inlets_c: list[float]) -> int:
    if at.sla and at.sla.payload.racks[:1] and at.sla.payload.racks[0] in ids:
        return ids.index(at.sla.payload.racks[0])
    return int(np.nan_to_num(inlets_c - at.engine.sla.clock.limit_c, nan=-np.inf).argmax())


def _forecast_c(at: Snapshot, rack_id: str, minute: int) -> float | None:
    forecast = at.latest.valid(f"forecast/rack/{rack_id}", Forecast, at.now)
    return forecast and (c := forecast_c(forecast, minute)) and round(c, 2)


def _rack(at: Snapshot, position: int, inlet_c: float) -> dict[str, Any]:
    rack, windows = at.site.racks[position], at.engine.windows
    forecast = at.latest.valid(f"forecast/rack/{rack.id}", Forecast, at.now)
    newest = windows.minute or 0
    minutes = np.arange(newest - WINDOW_MINUTES + 1, newest)  # the newest is still filling
    means_c = windows.ring[minutes % WINDOW_MINUTES, windows.spans["inlet_c"].start + position]
    return {
        "id": rack.id,
        "aisle": rack.aisle,
        "inlet_c": inlet_c,
        "power_kw": at.readings("power_kw")[position],
        "limit_c": at.site.limit_c(rack),
        "ahead_c": {minutes: _forecast_c(at, rack.id, minutes) for minutes in HORIZONS_MINUTES},
        "past_c": means_c.astype(float).round(2).tolist(),
        "past_ends_minutes": newest - 0.5 - at.now / 60,
        "forecast": forecast and forecast.payload,
        "forecast_age_minutes": forecast and forecast.age_s / 60,
    }


def _units(at: Snapshot) -> list[dict[str, Any]]:
    readings = {signal: at.readings(signal) for signal in ("supply_c", "return_c", "fan_pct")}
    units = []
    for position, crac in enumerate(at.site.cracs):
        event = at.latest.valid(f"event/crac/{crac.id}", CracEvent, at.now)
        unit = {"id": crac.id, "state": at.unit_state(crac.id), "since": event and event.payload.since}
        units.append(unit | {signal: values[position] for signal, values in readings.items()})
    return units


def _if_stopped(at: Snapshot) -> list[dict[str, Any]]:
    """For the units that could still stop, with the least time first, and then for all."""
    stops = []
    for unit in (*(crac.id for crac in at.site.cracs if at.unit_state(crac.id) not in ("stopped", "standby")), "all"):
        stop = {"unit": unit, "seconds": None, "text": "unknown", "rack": None, "peak_c": None}
        if heard := at.latest.valid(f"forecast/if-stopped/{unit}", IfStopped, at.now):
            seconds = heard.payload.seconds_to_limit
            text = "over 30 min" if seconds is None else duration(seconds) if seconds else "none left"
            stop |= {"seconds": seconds, "text": text, "rack": next(iter(heard.payload.racks), None)}
            stop["peak_c"] = heard.payload.peak_c
        stops.append(stop)
    return sorted(stops, key=_urgency)


def _urgency(stop: dict[str, Any]) -> tuple[object, ...]:
    rides_it_out = stop["seconds"] is None and stop["text"] != "unknown"
    return stop["unit"] == "all", rides_it_out, stop["seconds"] or 0, -(stop["peak_c"] or 0)
