"""Both default bundles for the simulator's demo room, trained once for each test run."""

import fcntl
import os
import subprocess

from .paths import BIN


def once(tmp_path_factory, name, make):
    """A folder that `make(folder)` has filled, shared by all of pytest's workers. Copy it before changing it."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    folder, done = root / name, root / f"{name}.done"
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            folder.mkdir(exist_ok=True)
            make(folder)
            done.touch()
    return folder


def trained_demo(tmp_path_factory):
    """A folder with `site.toml`, `history.csv`, and `models/` (`stop`: compiled trees; `aisle`: an int8 network)."""

    def make(folder):
        history = [BIN / "rackcast-sim", "history", "--out", folder, "--room", "demo", "--days", "2", "--stops", "6"]
        subprocess.run(history, check=True)
        train = [BIN / "rackcast-export", "train", "--config", "site.toml", "--out", "models", "--aisle-model", "onnx"]
        # With so few stops a model may not beat the physics, and the tests need both bundles either way.
        subprocess.run([*train, "--keep-losers", "history.csv"], cwd=folder, check=True)
        assert sorted(path.name for path in (folder / "models").iterdir()) == ["aisle", "stop"]

    return once(tmp_path_factory, "trained-demo", make)
