"""Many APC rack PDUs behind one SNMP v2c port, told apart by their community."""

import asyncio
import bisect
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from . import ber

GET, GET_NEXT, RESPONSE, SET, GET_BULK = 0xA0, 0xA1, 0xA2, 0xA3, 0xA5
_TOO_BIG, _NOT_WRITABLE = 1, 17
_NO_SUCH_OBJECT, _END_OF_MIB = b"\x80\x00", b"\x82\x00"
MOST_BINDINGS = 200

_SYSTEM = (1, 3, 6, 1, 2, 1, 1)
_APC = (1, 3, 6, 1, 4, 1, 318)
_DEVICE, _PHASE, _PROBE = ((*_APC, 1, 1, 26, *table, 1) for table in ((4, 3), (6, 3), (10, 2, 2)))


@dataclass(slots=True)
class PduReading:
    name: str
    power_kw: float
    inlet_c: float | None  # None: nothing is plugged into the probe port


Value = bytes | Callable[[PduReading], bytes]
_STARTED = time.monotonic()


def _name(pdu: PduReading) -> bytes:
    return ber.wrap(ber.TEXT, pdu.name.encode())


def _power(pdu: PduReading) -> bytes:
    return ber.integer(round(100 * pdu.power_kw))


_MIB: dict[ber.Oid, Value] = {
    (*_SYSTEM, 1, 0): ber.wrap(ber.TEXT, b"Simulated APC rack PDU (rPDU2)"),
    (*_SYSTEM, 2, 0): ber.oid((*_APC, 1, 3, 4, 6)),
    (*_SYSTEM, 3, 0): lambda _: ber.integer(int(100 * (time.monotonic() - _STARTED)) % 2**32, ber.TIME_TICKS),
    (*_SYSTEM, 4, 0): ber.wrap(ber.TEXT, b""),
    (*_SYSTEM, 5, 0): _name,
    (*_SYSTEM, 6, 0): ber.wrap(ber.TEXT, b""),
    (*_DEVICE, 1, 1): ber.integer(1),
    (*_DEVICE, 2, 1): ber.integer(1),
    (*_DEVICE, 3, 1): _name,
    (*_DEVICE, 5, 1): _power,
    (*_PHASE, 1, 1): ber.integer(1),
    (*_PHASE, 7, 1): _power,
    (*_PROBE, 1, 1): ber.integer(1),
    (*_PROBE, 3, 1): ber.wrap(ber.TEXT, b"inlet"),
    (*_PROBE, 5, 1): lambda pdu: ber.integer(4 if pdu.inlet_c is None else 1),  # not installed, or temperature only
    (*_PROBE, 6, 1): lambda pdu: ber.integer(1 if pdu.inlet_c is None else 2),  # not installed, or communicating
    (*_PROBE, 7, 1): lambda pdu: ber.integer(-1 if pdu.inlet_c is None else round(18 * pdu.inlet_c + 320)),
    (*_PROBE, 8, 1): lambda pdu: ber.integer(-1 if pdu.inlet_c is None else round(10 * pdu.inlet_c)),
    (*_PROBE, 10, 1): ber.integer(-1),  # humidity
}
_ORDER = sorted(_MIB)


def _following(name: ber.Oid) -> tuple[ber.Oid, Value]:
    at = bisect.bisect_right(_ORDER, name)
    return (_ORDER[at], _MIB[_ORDER[at]]) if at < len(_ORDER) else (name, _END_OF_MIB)


@lru_cache(256)
def _plan(kind: int, non_repeaters: int, repetitions: int, bindings: bytes) -> list[tuple[bytes, Value]]:
    """What a request asks for. Every PDU has the same objects, and a poller repeats itself, so this is cached."""
    names = []
    for _, binding in ber.fields(bindings):
        (_, name), _ = ber.fields(binding)
        names.append(ber.parse_oid(name))
    if kind == GET:
        found = [(name, _MIB.get(name, _NO_SUCH_OBJECT)) for name in names]
    elif kind == GET_NEXT:
        found = list(map(_following, names))
    else:
        found, names = list(map(_following, names[:non_repeaters])), names[non_repeaters:]
        for _ in range(min(repetitions, MOST_BINDINGS // max(len(names), 1))):
            row = list(map(_following, names))
            found += row
            names = [name for name, _ in row]
            if all(value is _END_OF_MIB for _, value in row):
                break
    return [(ber.oid(name), value) for name, value in found]


def answer(datagram: bytes, find: Callable[[bytes], PduReading | None]) -> bytes | None:
    """Like a real agent, it ignores what it cannot read, other versions and unknown communities."""
    try:
        ((_, message),) = ber.fields(datagram)
        (_, version), (_, community), (kind, request) = ber.fields(message)
        (_, request_id), (_, non_repeaters), (_, repetitions), (_, bindings) = ber.fields(request)
        if version != b"\x01" or kind not in (GET, GET_NEXT, GET_BULK, SET) or not (pdu := find(community)):
            return None
        if kind == SET:
            error, index = _NOT_WRITABLE, 1
        else:
            plan = _plan(kind, int.from_bytes(non_repeaters), int.from_bytes(repetitions), bindings)
            error, index = _TOO_BIG if len(plan) > MOST_BINDINGS else 0, 0
            values = (name + (value if isinstance(value, bytes) else value(pdu)) for name, value in plan)
            bindings = b"" if error else b"".join([ber.wrap(ber.SEQUENCE, binding) for binding in values])
        head = ber.wrap(ber.INTEGER, request_id) + bytes((ber.INTEGER, 1, error, ber.INTEGER, 1, index))
        response = ber.wrap(RESPONSE, head + ber.wrap(ber.SEQUENCE, bindings))
        return ber.wrap(ber.SEQUENCE, b"\x02\x01\x01" + ber.wrap(ber.TEXT, community) + response)
    except ValueError:
        return None


class SnmpPort(asyncio.DatagramProtocol):
    def __init__(self, find: Callable[[bytes], PduReading | None]) -> None:
        self._find = find

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.DatagramTransport = transport

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if reply := answer(data, self._find):
            self._transport.sendto(reply, addr)
