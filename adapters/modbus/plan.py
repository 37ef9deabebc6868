"""Group points into the fewest read requests."""

from collections.abc import Callable, Iterable, Mapping

from .points import BIT_TABLES, READ_FUNCTION, ModbusPoint

BITS_PER_REGISTER = 16


class Block:
    """One request. It starts and ends on a point, and never cuts one in two."""

    def __init__(self, points: Mapping[str, ModbusPoint]) -> None:
        self.points = points
        self.table, self.start = min(point.place for point in points.values())
        self.function = READ_FUNCTION[self.table]
        self.count = max(point.place[1] + point.width for point in points.values()) - self.start
        self.decoders: list[tuple[str, Callable[[bytes], float | None]]] = [
            (signal, point.decoder(signal, self.start))
            for name, point in points.items()
            for signal in point.signals(name)
        ]

    def halves(self) -> list["Block"]:
        """Empty if all its points are the same registers, so that no smaller request exists."""
        spans = sorted({(point.place, point.width) for point in self.points.values()})
        if len(spans) == 1:
            return []
        lower = set(spans[: len(spans) // 2])
        return [
            Block({name: p for name, p in self.points.items() if ((p.place, p.width) in lower) == is_lower})
            for is_lower in (True, False)
        ]


def plan_blocks(
    points: Mapping[str, ModbusPoint], max_registers: int, max_gap: int, alone: Iterable[str] = ()
) -> list[Block]:
    """Fill each request from its lowest address up. The points named in `alone` get a request each."""
    apart = sorted(alone)
    groups: list[dict[str, ModbusPoint]] = []
    current, start, end = None, 0, 0
    for (table, address), width, name in sorted((p.place, p.width, n) for n, p in points.items() if n not in apart):
        longest = max_registers * (BITS_PER_REGISTER if table in BIT_TABLES else 1)
        if table != current or address > end + max_gap or address + width - start > longest:
            groups.append({})
            current, start, end = table, address, address
        groups[-1][name] = points[name]
        end = max(end, address + width)
    return [Block(group) for group in groups] + [Block({name: points[name]}) for name in apart]
