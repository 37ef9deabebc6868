"""What the status page costs the daemon, and how long `watch` and `report` take: python -m benchmarks.views [RACKS]"""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.broker import Subscriber, broker_with_subscriber
from tests.support.daemon import Daemon, set_key
from tests.support.paths import BIN
from tests.support.processes import free_port
from tests.support.room import ServedRoom, served_room
from tests.support.staged_page import fetch

PATHS = ("/api/room", "/metrics", "/api/plan", "/")
SETTLE_S, STOPS = 8.0, 9


def stop_to_event_ms(room: ServedRoom, subscriber: Subscriber) -> float:
    """The median, from the Modbus reply that shows a change to its event at a subscriber."""
    delays_ms = []
    for number in range(STOPS):
        start, state = len(subscriber.heard), ("stopped", "running")[number % 2]
        room.fault(f"{'start' if number % 2 else 'stop'} crac1")
        shown = room.shown()["monotonic"]
        delays_ms.append(1000 * (subscriber.wait("event/crac/crac1", start=start, state=state).monotonic - shown))
    room.fault("start crac1")
    room.shown()
    return statistics.median(delays_ms)


def under_load(port: int, measure: Callable[[], float]) -> float:
    """Four clients ask as fast as they are answered, while 24 more ask and never read."""
    stalled = [socket.create_connection(("127.0.0.1", port)) for _ in range(24)]
    for client in stalled:
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    with ThreadPoolExecutor(len(PATHS) + 1) as pool:
        result = pool.submit(measure)

        def ask(path: str) -> None:
            while not result.done():
                fetch(port, path)

        list(pool.map(ask, PATHS))
    for client in stalled:
        client.close()
    return result.result()


def seconds(*command: object) -> float:
    began = time.monotonic()
    subprocess.run(list(map(str, command)), capture_output=True, check=command[1] != "watch")
    return time.monotonic() - began


def main(racks: int, folder: Path) -> None:
    with (
        broker_with_subscriber(folder) as (broker, subscriber),
        served_room(folder, mqtt_port=broker.port, racks=racks, status_s=0.2) as room,
    ):
        with Daemon(room.config) as daemon:
            time.sleep(SETTLE_S)
            event_ms = stop_to_event_ms(room, subscriber)
            off_mb = daemon.usage()["resident_mb"]
            print(f"page off: {off_mb:.1f} MB; stop to event {event_ms:.1f} ms")
        set_key(room.config, "page", "port", port := free_port())
        with Daemon(room.config) as daemon:
            time.sleep(SETTLE_S)
            for path in PATHS[:2]:
                before_s, sizes = daemon.usage()["cpu_s"], [len(fetch(port, path).text) for _ in range(200)]
                print(f"{path}: {sizes[-1] / 1000:.0f} kB, {5 * (daemon.usage()['cpu_s'] - before_s):.1f} ms of CPU")
            event_ms = under_load(port, lambda: stop_to_event_ms(room, subscriber))
            print(f"page flooded: {daemon.usage()['resident_mb'] - off_mb:+.1f} MB; stop to event {event_ms:.1f} ms")
            print(f"watch --once: {seconds(BIN / 'rackcast', 'watch', '--once', '--port', broker.port):.1f} s")
    seconds(BIN / "rackcast-sim", "history", "--out", folder / "day", "--days", 1, "--stops", 1, "--racks", racks)
    report = ("report", "--config", folder / "day/site.toml", "--out", folder / "day.html", folder / "day/history.csv")
    print(f"report, replaying a day: {seconds(BIN / 'rackcast-export', *report):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 26, Path(scratch))
