"""Our stop model: boosted trees on what the energy balance gets wrong in this room."""

import numpy as np

from ...agent.models.stop_inputs import StopInputs
from ...agent.thermal.constants import Constants
from ...agent.thermal.grid import MINUTES
from ...artifacts.manifest import Manifest, Target
from ..packing import Draft
from ..stop_events import find_events
from ..trees.building import build_trees, require_equal
from ..trees.forest import from_lightgbm
from .lessons import CannotLearn, Job, band_of, boost, feature, outputs_of, with_ranges

_SIGNALS = (
    "ahead_minutes",
    "elapsed_minutes",
    "since_stop_minutes",
    "air_left",
    "cooled_air_left",
    "before.offset_change_c",
    "physics_change_c",
    "room_physics_change_c",
    "physics_offset_change_c",
    "surprise_change_c",
)


def train_stop(job: Job) -> Draft:
    events = find_events(job.site, job.periods)
    if len(events) < 2:
        raise CannotLearn(f"it takes two losses of cooling, and the history has {len(events)}")
    features = [feature(signal) for signal in _SIGNALS]
    inputs = StopInputs(job.site, features)
    cases = [(number, case) for number, event in enumerate(events) for case in event.replay(job.site, Constants())]
    raw = np.vstack([inputs.rows(case.situation) for _, case in cases])
    residual_c = np.concatenate([(case.truth_c - case.situation.physics.c).ravel() for _, case in cases])
    folds = np.repeat([number % 4 for number, _ in cases], len(raw) // len(cases))
    known = residual_c == residual_c
    raw, residual_c, folds = raw[known], residual_c[known], folds[known]
    misses_c = residual_c.copy()
    for fold in np.unique(folds):
        booster = boost(raw[folds != fold], residual_c[folds != fold], 40, num_leaves=12)
        misses_c[folds == fold] -= np.asarray(booster.predict(raw[folds == fold]))
    rmse_c, physics_rmse_c = (float(np.sqrt(np.mean(errors**2))) for errors in (misses_c, residual_c))
    job.say(f"{len(events)} events; cross-validated RMSE {rmse_c:.2f} °C, against {physics_rmse_c:.2f} °C for physics")
    if rmse_c >= physics_rmse_c:
        raise CannotLearn("it does not beat the untrained physics on these events")
    booster = boost(raw, residual_c, 40, num_leaves=12)
    built = build_trees(from_lightgbm(booster))
    require_equal(built, lambda rows: outputs_of([booster], rows), raw[:2000])
    manifest = Manifest(
        kind="stop",
        method="boosted residual on the energy balance",
        features=tuple(with_ranges(features, raw)),
        target=Target(measured_from="physics", minutes=MINUTES),
        band=band_of([misses_c[raw[:, 0] == minute] for minute in MINUTES]),
        model=built.model,
        checks=built.checks,
        scores={"rmse_c": rmse_c, "physics_rmse_c": physics_rmse_c},
    )
    return Draft(manifest, built, raw)
