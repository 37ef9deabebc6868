"""CPU that `rackcast-sim serve` uses, idle and for each SNMP request, so that it can be kept apart from the daemon's.

python -m benchmarks.simulator --racks 2000
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil
from gufo.snmp.sync import SnmpSession

from tests.support.room import served_room

OIDS = [f"1.3.6.1.4.1.318.1.1.26.{tail}.1" for tail in ("4.3.1.5", "10.2.2.1.6", "10.2.2.1.8", "10.2.2.1.10")]
REQUESTS = 20_000
IDLE_S = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--racks", type=int, default=2000)
    racks = parser.parse_args().racks
    with tempfile.TemporaryDirectory() as folder, served_room(Path(folder), racks=racks) as room:
        server = psutil.Process(room.process.pid)
        session = SnmpSession("127.0.0.1", port=room.snmp_port, community="A1-a")
        start_s = sum(server.cpu_times()[:2])
        time.sleep(IDLE_S)
        idle_s = sum(server.cpu_times()[:2])
        for _ in range(REQUESTS):
            session.get_many(OIDS)
        request_us = 1e6 * (sum(server.cpu_times()[:2]) - idle_s) / REQUESTS
    print(f"{racks} racks: {(idle_s - start_s) / IDLE_S:.1%} of a core idle, {request_us:.0f} µs for each SNMP request")


if __name__ == "__main__":
    main()
