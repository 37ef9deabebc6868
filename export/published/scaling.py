"""The papers' min-max normalisation, as a bundle states it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from ...artifacts.features import Feature


def min_max(values: np.ndarray) -> dict[str, float]:
    """The `offset` and `scale` that map the values onto 0 to 1."""
    low = float(np.nanmin(values))
    return {"offset": low, "scale": float(np.nanmax(values)) - low or 1.0}


def min_max_features(features: Sequence[Feature], raw: np.ndarray) -> list[Feature]:
    """Columns of one signal share a scale."""
    signals = np.array([each.signal for each in features])
    return [msgspec.structs.replace(each, **min_max(raw[:, signals == each.signal])) for each in features]
