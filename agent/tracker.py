"""Everything that is known of the room now: its readings, its units and its heat."""

import math

from .cooling.duty import Duty
from .cooling.units import Units
from .frame import Flags, Floats
from .readings import MISSED_POLLS
from .senses import Senses
from .site import Site
from .thermal.constants import Constants
from .thermal.room import Room
from .windows import Windows


class Tracker:
    def __init__(self, site: Site, limit_c: Floats, constants: Constants) -> None:
        units = max(len(site.cracs), 1)
        self.limit_c = limit_c
        self.senses = Senses(site)
        self.units = Units(units, limit_c)
        self.duty = Duty(units)
        self.windows = Windows(len(site.racks), units)
        self.room = Room(site, constants)
        self.new_inlets = False  # in this step
        self.starting = False  # devices may not have been asked yet
        self._patience_s = (MISSED_POLLS + 1) * max(site.poll.analog_s, site.poll.status_s)
        self._began_at = math.inf

    @property
    def is_settled(self) -> bool:
        return self.room.settled and self.room.lineup == self.units.lineup

    @property
    def cooling_lost(self) -> bool:
        return not self.units.lineup.whole or (self.duty.is_short and not self.is_settled)

    def read(self, now: float) -> Flags:
        """The quick half of a step. Returns the units whose state changed."""
        senses = self.senses
        senses.settle(now, self.cooling_lost)
        self.new_inlets = bool(senses.new_inlets.any())
        self._began_at = min(self._began_at, now)
        self.starting = senses.readings.is_polled and now - self._began_at < self._patience_s
        changed = self.units.update(now, senses.frame, self.room.plant, self.new_inlets, self.starting)
        self.duty.update(now, self.units, senses.has_standby_code)
        return changed

    def follow_heat(self, now: float) -> None:
        senses, units = self.senses, self.units
        self.windows.add(now, senses.frame)
        self.room.update(now, senses.frame, senses.fresh, units.lineup, units.delivery.swing_c, self.windows)
