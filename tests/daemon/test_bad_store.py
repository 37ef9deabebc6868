"""Whatever is wrong with the state folder, the agent starts, warns and says so."""

import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.paths import BIN

UNSHARE = ("unshare", "--map-root-user", "--mount")
needs_mounts = pytest.mark.skipif(
    subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0, reason="no private mounts here"
)


def on_small_disk(hall, then):
    """The program, with a 2 MB file system of its own on the state folder."""
    hall.state_dir.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size=2m none "$0" && {then}; exec "$@"'
    return (*UNSHARE, "sh", "-c", script, hall.state_dir, BIN / "rackcast")


def test_corrupt_files_are_set_aside(hall):
    hall.state_dir.mkdir(exist_ok=True)
    for name in ("state.db", "history.db"):
        (hall.state_dir / name).write_bytes(b"noise" * 5000)
    with Daemon(hall.config) as daemon:
        hall.agent_problem("state.db.bad")
        hall.agent_problem("history.db.bad")
        hall.assert_warns()
        assert daemon.stop() == 0
    assert (hall.state_dir / "state.db.bad").read_bytes() == b"noise" * 5000
    export = subprocess.check_output([BIN / "rackcast", "history", "--config", hall.config], text=True)
    assert "A1.inlet_c" in export


def test_a_state_folder_that_cannot_be_made(hall):
    hall.state_dir.write_text("a file in the way")
    with Daemon(hall.config) as daemon:
        hall.agent_problem("running from memory")
        hall.assert_warns()
        assert daemon.stop() == 0


@needs_mounts
def test_a_read_only_disk(hall):
    with Daemon(hall.config, on_small_disk(hall, 'mount -o remount,ro "$0"')) as daemon:
        hall.agent_problem("read-only")
        hall.assert_warns()
        assert daemon.stop() == 0
    assert daemon.log.count("WARNING state.db") == 1


@needs_mounts
def test_a_full_disk_spools_in_memory_and_is_used_again_when_it_has_room(hall):
    hall.broker.stop()
    with Daemon(hall.config, on_small_disk(hall, 'cat /dev/zero 2>&- >"$0/filler"')) as daemon:
        daemon.wait_log("full")
        hall.room.fault("stop all")
        daemon.wait_log("alert/sla: page")
        hall.broker.start()
        hall.subscriber.wait("replayed/alert/sla", severity="page")
        hall.agent_problem("full")
        Path(f"/proc/{daemon.process.pid}/root{hall.state_dir}/filler").unlink()
        daemon.wait_log("state.db: working again")
        daemon.wait_log("history.db: working again")
