"""As much of ASN.1's basic encoding rules as an SNMP agent needs. pysnmp is too slow to stand in for 4,000 PDUs."""

from collections.abc import Iterator

INTEGER, TEXT, NULL, OID, SEQUENCE, TIME_TICKS = 0x02, 0x04, 0x05, 0x06, 0x30, 0x43

Oid = tuple[int, ...]


def wrap(tag: int, content: bytes) -> bytes:
    size = len(content)
    return (bytes((tag, size)) if size < 128 else bytes((tag, 0x82, size >> 8, size & 255))) + content


def integer(value: int, tag: int = INTEGER) -> bytes:
    return wrap(tag, value.to_bytes((value + (value < 0)).bit_length() // 8 + 1, signed=True))


def oid(arcs: Oid) -> bytes:
    content = bytearray()
    for arc in (40 * arcs[0] + arcs[1], *arcs[2:]):
        content += bytes(arc >> shift & 127 | 128 for shift in range((arc.bit_length() - 1) // 7 * 7, 0, -7))
        content.append(arc & 127)
    return wrap(OID, bytes(content))


def parse_oid(content: bytes) -> Oid:
    arcs, arc = [], 0
    for byte in content:
        arc = arc << 7 | byte & 127
        if byte < 128:
            arcs.append(arc)
            arc = 0
    if not arcs or len(content) > 640:
        raise ValueError("not an object identifier")
    first = min(arcs[0] // 40, 2)
    return (first, arcs[0] - 40 * first, *arcs[1:])


def fields(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The (tag, content) pairs that follow each other in `data`."""
    at = 0
    while at < len(data):
        tag, size = data[at : at + 2]
        at += 2
        if size > 127:
            size, at = int.from_bytes(data[at : at + size - 128]), at + size - 128
        if at + size > len(data):
            raise ValueError("truncated")
        yield tag, data[at : at + size]
        at += size
