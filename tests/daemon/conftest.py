import contextlib
import sqlite3

import pytest

from tests.support.broker import broker_with_subscriber
from tests.support.room import served_room


class Hall:
    """A small simulated room that is polled fast, a persistent broker, and a subscriber."""

    def __init__(self, folder, broker, subscriber, room):
        self.broker, self.subscriber, self.room = broker, subscriber, room
        self.config, self.state_dir = room.config, folder / "sim-state"

    def outbox_size(self):
        with contextlib.closing(sqlite3.connect(f"file:{self.state_dir}/state.db?mode=ro", uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM outbox").fetchone()[0]

    def assert_warns(self):
        self.subscriber.wait("alert/sla", state="ok")
        self.room.fault("stop all")
        self.subscriber.wait("event/crac/crac1", state="stopped")
        self.subscriber.wait("alert/sla", state="predicted", severity="page")

    def agent_problem(self, text, start=0):
        """Wait until `alert/agent` has a problem that says this."""
        return self.subscriber.wait("alert/agent", lambda alert: text in str(alert["problems"]), start)


@pytest.fixture
def hall(tmp_path):
    with (
        broker_with_subscriber(tmp_path, persistent=True) as (broker, subscriber),
        served_room(tmp_path, mqtt_port=broker.port, racks=4, cracs=2, status_s=0.2, analog_s=0.4) as room,
    ):
        yield Hall(tmp_path, broker, subscriber, room)
