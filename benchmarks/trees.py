"""Compiled trees beside LightGBM, and beside tl2cgen and lleaves where they are installed. One thread each.

usage: python benchmarks/trees.py
"""

import importlib
import importlib.util
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import treelite

from rackcast.export.tables import table
from rackcast.export.trees.building import build_trees
from rackcast.export.trees.forest import from_lightgbm

TREES, LEAVES, ROWS, COLUMNS = 300, 31, 5600, 12
Predict = Callable[[np.ndarray], np.ndarray]


def trained() -> tuple[lightgbm.Booster, np.ndarray]:
    """Every row is unlike the one before it, which is the compiled trees' slowest case."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(20_000 + ROWS, COLUMNS))
    target = np.sin(rows @ random.normal(size=COLUMNS) / 3) + rows[:, 0] * rows[:, 1] + random.normal(0, 0.1, len(rows))
    rows[::17, 2] = np.nan
    settings = {"num_leaves": LEAVES, "num_threads": 1, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(rows[ROWS:], target[ROWS:]), TREES), rows[:ROWS]


def with_tl2cgen(booster: lightgbm.Booster, folder: Path) -> Predict:
    tl2cgen = importlib.import_module("tl2cgen")
    library = str(folder / "tl2cgen.so")
    model = treelite.frontend.from_lightgbm(booster)
    tl2cgen.export_lib(model, "gcc", library, params={"quantize": 1, "parallel_comp": TREES // 10}, nthread=2)
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows, dtype="float64"))


def with_lleaves(booster: lightgbm.Booster, folder: Path) -> Predict:
    booster.save_model(folder / "model.txt")
    model = importlib.import_module("lleaves").Model(str(folder / "model.txt"))
    model.compile()
    return lambda rows: model.predict(rows, n_jobs=1)


def call_ms(predict: Predict, rows: np.ndarray) -> float:
    calls_s = []
    for _ in range(21):
        began = time.process_time()
        predict(rows)
        calls_s.append(time.process_time() - began)
    return 1000 * float(np.median(calls_s))


def main() -> int:
    booster, rows = trained()
    began = time.monotonic()
    runtimes: dict[str, Predict] = {"rackcast": build_trees(from_lightgbm(booster)).open(COLUMNS)}
    print(f"{TREES} trees of {LEAVES} leaves, {ROWS:,} rows; both targets built in {time.monotonic() - began:.1f} s")
    runtimes["LightGBM"] = lambda rows: np.asarray(booster.predict(rows, num_threads=1))
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in (("tl2cgen", with_tl2cgen), ("lleaves", with_lleaves)):
            if importlib.util.find_spec(name):
                runtimes[name] = make(booster, Path(scratch))
            else:
                print(f"{name} is not installed")
        times_ms = {name: call_ms(predict, rows) for name, predict in runtimes.items()}
        wanted = runtimes["LightGBM"](rows)
        apart = {name: np.abs(predict(rows).ravel() - wanted).max() for name, predict in runtimes.items()}
    lines = [(name, ms, f"{ms / times_ms['rackcast']:.1f}", f"{apart[name]:.1g}") for name, ms in times_ms.items()]
    print(table(("runtime", "CPU ms", "times ours", "furthest from LightGBM"), lines))
    return 0 if apart["rackcast"] == 0 and times_ms["LightGBM"] >= 6 * times_ms["rackcast"] else 1


if __name__ == "__main__":
    sys.exit(main())
