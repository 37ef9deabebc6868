"""A trap or inform from a known device makes it be polled at once, and does nothing else."""

# ruff: noqa: SIM117 (a device is set up first, and then the site file that names it)

import contextlib
import socket
import subprocess

import pytest

from rackcast.adapters.snmp import traps
from tests.support.polled import Polling, write_site
from tests.support.processes import free_port, wait_for
from tests.support.snmp_agents import ScriptedAgent, snmpd

STATE = "1.3.6.1.4.1.476.1.42.3.4.3.1.0"
EVENT = ["0", "1.3.6.1.4.1.476.1.42.3.3.0.1", STATE, "i", "2"]
V3 = ["-v3", "-l", "authPriv", "-u", "monitor", "-a", "SHA-256", "-A", "auth-one", "-x", "AES", "-X", "privacy-one"]


def send(program, port, login, event=EVENT):
    """True if it was sent and, for an inform, acknowledged."""
    command = [program, "-m", "", "-t", "1", "-r", "9", *login, f"127.0.0.1:{port}", *event]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@contextlib.contextmanager
def listening(folder, snmp, port):
    """Nothing is polled on schedule after the first round."""
    schedule = f'[poll]\nstatus_s = 60\nanalog_s = 300\n[traps]\nhost = "127.0.0.1"\nport = {port}'
    with Polling(write_site(folder, schedule, f'[[crac]]\nid = "c"\nsnmp = {{ {snmp} }}')) as polling:
        wait_for(lambda: polling.rounds and polling.of("c"))
        yield polling


@pytest.mark.parametrize(
    ("program", "version", "event"),
    [
        ("snmptrap", "-v1", ["1.3.6.1.4.1.476", "127.0.0.1", "6", "1", "0", STATE, "i", "2"]),
        ("snmptrap", "-v2c", EVENT),
        ("snmpinform", "-v2c", EVENT),
    ],
)
def test_a_trap_brings_a_poll_and_only_the_poll_is_believed(tmp_path, program, version, event):
    port = free_port(socket.SOCK_DGRAM)
    with ScriptedAgent({STATE: 1}) as agent, listening(tmp_path, agent.link, port) as polling:
        for polls, state in ((2, 1), (3, 2)):  # the first trap's news of a stop is false
            wait_for(lambda polls=polls: len(polling.of("c", "status")) == polls - 1)
            agent.objects[STATE] = state
            assert send(program, port, [version, "-c", "public"], event)
            wait_for(lambda polls=polls: len(polling.of("c", "status")) == polls)
        assert [poll.values["running"] for poll in polling.of("c", "status")] == [1, 1, 0]


def test_a_wrong_community_an_unknown_source_and_noise_bring_no_poll(tmp_path, caplog):
    port = free_port(socket.SOCK_DGRAM)
    with ScriptedAgent({STATE: 1}) as agent, listening(tmp_path, agent.link, port) as polling:
        send("snmptrap", port, ["-v2c", "-c", "public", "--clientaddr=127.0.0.2"])
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.sendto(b"\x30\x03\x02\x01", ("127.0.0.1", port))
        send("snmptrap", port, ["-v2c", "-c", "guess"])
        assert not send("snmpinform", port, ["-v2c", "-c", "guess", "-t", "0.3", "-r", "0"])
        wait_for(lambda: "is ignored" in caplog.text)
        assert len(polling.of("c")) == 1
        assert caplog.text.count("is ignored") == 1


def test_version_3_traps_and_informs_need_the_device_s_whole_login(tmp_path, caplog):
    port, agent_port = free_port(socket.SOCK_DGRAM), free_port(socket.SOCK_DGRAM)
    snmp = f'host = "127.0.0.1", port = {agent_port}, user = "monitor", auth = "sha256", privacy = "aes128", '
    snmp += 'auth_password = "auth-one", privacy_password = "privacy-one"'
    sender = ["-e", "0x8000000001020304"]
    with snmpd(tmp_path / "a", agent_port, ["monitor SHA-256 auth-one AES privacy-one"]):
        with listening(tmp_path, snmp, port) as polling:
            for wrong in (["-u", "other"], ["-A", "auth-two"], ["-l", "noAuthNoPriv"], ["-v2c", "-c", "public"]):
                send("snmptrap", port, [*V3, *sender, *wrong])
            wait_for(lambda: "is ignored" in caplog.text)
            assert not send("snmpinform", port, [*V3, "-A", "auth-two", "-t", "0.3", "-r", "0"])
            assert len(polling.of("c")) == 1
            send("snmptrap", port, [*V3, *sender])
            wait_for(lambda: len(polling.of("c")) == 2)
            assert send("snmpinform", port, V3)
            wait_for(lambda: len(polling.of("c")) >= 3)


def test_a_trap_port_that_cannot_be_had_is_reported_and_tried_again(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(traps, "BIND_AGAIN_S", 0.05)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other, ScriptedAgent({STATE: 1}) as agent:
        other.bind(("127.0.0.1", 0))
        port = other.getsockname()[1]
        with listening(tmp_path, agent.link, port):
            assert "cannot listen for traps" in caplog.text
            other.close()
            assert send("snmpinform", port, ["-v2c", "-c", "public"])
