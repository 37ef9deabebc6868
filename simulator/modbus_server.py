"""A CRAC's read-only Modbus TCP server. It shares no code with the client that it tests."""

import asyncio
import struct
from collections.abc import Callable, Mapping
from typing import Any

FIRST_ADDRESS = 99
STOPPED, RUNNING, STANDBY = 0, 1, 2
NO_READING = -32768
# The registers after the run state, in tenths.
ANALOG_SIGNALS = ("supply_c", "return_c", "fan_pct", "cooling_kw", "setpoint_c")
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_VALUE = 1, 2, 3


def site_points() -> dict[str, Any]:
    """The register map, as a site file gives it."""
    state = {"table": "input", "address": FIRST_ADDRESS, "type": "uint16", "on": [RUNNING], "standby": [STANDBY]}
    analog = {"table": "input", "type": "int16", "scale": 0.1, "missing": [NO_READING]}
    return {"points.running": state} | {
        f"points.{signal}": {"address": FIRST_ADDRESS + 1 + offset, **analog}
        for offset, signal in enumerate(ANALOG_SIGNALS)
    }


class CracRegisters:
    """What one unit shows. `on_shown` is called once, just before the next reply that holds the run state."""

    def __init__(self) -> None:
        self.words: bytes | None = None  # None while it is silent
        self.on_shown: Callable[[], None] | None = None

    def show(self, values: Mapping[str, float]) -> None:
        state = STANDBY if values["standby"] == 1 else RUNNING if values["running"] == 1 else STOPPED
        tenths = [10 * values[signal] for signal in ANALOG_SIGNALS]
        words = [round(value) if abs(value) < 32767 else NO_READING for value in tenths]
        self.words = struct.pack(f">{1 + len(words)}h", state, *words) if values["running"] in (0, 1) else None

    def answer(self, request: bytes) -> bytes | None:
        """Holding and input registers are the same."""
        if self.words is None:
            return None
        function, address, count = request[0], int.from_bytes(request[1:3]), int.from_bytes(request[3:])
        first = address - FIRST_ADDRESS
        if function not in (3, 4):
            return bytes([function | 0x80, _ILLEGAL_FUNCTION])
        if len(request) != 5 or not 1 <= count <= 125:
            return bytes([function | 0x80, _ILLEGAL_VALUE])
        if first < 0 or 2 * (first + count) > len(self.words):
            return bytes([function | 0x80, _ILLEGAL_ADDRESS])
        if first == 0 and self.on_shown:
            shown, self.on_shown = self.on_shown, None
            shown()
        return bytes([function, 2 * count]) + self.words[2 * first : 2 * (first + count)]


class ModbusConnection(asyncio.Protocol):
    def __init__(self, registers: CracRegisters) -> None:
        self._registers = registers
        self._received = b""

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= 7:
            transaction, protocol, length, unit = struct.unpack_from(">HHHB", self._received)
            if protocol != 0 or not 2 <= length <= 254:
                return self._transport.close()
            if len(self._received) < 6 + length:
                return None
            request, self._received = self._received[7 : 6 + length], self._received[6 + length :]
            if reply := self._registers.answer(request):
                self._transport.write(struct.pack(">HHHB", transaction, 0, len(reply) + 1, unit) + reply)
