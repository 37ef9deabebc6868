"""CPU per value of the whole daemon, beside collectd (Modbus) and prometheus-snmp-exporter (SNMP), in one run.

    python -m benchmarks.polling_cost [--seconds 20]

Each program reads 20 devices of 50 values once a second on loopback. Needs Debian's collectd-core, libmodbus5,
libmosquitto1, prometheus-snmp-exporter, snmpd and mosquitto.

Not like for like: rackcast also runs its engine, stores history, reads run states and probe statuses, and sends a
message a device. collectd makes a request and a message for each value. The exporter answers HTTP and sends no MQTT.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.broker import Broker, Subscriber
from tests.support.daemon import Daemon
from tests.support.modbus_device import ModbusDevice
from tests.support.polled import RUNNING, crac, pdu, register, write_site
from tests.support.processes import accepts, free_port, running, wait_for
from tests.support.snmp_agents import POWER, PROBES

DEVICES, VALUES = 20, 50
WARM_UP_S = 4
SIGNALS = {"supply_c": 180, "return_c": 290, "fan_pct": 800, "cooling_kw": 300, "setpoint_c": 180}


def cpu_s(pid: int) -> float:
    """To the nanosecond, over all its threads."""
    return time.clock_gettime((~pid << 3) | 2)  # Linux's id for another process's CPU clock


def cost(pid: int, seconds: int, each_second: Callable[[], int]) -> float:
    """CPU ms per 1,000 values. `each_second` returns how many values have arrived since its last call."""
    started, values, began_cpu_s = time.monotonic() + 0.5, 0, 0.0
    for second in range(WARM_UP_S + seconds + 1):
        time.sleep(max(0.0, started + second - time.monotonic()))
        values += each_second()
        if second == WARM_UP_S:
            values, began_cpu_s = 0, cpu_s(pid)
    assert values >= 0.9 * DEVICES * (VALUES - 1) * seconds, f"only {values} values arrived"
    return (cpu_s(pid) - began_cpu_s) * 1e6 / values


def rackcast_cost(folder: Path, broker: Broker, devices: list[str], seconds: int) -> float:
    head = f'[site]\nname = "bench"\nstate_dir = "state"\n[mqtt]\nport = {broker.port}\n[poll]\nanalog_s = 1'
    with (
        Subscriber(broker.port, ("rackcast/+/telemetry/#",)) as heard,
        Daemon(write_site(folder, head, *devices)) as daemon,
    ):

        def arrived() -> int:
            batch, heard.heard = heard.heard, []
            return sum(value is not None for each in batch for value in json.loads(each.raw)["values"].values())

        wait_for(arrived, what="telemetry")
        assert daemon.process
        return cost(daemon.process.pid, seconds, arrived)


def collectd_cost(folder: Path, broker: Broker, ports: list[int], seconds: int) -> float:
    lines = [f'Interval 1\nHostname "bench"\nFQDNLookup false\nBaseDir "{folder}"\nPIDFile "{folder}/collectd.pid"']
    lines += ['TypesDB "/usr/share/collectd/types.db"\nLoadPlugin modbus\nLoadPlugin mqtt\n<Plugin modbus>']
    data = '<Data "r{0}">\nRegisterBase {0}\nRegisterType Int16\nRegisterCmd ReadInput\n'
    data += 'Type gauge\nInstance "r{0}"\n</Data>'
    lines += [data.format(address) for address in range(VALUES)]
    collect = "\n".join(f'Collect "r{address}"' for address in range(VALUES))
    lines += [f'<Host "d{p}">\nAddress "127.0.0.1"\nPort "{p}"\n<Slave 1>\n{collect}\n</Slave>\n</Host>' for p in ports]
    lines += [
        f'</Plugin>\n<Plugin mqtt>\n<Publish "out">\nHost "127.0.0.1"\nPort {broker.port}\n</Publish>\n</Plugin>\n'
    ]
    (folder / "collectd.conf").write_text("\n".join(lines))
    command = ("/usr/sbin/collectd", "-f", "-C", folder / "collectd.conf")
    with Subscriber(broker.port, ("collectd/#",)) as heard, running(*command, stderr=subprocess.DEVNULL) as process:

        def arrived() -> int:
            batch, heard.heard = heard.heard, []
            return len(batch)

        return cost(process.pid, seconds, arrived)


def modbus_costs(folder: Path, broker: Broker, seconds: int) -> tuple[float, float]:
    names = [*SIGNALS, *(f"p{n}" for n in range(VALUES - 1 - len(SIGNALS)))]
    registers = {0: 1} | {n: SIGNALS.get(name, random.randrange(1000)) for n, name in enumerate(names, 1)}
    points = [register(name, n, 'type = "int16", scale = 0.1') for n, name in enumerate(names, 1)]
    with contextlib.ExitStack() as stack:
        devices = [stack.enter_context(ModbusDevice(registers)) for _ in range(DEVICES)]
        cracs = [crac(f"c{n}", device.link, RUNNING, *points) for n, device in enumerate(devices)]
        ours = rackcast_cost(folder, broker, [*cracs, '[[rack]]\nid = "A1"'], seconds)
        return ours, collectd_cost(folder, broker, [device.port for device in devices], seconds)


def exporter_cost(folder: Path, ports: list[int], seconds: int) -> float:
    columns = {"power": POWER, "temperature": f"{PROBES}.8", "humidity": f"{PROBES}.10"}
    index = [{"labelname": "row", "type": "gauge"}]
    metrics = [{"name": f"pdu_{name}", "oid": oid, "type": "gauge", "indexes": index} for name, oid in columns.items()]
    (folder / "snmp.yml").write_text(json.dumps({"pdu": {"walk": list(columns.values()), "metrics": metrics}}))
    port = free_port()
    options = (f"--config.file={folder}/snmp.yml", f"--web.listen-address=127.0.0.1:{port}", "--log.level=error")
    with running("prometheus-snmp-exporter", *options) as process:
        wait_for(lambda: accepts(port), what="the exporter")
        scraper = http.client.HTTPConnection("127.0.0.1", port)

        def scrape(target: int) -> int:
            scraper.request("GET", f"/snmp?module=pdu&target=127.0.0.1:{target}")
            return scraper.getresponse().read().count(b"\npdu_")

        return cost(process.pid, seconds, lambda: sum(map(scrape, ports)))


def snmp_costs(folder: Path, broker: Broker, seconds: int) -> tuple[float, float]:
    """Each PDU gives its power, 25 temperatures and 24 humidities."""
    objects = {f"{POWER}.1": 150}
    for row in range(1, 26):
        objects |= {f"{PROBES}.6.{row}": 2, f"{PROBES}.8.{row}": 200 + row}
        objects |= {f"{PROBES}.10.{row}": 40} if row < 25 else {}
    lines = ["rocommunity public 127.0.0.1", *(f"override .{oid} integer {value}" for oid, value in objects.items())]
    (folder / "agent.conf").write_text("\n".join(lines) + "\n")
    ports = list({free_port(socket.SOCK_DGRAM) for _ in range(2 * DEVICES)})[:DEVICES]
    command = [
        "/usr/sbin/snmpd",
        "-f",
        "-C",
        "-c",
        folder / "agent.conf",
        "-Lf",
        os.devnull,
        "-I",
        "override,vacm_conf",
    ]
    environment = os.environ | {"MIBS": "", "SNMP_PERSISTENT_DIR": str(folder)}
    with running(*command, ",".join(f"udp:127.0.0.1:{port}" for port in ports), env=environment):
        pdus = [pdu(f"p{port}", f'host = "127.0.0.1", port = {port}', "inlets = [1, 2, 3]") for port in ports]
        return rackcast_cost(folder, broker, pdus, seconds), exporter_cost(folder, ports, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=20, help="measured for each program")
    seconds = parser.parse_args().seconds
    for protocol, peer, measure in (("Modbus", "collectd", modbus_costs), ("SNMP", "snmp_exporter", snmp_costs)):
        with tempfile.TemporaryDirectory() as name, Broker(Path(name)) as broker:
            ours, theirs = measure(Path(name), broker, seconds)
        print(
            f"{protocol}, CPU ms per 1,000 values: rackcast {ours:.1f}, {peer} {theirs:.1f}, ratio {ours / theirs:.2f}"
        )


if __name__ == "__main__":
    main()
