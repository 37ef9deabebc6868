"""Kill the daemon and take its broker away at random, while a rack keeps crossing its limit. No alert may be lost.

    python -m benchmarks.faults --faults 200

The truth is what was done to the room, so an alert that was never raised counts as lost too.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path

from tests.support.broker import Broker, Subscriber, broker_with_subscriber
from tests.support.daemon import Daemon
from tests.support.processes import wait_for
from tests.support.room import ServedRoom, served_room

POLL_S = 0.1
NOTICE_S = 1.5
LOGGED = {"breached": "WARNING alert/sla: page", "ok": "INFO alert/sla:"}


def inject(count: int, dice: random.Random, room: ServedRoom, broker: Broker, daemon: Daemon) -> list[str]:
    """Returns the states that the room went through."""
    truth, done = ["ok"], Counter[str]()
    while done.total() < count:
        if not broker.process and dice.random() < 0.4:
            broker.start()
        truth.append(state := "breached" if truth[-1] == "ok" else "ok")
        lines = daemon.log.count(LOGGED[state])
        room.fault("mend A1" if state == "ok" else "jump A1 15")
        time.sleep(dice.uniform(0, 3 * POLL_S))  # around the moment at which the alert is raised, sent and stored
        if broker.process and dice.random() < 0.5:
            done["broker outages"] += 1
            broker.stop()
        else:
            done["kills" if broker.process else "kills inside an outage"] += 1
            starts = daemon.log.count("INFO started")
            daemon.stop(signal.SIGKILL)
            lines = daemon.log.count(LOGGED[state])
            daemon.start()
            daemon.wait_log("INFO started", starts + 1)
        # The room holds each state until a running daemon has had the time to see it.
        deadline = time.monotonic() + NOTICE_S
        while daemon.log.count(LOGGED[state]) == lines and time.monotonic() < deadline:
            time.sleep(0.02)
    print(", ".join(f"{number} {kind}" for kind, number in done.items()))
    return truth


def judge(truth: list[str], heard: Subscriber) -> bool:
    live = [each.payload for each in heard.on("alert/sla")]
    replayed = [each.payload for each in heard.on("replayed/alert/sla")]
    by_seq = {alert["seq"]: alert for alert in live + replayed}
    states = [state for state, _ in groupby(by_seq[seq]["state"] for seq in sorted(by_seq))]
    backward = sum(later["seq"] < earlier["seq"] for earlier, later in pairwise(live))
    incidents = {alert["incident"] for alert in by_seq.values() if alert["severity"] == "page"}
    only_replayed = by_seq.keys() - {alert["seq"] for alert in live}
    print(f"{len(truth)} states of the room, {len(states)} received, {len(only_replayed)} alerts only by replay")
    print(f"the same states in the same order: {states == truth}")
    print(f"steps back in time on the live topic: {backward}; incidents that paged: {len(incidents)}")
    return states == truth and not backward


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        broker_with_subscriber(Path(scratch), persistent=True) as (broker, heard),
        served_room(Path(scratch), mqtt_port=broker.port, racks=2, cracs=2, status_s=1, analog_s=POLL_S) as room,
        Daemon(room.config) as daemon,
    ):
        heard.wait("alert/sla", state="ok")
        truth = inject(args.faults, random.Random(args.seed), room, broker, daemon)
        if not broker.process:
            broker.start()
        last = len(heard.heard)
        wait_for(lambda: len(heard.on("telemetry/A1-a", last)) > 50)
        return 0 if judge(truth, heard) else 1


if __name__ == "__main__":
    sys.exit(main())
