"""The daemon against a recording of a real PDU."""

from tests.support.broker import broker_with_subscriber
from tests.support.daemon import Daemon
from tests.support.paths import SHARED, needs_shared
from tests.support.snmp_agents import snmpsim

SITE = """
site = {{ name = "hall", state_dir = "state" }}
mqtt = {{ port = {broker} }}
poll = {{ analog_s = 0.5 }}
rack = [{{ id = "A1" }}]

[[pdu]]
id = "A1-a"
rack = "A1"
snmp = {{ host = "127.0.0.1", port = {agent}, community = "{community}" }}
inlets = "all"
"""


@needs_shared
def test_an_ap8641_with_no_probe_gives_its_power_and_no_temperature(tmp_path):
    recording = SHARED / "devices/recordings/apc-rpdu2_ap8641.snmprec"
    with broker_with_subscriber(tmp_path) as (broker, heard), snmpsim([recording], tmp_path) as agent:
        config = tmp_path / "site.toml"
        config.write_text(SITE.format(broker=broker.port, agent=agent, community=recording.stem))
        with Daemon(config):
            values = heard.wait("telemetry/A1-a", lambda telemetry: any(telemetry["values"].values())).payload["values"]
            assert {signal: value for signal, value in values.items() if value is not None} == {"power_kw": 1.21}
            assert heard.wait("alert/sla").payload["state"] == "unknown"
