"""The programs that the demo runs, each ended when its block is left."""

import asyncio
import contextlib
import json
import logging
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from ...adapters.errors import InputError
from ..live import HOST

_PACKAGES = {"rackcast": "agent", "rackcast-export": "export"}


@contextlib.asynccontextmanager
async def started(log: Path, program: str, *words: object) -> AsyncIterator[subprocess.Popen[bytes]]:
    """Run one of our commands with this Python. Its own session keeps Ctrl-C from reaching it before we do."""
    code = f"from rackcast.{_PACKAGES[program]}.cli import main; raise SystemExit(main())"
    with log.open("ab") as output:
        command = [sys.executable, "-P", "-c", code, *map(str, words)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            await asyncio.to_thread(process.wait, 10)  # the broker keeps running, to take the daemon's last message
        except subprocess.TimeoutExpired:
            process.kill()


def failure(what: str, log: Path) -> InputError:
    return InputError(f"{what}. The log ends:\n" + "\n".join(log.read_text(errors="replace").splitlines()[-20:]))


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[int]:
    """Yields its port."""
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise InputError('the demo needs its extra: pip install ".[demo]", or run scripts/demo') from None
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}}, "plugins": anonymous})
    await broker.start()
    try:
        yield port
    finally:
        await broker.shutdown()


class Subscriber:
    """What any MQTT client would hear: every payload of each topic, with `heard`, the monotonic time of its arrival."""

    def __init__(self) -> None:
        self.topics: dict[str, list[dict[str, Any]]] = {}

    def latest(self, topic: str) -> dict[str, Any]:
        return self.topics.get(topic, [{}])[-1]

    @contextlib.asynccontextmanager
    async def listening(self, port: int, prefix: str) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def keep(topic: str, payload: dict[str, Any]) -> None:
            self.topics.setdefault(topic, []).append(payload)

        def on_connect(client: Client, *_: Any) -> None:
            client.subscribe([(prefix + topics, 0) for topics in ("event/#", "alert/#", "forecast/#")])

        def on_message(_client: Client, _data: None, message: MQTTMessage) -> None:
            payload = json.loads(message.payload or "{}") | {"heard": time.monotonic()}
            loop.call_soon_threadsafe(keep, message.topic.removeprefix(prefix), payload)

        client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect, client.on_message = on_connect, on_message
        client.connect_async(HOST, port)
        client.loop_start()
        try:
            yield
        finally:
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)
