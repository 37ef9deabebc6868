"""The unit, the example site file and the installer's refusals."""

import shutil
import subprocess

import pytest

from rackcast.agent.cli import main
from tests.support.paths import BIN, ROOT

SYSTEMD = ROOT / "systemd"
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def analyse(folder, *words, edit=("", "")):
    text = (SYSTEMD / "rackcast.service").read_text().replace("/opt/rackcast/current/bin", str(BIN))
    (folder / "rackcast.service").write_text(text.replace(*edit))
    return subprocess.run(["systemd-analyze", *words, folder / "rackcast.service"], capture_output=True, text=True)


@needs_systemd
def test_the_unit_is_valid(tmp_path):
    verify = ("verify", "--recursive-errors=no")
    result = analyse(tmp_path, *verify)
    assert result.returncode == 0, result.stderr
    assert analyse(tmp_path, *verify, edit=("WatchdogSec", "WatchdogSecs")).returncode != 0


@needs_systemd
def test_the_unit_is_exposed_no_more_than_2_0(tmp_path):
    result = analyse(tmp_path, "security", "--offline=true", "--threshold=20")
    assert result.returncode == 0, result.stdout


def test_the_example_site_file_is_valid_as_installed(tmp_path):
    (tmp_path / "models").mkdir()
    assert main(["check", "--offline", "--config", shutil.copy(SYSTEMD / "site.toml", str(tmp_path))]) == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["install.sh", "--wheels"], "usage:"),
        (["install.sh", "--wheels", "."], "not a folder made by make-wheels.sh"),
        (["make-wheels.sh", "riscv64", "out"], "usage:"),
        (["make-wheels.sh", "aarch64", "."], "not empty"),
    ],
)
def test_the_scripts_refuse_bad_arguments(tmp_path, command, cause):
    (tmp_path / "notes.txt").touch()
    result = subprocess.run([SYSTEMD / command[0], *command[1:]], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, cause in result.stderr) == (1, True)
