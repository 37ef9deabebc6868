"""Lay a forest out as the tables that `kernel.c` reads."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from .forest import Forest, Split, Tree

# A leaf's number must fit a signed byte, and near this size a walk is as fast as testing every split.
MAX_SCANNED_LEAVES = 127
_THRESHOLDS_PER_PLANE = 255

_SPLIT = np.dtype([("plane", "<i4"), ("bin", "i1"), ("from", "i1"), ("skip", "i1"), ("unused", "i1")])
Question = tuple[int, int, int, bool, bool]


def model_sources(forest: Forest) -> dict[str, bytes]:
    """`model.h` and the tables that it embeds."""
    layout = _Layout(forest)
    tables = {
        "thresholds": ("double", np.array(layout.thresholds, "<f8")),
        "members": ("uint8_t", np.frombuffer(layout.members, np.uint8)),
        "planes": ("Question", np.array(layout.planes, "<i4")),
        "splits": ("Split", np.array(layout.splits, _SPLIT)),
        "nodes": ("Node", np.array(layout.nodes, "<i4")),
        "leaves": ("double", np.array(layout.leaves, "<f8")),
        "trees": ("Tree", np.array(layout.trees, "<i4")),
        "starts": ("double", np.array([output.start for output in forest.outputs], "<f8")),
        "divisors": ("double", np.array([output.divisor for output in forest.outputs], "<f8")),
    }
    lines = [
        f"enum {{ COLUMNS = {forest.columns}, OUTPUTS = {len(forest.outputs)} }};",
        f"enum {{ PLANES = {len(layout.planes)}, TREES = {len(layout.trees)} }};",
        f"typedef {'float' if forest.float32_inputs else 'double'} Input;",
        f"typedef {'float' if forest.float32_sums else 'double'} Sum;",
    ]
    for name, (element, _) in tables.items():
        lines += [
            f'static _Alignas(8) const unsigned char {name}_bytes[] = {{\n#embed "{name}.bin"\n}};',
            f"static const {element} *const {name} = (const {element} *){name}_bytes;",
        ]
    # The padding keeps an empty table legal C.
    files = {f"{name}.bin": table.tobytes() + bytes(32) for name, (_, table) in tables.items()}
    return {**files, "model.h": "\n".join(lines).encode()}


def _is_scanned(tree: Tree) -> bool:
    return len(tree) < 2 * MAX_SCANNED_LEAVES


def _right_children(tree: Tree) -> dict[int, int]:
    """In depth-first order, what follows a leaf is the right child of the latest split that still lacks one."""
    waiting: list[int] = []
    right: dict[int, int] = {}
    for position, node in enumerate(tree):
        if isinstance(node, Split):
            waiting.append(position)
        elif waiting:
            right[waiting.pop()] = position + 1
    return right


class _Layout:
    def __init__(self, forest: Forest) -> None:
        self.thresholds: list[float] = []
        self.members = bytearray()
        self.planes: list[Question] = []
        self.splits: list[tuple[int, int, int, int, int]] = []
        self.nodes: list[tuple[int, ...]] = []
        self.leaves: list[float] = []
        self.trees: list[tuple[int, bool, int, int, int]] = []
        self._bins: dict[Split, tuple[int, int]] = {}
        scanned = (tree for output in forest.outputs for tree in output.trees if _is_scanned(tree))
        self._add_planes(dict.fromkeys(node for tree in scanned for node in tree if isinstance(node, Split)))
        for number, output in enumerate(forest.outputs):
            for tree in output.trees:
                self._add_tree(number, tree)

    def _question(self, splits: list[Split]) -> Question:
        """One categorical split, or rising thresholds on one column that agree about missing values."""
        column, _, missing_right, sides = splits[0]
        if sides:
            self.members += sides
            return column, len(self.members) - len(sides), len(sides), True, missing_right
        self.thresholds += [split.threshold for split in splits]
        return column, len(self.thresholds) - len(splits), len(splits), False, missing_right

    def _add_planes(self, splits: Iterable[Split]) -> None:
        alike: dict[tuple[int, bool, bytes], list[Split]] = defaultdict(list)
        for split in splits:
            alike[split.column, split.missing_right, split.sides].append(split)
        for group in alike.values():
            group.sort()
            for first in range(0, len(group), _THRESHOLDS_PER_PLANE):
                shared = group[first : first + _THRESHOLDS_PER_PLANE]
                self._bins.update({split: (len(self.planes), rank - 128) for rank, split in enumerate(shared)})
                self.planes.append(self._question(shared))

    def _add_tree(self, output: int, tree: Tree) -> None:
        right = _right_children(tree)
        leaves_before = [0, *itertools.accumulate(not isinstance(node, Split) for node in tree)]
        scanned = _is_scanned(tree)
        first = len(self.splits if scanned else self.nodes)
        self.trees.append((output, not scanned, first, len(right), len(self.leaves)))
        for position, node in enumerate(tree):
            leaf = leaves_before[position]
            if not isinstance(node, Split):
                self.leaves.append(node)
                if not scanned:
                    self.nodes.append((0, 0, 0, 0, 0, ~leaf))
            elif scanned:
                self.splits.append((*self._bins[node], leaf, leaves_before[right[position]] - leaf, 0))
            else:
                self.nodes.append((*self._question([node]), right[position]))
