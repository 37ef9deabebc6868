"""Recordings of real devices, served by snmpsim, must give the readings that are known for them."""

import csv
from collections import defaultdict

import pytest

from tests.support.broker import broker_with_subscriber
from tests.support.daemon import Daemon
from tests.support.paths import SHARED, needs_shared
from tests.support.polled import check, pdu, values_of, write_site
from tests.support.snmp_agents import snmpsim

pytestmark = needs_shared

RECORDINGS = sorted((SHARED / "devices" / "recordings").glob("*.snmprec"))
PROBES = {"temperature": "temperature_c", "humidity": "humidity_pct"}
COOLING = {
    "supply_temperature": "supply_c",
    "return_temperature": "return_c",
    "control_temperature": "control_c",
    "room_temperature": "room_c",
    "inlet_temperature": "rack_inlet_c",
    "setpoint": "setpoint_c",
    "humidity": "humidity_pct",
    "return_humidity": "humidity_pct",
    "fan_speed": "fan_pct",
    "valve": "valve_pct",
    "cooling_capacity": "cooling_pct",
}
COOLING_FAMILIES = ("liebert-lgp", "apc-inrow", "apc-cooling", "stulz")


def expected_rows(recording):
    with (SHARED / "devices" / "expected.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"] == recording.name]
    return [row for row in rows if row["quantity"] not in ("outlet_power", "phase_power", "power_legacy")]


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    with snmpsim(RECORDINGS, tmp_path_factory.mktemp("snmpsim")) as port:
        yield lambda name: f'host = "127.0.0.1", port = {port}, community = "{name}", timeout_s = 10'


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "recording", [each for each in RECORDINGS if not each.name.startswith(COOLING_FAMILIES)], ids=lambda each: each.stem
)
def test_a_pdu_or_probe_gives_its_readings_and_no_others(link, tmp_path, recording, version):
    wanted = {}
    for row in expected_rows(recording):
        if row["expected"] and row["quantity"] == "power":
            wanted["power_kw"] = wanted.get("power_kw", 0) + float(row["expected"]) / 1000
        elif row["expected"]:
            wanted[f"{PROBES[row['quantity'].removeprefix('inlet_')]}.{row['index']}"] = float(row["expected"])
    (device,) = check(write_site(tmp_path, pdu("p", f"{link(recording.stem)}, version = {version}")))[1]["devices"]
    assert device["ok"], device
    assert device["profile"].startswith(recording.stem.partition("_")[0].replace("-fragment", ""))
    readings = {signal: value for signal, value in values_of(device).items() if value is not None}
    assert readings == pytest.approx(wanted, rel=3e-4)


@pytest.mark.parametrize(
    "recording", [each for each in RECORDINGS if each.name.startswith(COOLING_FAMILIES)], ids=lambda each: each.stem
)
def test_a_cooling_unit_gives_its_readings(link, tmp_path, recording):
    units = defaultdict(dict)
    for row in expected_rows(recording):
        unit = f', unit = "{row["index"]}"' if recording.name.startswith("stulz") else ""
        units[unit][COOLING[row["quantity"]]] = float(row["expected"])
    cracs = [f'[[crac]]\nid = "c{n}"\nsnmp = {{ {link(recording.stem)}{unit} }}' for n, unit in enumerate(units)]
    status, report = check(write_site(tmp_path, *cracs))
    assert status == 0, report
    for device, (unit, wanted) in zip(report["devices"], units.items(), strict=True):
        values = values_of(device)
        assert {signal: values.get(signal) for signal in wanted} == wanted
        assert values["running"] == ("1.3.1" not in unit)
        assert ("supply_c" in values) == ("supply_c" in wanted)


def test_the_daemon_publishes_a_real_pdu_s_power_and_nothing_for_its_empty_port(link, tmp_path):
    with broker_with_subscriber(tmp_path) as (broker, subscriber):
        head = f'[site]\nname = "hall"\nstate_dir = "state"\n[mqtt]\nport = {broker.port}\n[poll]\nanalog_s = 0.5'
        with Daemon(write_site(tmp_path, head, pdu("p", link("apc-rpdu2_ap8641")))):
            heard = subscriber.wait("telemetry/p", lambda payload: payload["values"].get("power_kw"))
    assert heard.payload["values"] == {"power_kw": 1.21, "temperature_c.1": None, "humidity_pct.1": None}
