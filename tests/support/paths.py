"""Where tests find the programs and the optional outside data."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="third-party data in ../shared is absent")
