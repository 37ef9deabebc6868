"""The smooth part of a stop model's correction: how the energy balance's error grows with the rise and the load.

Trees would need many events to learn these few slopes, and would stop following them at the last event seen.
"""

import math

import numpy as np

from ..frame import Floats
from .signals import mean_of_known
from .stop_inputs import AHEAD_MINUTES, Stop

TERMS = 12
_SOON, _LATER = -np.expm1(-AHEAD_MINUTES / 1.2), -np.expm1(-AHEAD_MINUTES / 10)
_TYPICAL_RISE_C = 5.0
_TYPICAL_LOAD_SHIFT = 1 / 3


def load_kw(stop: Stop) -> float:
    power_kw = stop.situation.before.power_kw
    return float(mean_of_known(power_kw)[0]) * len(power_kw)


def trend_terms(stop: Stop, usual_load_kw: float) -> Floats:
    """[minutes, TERMS], each of order one. The readings soon correct what was wrong at the stop, so some fade."""
    elapsed_minutes = stop.situation.elapsed_s / 60
    at_first, for_a_while = math.exp(-elapsed_minutes), math.exp(-elapsed_minutes / 5)
    rise = stop.room_physics_change_c[0] / _TYPICAL_RISE_C
    rising = np.tanh(3 * rise)
    shapes = np.array([rise, rise * at_first, rise * for_a_while, rising * _SOON * at_first, rising * _LATER])
    load = load_kw(stop)
    shift = math.log(load / usual_load_kw) / _TYPICAL_LOAD_SHIFT if load > 0 and usual_load_kw > 0 else 0.0
    surprise_c = np.nan_to_num(stop.room_surprise_c[0])
    return np.vstack([shapes, shapes * shift, surprise_c * _SOON, surprise_c * _LATER]).T
