import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.bundles import trained_demo


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return trained_demo(tmp_path_factory)


@pytest.fixture
def models(demo, tmp_path):
    """A copy of the demo's bundles, to spoil."""
    return shutil.copytree(demo / "models", tmp_path / "models")


@pytest.fixture
def treelite3_python():
    """An environment in which `treelite` is version 3, which cannot be installed beside version 4."""
    pytest.importorskip("treelite_runtime", reason="the treelite-runtime extra is not installed")
    folder = Path(sys.prefix, "treelite3")
    if not folder.is_dir() or not shutil.which("gcc"):
        pytest.skip(f"needs gcc, and `pip install --no-deps --target {folder} treelite==3.9.1`")
    return {**os.environ, "PYTHONPATH": str(folder)}
