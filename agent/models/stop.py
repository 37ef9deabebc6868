"""Serve a bundle that forecasts every rack's inlet after a loss of cooling."""

import dataclasses

import msgspec
import numpy as np

from ...artifacts.errors import BundleError
from ...artifacts.manifest import Manifest
from ...artifacts.predictor import Predictor
from ..frame import Floats, Frame
from ..learned import Outlook, Refinement, StopSituation
from ..site import Site
from ..thermal.constants import Constants
from ..thermal.grid import MINUTES
from .forecasting import BandedModel, believable
from .stop_inputs import AHEAD_MINUTES, StopInputs


class StopSettings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    constants: dict[str, float] = {}  # of the energy balance, as fitted to this room


def fitted_constants(settings: StopSettings) -> Constants | None:
    if unknown := settings.constants.keys() - {field.name for field in dataclasses.fields(Constants)}:
        raise BundleError(f"it was trained on an energy balance with `{min(unknown)}`, which this one lacks")
    if not all(0 <= value < 1e6 for value in settings.constants.values()):
        raise BundleError("one of its fitted constants is negative or enormous")
    return Constants(**settings.constants) if settings.constants else None


class StopModel(BandedModel):
    baseline = "physics"
    losses_to_demote = 3

    def __init__(self, site: Site, manifest: Manifest, predictor: Predictor) -> None:
        super().__init__(manifest, predictor, 1)
        if manifest.target.minutes != MINUTES:
            raise BundleError(f"a stop model must cover minutes 1 to {MINUTES[-1]}")
        try:
            self.constants = fitted_constants(msgspec.convert(manifest.settings, StopSettings))
        except msgspec.ValidationError as error:
            raise BundleError(f"its settings: {error}") from None
        self.inputs = StopInputs(site, manifest.features)

    def measure(self, frame: Frame) -> Floats:
        return frame.inlet_c

    def refine(self, situation: StopSituation) -> Refinement:
        physics, start = situation.physics, self.manifest.target.measured_from
        c, spread, fit = (part.reshape(physics.c.shape) for part in self.predict(self.inputs.rows(situation)))
        below_c, above_c = self.below_c, self.above_c
        if start == "physics":
            c = c + physics.c
        else:  # such a model takes no notice of what has happened since, so its doubt grows from the stop on
            c = c + (situation.before.inlet_c[:, None] if start == "start" else 0.0)
            since_stop = AHEAD_MINUTES + situation.elapsed_s / 60
            below_c, above_c = (np.interp(since_stop, AHEAD_MINUTES, width) for width in (below_c, above_c))
        outlook = Outlook(c, c - spread * below_c, c + spread * above_c)
        minutes_fit = np.logical_and.accumulate(fit, axis=1).sum(axis=1)
        if not fit.all():
            outlook = _continued_by(physics, outlook, minutes_fit)
        basis = ("physics", self.runtime) if start == "physics" or not fit.all() else (self.runtime,)
        return Refinement(outlook, (minutes_fit > 0) & believable(outlook.c), basis)


def _continued_by(physics: Outlook, outlook: Outlook, minutes_fit: np.ndarray) -> Outlook:
    """Trees go flat beyond what they have seen, which errs cold. From there on, follow the energy balance's course."""
    last = np.maximum(minutes_fit - 1, 0)[:, None]
    beyond = minutes_fit[:, None] < AHEAD_MINUTES

    def since_last(curve: Floats) -> Floats:
        return curve - np.take_along_axis(curve, last, axis=1)

    rise_c = since_last(physics.c)
    doubt_c = np.maximum(since_last(physics.high_c - physics.c), 0.0) + 0.1 * np.abs(rise_c)
    return Outlook(
        *(
            np.where(beyond, np.take_along_axis(curve, last, axis=1) + rise_c + side * doubt_c, curve)
            for curve, side in ((outlook.c, 0), (outlook.low_c, -1), (outlook.high_c, 1))
        )
    )
