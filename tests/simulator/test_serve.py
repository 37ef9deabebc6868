import shutil
import subprocess

import pytest
from gufo.snmp.sync import SnmpSession
from hypothesis import given
from hypothesis import strategies as st
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusIOException

from rackcast.agent.site import load_site
from rackcast.simulator import ber
from rackcast.simulator.cli import main
from rackcast.simulator.snmp_server import PduReading, answer
from tests.support.processes import wait_for
from tests.support.room import served_room

POWER = "1.3.6.1.4.1.318.1.1.26.4.3.1.5.1"
INLET = "1.3.6.1.4.1.318.1.1.26.10.2.2.1.8.1"


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    with served_room(tmp_path_factory.mktemp("room"), mqtt_port=1999, analog_s=1) as served:
        yield served


def pdu(room, community, timeout=10):
    return SnmpSession("127.0.0.1", port=room.snmp_port, community=community, timeout=timeout)


def test_the_site_file_names_every_device(room):
    site = load_site(room.config)
    assert [crac.modbus.port for crac in site.cracs] == room.modbus_ports
    assert (len(site.pdus), site.mqtt.port, site.poll.analog_s) == (52, 1999, 1)


def test_a_stop_shows_in_the_next_modbus_reply_and_warms_the_inlets(room):
    before = pdu(room, "A1-a").get(INLET)
    with ModbusTcpClient("127.0.0.1", port=room.modbus_ports[0], timeout=10) as client:
        state, supply, _, fan, *_ = client.read_input_registers(99, count=6).registers
        assert (state, fan) == (1, 850) and 180 < supply < 200
        assert client.read_input_registers(99, count=7).exception_code == 2
        assert client.write_register(99, 0).exception_code == 1
        applied = room.fault("stop all")
        assert client.read_input_registers(99).registers == [0]
    shown = room.shown()
    assert shown["device"] == "crac1" and shown["monotonic"] > applied["monotonic"]
    wait_for(lambda: pdu(room, "A1-a").get(INLET) > before + 3)
    room.fault("start all")


def test_silent_devices_do_not_answer_until_told_to(room):
    room.fault("silent crac2")
    room.fault("silent B1")
    client = ModbusTcpClient("127.0.0.1", port=room.modbus_ports[1], timeout=0.2, retries=0)
    with client, pytest.raises(ModbusIOException):
        client.read_input_registers(99)
    for community in ("B1-a", "public"):
        with pytest.raises(TimeoutError):
            pdu(room, community, 0.2).get(POWER)
    room.fault("answer all")
    assert pdu(room, "B1-a").get(POWER) == pytest.approx(pdu(room, "B1-b").get(POWER), rel=0.05)


def test_a_spike_lasts_one_poll(room):
    room.fault("spike C1 40")
    assert pdu(room, "C1-a").get(INLET) > 550
    wait_for(lambda: pdu(room, "C1-a").get(INLET) < 400)


def test_a_bad_fault_is_refused_and_the_room_goes_on(room):
    for text, cause in (("stop crac9", "no CRAC `crac9`"), ("stop", "cannot read")):
        with pytest.raises(AssertionError, match=cause):
            room.fault(text)
    assert pdu(room, "A1-b").get(INLET) == -1


@pytest.mark.skipif(not shutil.which("snmpbulkwalk"), reason="net-snmp is not installed")
def test_net_snmp_walks_the_same_objects_both_ways(room):
    def walk(program):
        command = [program, "-v2c", "-cA2-a", "-Onq", "-t10", f"127.0.0.1:{room.snmp_port}", ".1.3"]
        return dict(line.split(" ", 1) for line in subprocess.check_output(command, text=True).splitlines())

    objects = walk("snmpwalk")
    assert objects.keys() == walk("snmpbulkwalk").keys() > {f".{POWER}", f".{INLET}"}
    assert objects[".1.3.6.1.2.1.1.2.0"] == ".1.3.6.1.4.1.318.1.3.4.6"


def test_ports_in_use_and_a_real_site_file_are_refused(room, tmp_path, capsys):
    config = tmp_path / "site.toml"
    assert main(["serve", "--config", str(config), "--modbus-port", str(room.modbus_ports[0])]) == 1
    config.write_text("[site]\n")
    assert main(["serve", "--config", str(config), "--free-ports"]) == 1
    errors = capsys.readouterr().err
    assert "--free-ports" in errors and "not written by the simulator" in errors
    assert config.read_text() == "[site]\n"


@given(st.lists(st.integers(0, 2**32 - 1), max_size=20), st.integers(-(2**31), 2**32))
def test_identifiers_and_integers_survive_encoding(arcs, number):
    (_, name), (_, value) = ber.fields(ber.oid((1, 3, *arcs)) + ber.integer(number))
    assert (ber.parse_oid(name), int.from_bytes(value, signed=True)) == ((1, 3, *arcs), number)


@given(st.integers(0, 40), st.integers(0, 3), st.binary(max_size=3))
def test_a_garbled_request_is_answered_in_good_form_or_ignored(at, lost, inserted):
    request = bytes.fromhex("302602010104067075626c6963a519020101020100020105300e300c06082b060102010101000500")
    reply = answer(request[:at] + inserted + request[at + lost :], lambda _: PduReading("A1-a", 1.0, 20.0))
    assert reply or inserted or lost
    assert reply is None or [tag for tag, _ in ber.fields(reply)] == [ber.SEQUENCE]
