"""Compile a forest for both gateway architectures, with the C compiler in the `ziglang` wheel."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...artifacts.compiled_trees import ARCHITECTURES
from ...artifacts.errors import BundleError
from .forest import Forest
from .layout import model_sources

# With no C library there is nothing for zig to build first, and nothing for a gateway to lack.
_LIBRARY = ("-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-fno-strict-aliasing")


def compile_forest(forest: Forest, architectures: Sequence[str] = ARCHITECTURES) -> dict[str, bytes]:
    sources = model_sources(forest)
    return {architecture: compile_c("kernel.c", architecture, _LIBRARY, sources) for architecture in architectures}


def compile_c(name: str, architecture: str, flags: Sequence[str], beside: Mapping[str, bytes]) -> bytes:
    """Compile the C file of this package called `name`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file, content in {name: Path(__file__).with_name(name).read_bytes(), **beside}.items():
            (folder / file).write_bytes(content)
        target = ["-target", f"{architecture}-linux-gnu.2.28", "-std=gnu23", "-O2", "-s"]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "ziglang", "cc", *target, *flags, name, "-o", "output"],
            cwd=folder,
            env={**os.environ, "ZIG_LOCAL_CACHE_DIR": str(folder / "cache")},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise BundleError(f"the compiler failed for {architecture}: {done.stderr.strip()}")
        return (folder / "output").read_bytes()
