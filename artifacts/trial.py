"""Try a bundle in a child process, where a crash or a hang costs nothing."""

import signal
import subprocess
import sys
from pathlib import Path

from .bundle import Bundle, read_bundle
from .errors import BundleError

TIME_LIMIT_S = 30.0  # a small board that is busy starting up needs over ten seconds
_PASSED = "passed "
_REFUSED = "refused "
_tried: set[str] = set()  # so that a reload spends no process on a bundle that has not changed


def try_in_child(bundle: Bundle) -> None:
    """Raise unless this very bundle loads and passes its check vectors in time."""
    if bundle.digest in _tried:
        return
    command = [sys.executable, "-P", "-m", __name__, str(bundle.folder)]
    try:
        child = subprocess.run(command, capture_output=True, timeout=TIME_LIMIT_S, text=True, errors="replace")
    except subprocess.TimeoutExpired:
        raise BundleError(f"its check vectors did not finish in {TIME_LIMIT_S:g} s") from None
    except OSError as error:
        raise BundleError(f"no process could be started for its check vectors: {error}") from None
    if child.returncode < 0:
        raise BundleError(f"it crashed on its check vectors ({signal.strsignal(-child.returncode)})")
    verdict = (child.stdout.splitlines() or child.stderr.splitlines() or ["no answer"])[-1]
    if verdict.startswith(_REFUSED):
        raise BundleError(verdict.removeprefix(_REFUSED))
    if verdict != _PASSED + bundle.digest:
        cause = "it changed meanwhile" if verdict.startswith(_PASSED) else verdict
        raise BundleError(f"its check vectors could not be run: {cause}")
    _tried.add(bundle.digest)


def _verdict(folder: Path) -> str:
    try:
        bundle = read_bundle(folder)
        bundle.open()
    except BundleError as error:
        return _REFUSED + " ".join(str(error).split())
    return _PASSED + bundle.digest


if __name__ == "__main__":
    print("\n" + _verdict(Path(sys.argv[1])))
