"""From a point's bytes to its value, and from points to requests."""

import struct

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rackcast.adapters.modbus.plan import plan_blocks
from rackcast.adapters.modbus.points import ModbusPoint
from tests.support.modbus_device import ModbusDevice
from tests.support.polled import RUNNING, crac, reading, register, write_site

CODES = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q"}
ORDERS = st.sampled_from(["big", "little"])


def point(**keys):
    return msgspec.convert({"table": "holding", "address": 0} | keys, ModbusPoint)


def decode(words, signal="x", **keys):
    return point(**keys).decoder(signal, 0)(bytes.fromhex(words))


@given(st.sampled_from(list(CODES)), ORDERS, ORDERS, st.binary(min_size=8, max_size=8), st.integers(0, 5))
def test_every_integer_type_and_order_gives_back_the_number(kind, word_order, byte_order, content, lead):
    size = struct.calcsize(CODES[kind])
    words = [content[at : at + 2][:: 1 if byte_order == "big" else -1] for at in range(0, size, 2)]
    data = b"\xaa\xbb" * lead + b"".join(words[:: 1 if word_order == "big" else -1])
    unpack = point(type=kind, address=7 + lead, word_order=word_order, byte_order=byte_order).unpacker(7)
    assert unpack(data) == int.from_bytes(content[:size], signed=not kind.startswith("u"))


@pytest.mark.parametrize(
    ("words", "signal", "keys", "value"),
    [
        ("00ed", "supply_c", {"type": "int16", "scale": 0.1}, 23.7),
        ("ffce", "outdoor_c", {"type": "int16", "scale": 0.1}, -5.0),
        ("02a8", "supply_c", {"type": "int16", "scale": 0.1, "unit": "F"}, 20.0),
        ("0b72", "supply_c", {"type": "int16", "scale": 0.1, "unit": "K"}, 19.85),
        ("0258", "supply_c", {"type": "uint16", "scale": 0.1, "offset": -40}, 20.0),
        ("0001 1170", "cooling_kw", {"type": "uint32", "unit": "W"}, 70.0),
        ("41bd 999a", "supply_c", {"type": "float32"}, 23.7),
        ("999a 41bd", "supply_c", {"type": "float32", "word_order": "little"}, 23.7),
        ("4037 b333 3333 3333", "supply_c", {"type": "float64"}, 23.7),
        ("0a5c", "mode", {"type": "uint16", "mask": 0x00F0}, 5),
        ("8000", "running", {"type": "int16", "bit": 15}, 1),
        ("7fff", "running", {"type": "uint16", "bit": 15}, 0),
        ("ff00", "running", {"type": "bool"}, 1),
        ("0009", "running", {"type": "uint16", "on": [1]}, 0),
        ("0009", "running", {"type": "uint16", "on": [1], "off": [0]}, None),
        ("0002", "standby", {"type": "uint16", "on": [1], "standby": [2]}, 1),
        ("0002", "running", {"type": "uint16", "on": [1], "standby": [2]}, 0),
        ("ffff", "running", {"type": "uint16", "bit": 0, "missing": [0xFFFF]}, None),
        ("8000", "x", {"type": "int16", "missing": [0x8000]}, None),
        ("8000", "x", {"type": "uint16", "missing": [-32768]}, None),
        ("c479 f99a", "x", {"type": "float32", "missing": [-999.9]}, None),
        ("7fc0 0000", "x", {"type": "float32"}, None),
        ("7f80 0000", "running", {"type": "float32", "on": [1]}, None),
        ("7fc0 0000", "running", {"type": "float32", "on": [1]}, None),
        ("0000", "supply_c", {"type": "int16"}, None),
        ("001e", "supply_c", {"type": "int16", "range": [5, 25]}, None),
    ],
)
def test_a_point_gives_its_value(words, signal, keys, value):
    assert decode(words, signal, **keys) == value


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"address": 40051, "notation": "modicon", "table": None}, ("holding", 50)),
        ({"address": "400051", "notation": "modicon"}, ("holding", 50)),
        ({"address": "4x0036", "notation": "modicon"}, ("holding", 35)),
        ({"address": 30000, "notation": "modicon-0", "table": None}, ("input", 0)),
        ({"address": "00002", "notation": "modicon", "table": None, "type": None}, ("coil", 1)),
        ({"address": 10025, "notation": "modicon", "table": None, "type": None}, ("discrete", 24)),
        ({"address": 10422, "notation": "one-based", "table": "input"}, ("input", 10421)),
        ({"address": "005E", "notation": "hex"}, ("holding", 94)),
        ({"address": 40001, "notation": "wire"}, ("holding", 40001)),
    ],
)
def test_an_address_follows_its_notation(keys, place):
    assert point(**{"type": "int16"} | keys).place == place


@given(
    st.dictionaries(st.integers(0, 60), st.sampled_from(list(CODES)), min_size=1), st.integers(4, 20), st.integers(0, 3)
)
def test_requests_hold_whole_points_within_the_limits_and_none_could_join_the_next(kinds, longest, gap):
    points = {f"p{address}": point(address=address, type=kind) for address, kind in kinds.items()}
    blocks = plan_blocks(points, longest, gap)
    assert sorted(name for block in blocks for name in block.points) == sorted(points)
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        used = sorted({p.address + step for p in block.points.values() for step in range(p.width)})
        assert (used[0], used[-1] + 1) == (block.start, block.start + block.count)
        assert block.count <= longest
        assert all(after - before <= gap + 1 for before, after in zip(used, used[1:], strict=False))  # noqa: RUF007
        if following:
            assert following.start > used[-1] + 1 + gap or following.start + following.count - block.start > longest


@pytest.mark.parametrize("wire", ["tcp", "rtu", "serial"])
def test_all_four_tables_are_read_with_one_request_each(tmp_path, wire):
    points = [register(f"bit{n}", 20 + n, 'type = "bool"', "coil") for n in range(10)]
    points += [register("alarm", 21, 'type = "bool"', "discrete"), register("held", 5, table="holding")]
    points += [register("supply_c", 5, 'type = "int16", scale = 0.1'), register("hours", 6, 'type = "uint32"')]
    registers = {0: 2, 5: 185, 6: 1, 7: 2} | {20 + n: n % 3 for n in range(10)}
    with ModbusDevice(registers, wire) as device:
        with reading(write_site(tmp_path, crac("c", device.link, RUNNING, *points))) as read:
            assert read("c", "status") == {"running": 0, "standby": 1}
            values = read("c")
        bits = {f"bit{n}": float(n % 3 > 0) for n in range(10)}
        assert values == {"alarm": 1, "held": 185, "supply_c": 18.5, "hours": 65538} | bits
        assert sorted(asked[1:] for asked in device.asked[1:]) == [(1, 20, 10), (2, 21, 1), (3, 5, 1), (4, 5, 3)]
