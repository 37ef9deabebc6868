"""The site file as typed structures."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from .sla import ASHRAE_LIMIT_C, Limited, Sla, Table

Positive = Annotated[float, msgspec.Meta(gt=0)]


class Hall(Table, frozen=True, kw_only=True):
    name: str
    volume_m3: Positive | None = None
    state_dir: Path = Path("/var/lib/rackcast")
    models_dir: Path | None = None


class Schedule(Table, frozen=True, kw_only=True):
    status_s: Annotated[float, msgspec.Meta(ge=0.1, le=60)] = 1.0
    analog_s: Annotated[float, msgspec.Meta(ge=0.1, le=300)] = 5.0


class Crac(Table, frozen=True, kw_only=True):
    id: str
    capacity_kw: Positive | None = None
    airflow_m3h: Positive | None = None
    x_m: float | None = None
    y_m: float | None = None
    modbus: dict[str, Any] | None = None
    points: dict[str, dict[str, Any]] = {}


class Rack(Limited, frozen=True, kw_only=True):
    id: str
    aisle: str | None = None
    x_m: float | None = None
    y_m: float | None = None


class Pdu(Table, frozen=True, kw_only=True):
    id: str
    rack: str
    snmp: dict[str, Any] | None = None
    profile: str | None = None
    inlets: Literal["all"] | tuple[int | str, ...] = ()

    def is_inlet(self, probe_index: str) -> bool:
        return self.inlets == "all" or probe_index in map(str, self.inlets)


class Site(Table, frozen=True, kw_only=True):
    hall: Hall = msgspec.field(name="site")
    sla: Sla = Sla()
    mqtt: dict[str, Any] = {}
    poll: Schedule = Schedule()
    cracs: tuple[Crac, ...] = msgspec.field(name="crac", default=())
    racks: tuple[Rack, ...] = msgspec.field(name="rack", default=())
    pdus: tuple[Pdu, ...] = msgspec.field(name="pdu", default=())

    @property
    def aisles(self) -> dict[str, list[int]]:
        """Each aisle's racks, as positions in `racks`."""
        members: dict[str, list[int]] = {}
        for position, rack in enumerate(self.racks):
            if rack.aisle is not None:
                members.setdefault(rack.aisle, []).append(position)
        return members

    def limit_c(self, rack: Rack) -> float:
        """The rack's own limit, or else its aisle's, the site's, or ASHRAE's recommended one."""
        scopes = (rack, self.sla.aisle.get(rack.aisle or "", Limited()), self.sla)
        return next((scope.own_limit_c for scope in scopes if scope.own_limit_c), ASHRAE_LIMIT_C["recommended"])
