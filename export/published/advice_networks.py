"""GCN–GAT–GCN and its dense baseline: for each unit, from the loads of its racks to its supply temperature.

A unit's graph is fixed, so the graph layers are dense matrix products.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .zones import Zone

_SERVERS, _DROPOUT = 10, 0.5


def server_loads(load: Tensor) -> Tensor:
    """[..., racks] shares of full load -> [..., racks, 10]. Each tenth of full load switches two more servers on."""
    in_use = (2 * (10 * load).ceil()).clamp(2, _SERVERS)[..., None]
    return (torch.arange(_SERVERS) < in_use) * (_SERVERS * load[..., None] / in_use)


class GraphNetwork(nn.Module):
    def __init__(self, edges: np.ndarray) -> None:
        super().__init__()
        linked = torch.tensor(edges | np.eye(len(edges), dtype=bool))
        root = linked.sum(dim=1) ** -0.5
        self.spread = nn.Buffer(root[:, None] * linked * root)
        self.unlinked = nn.Buffer(torch.where(linked, 0.0, -1e9))
        self.first, self.attended, self.last = nn.Linear(_SERVERS, 64), nn.Linear(64, 32), nn.Linear(32, 16)
        self.attention = nn.Linear(32, 2, bias=False)
        self.between = nn.Sequential(nn.ReLU(), nn.Dropout(_DROPOUT))
        self.head = nn.Linear(16 * len(edges), 1)

    def forward(self, load: Tensor) -> Tensor:
        nodes = self.attended(self.between(self.first(self.spread @ server_loads(load))))
        own, other = self.attention(nodes).unbind(dim=2)
        weights = (functional.leaky_relu(own[:, :, None] + other[:, None], 0.2) + self.unlinked).softmax(dim=2)
        return self.head(self.last(self.spread @ self.between(weights @ nodes)).relu().flatten(1))


def _dense(racks: int) -> nn.Module:
    hidden = (nn.Linear(racks, 64), nn.ReLU(), nn.Dropout(_DROPOUT), nn.Linear(64, 32), nn.ReLU(), nn.Dropout(_DROPOUT))
    return nn.Sequential(*hidden, nn.Linear(32, 1))


class Advisers(nn.Module):
    """A network for each running unit. They share no weights."""

    def __init__(self, name: str, zones: Sequence[Zone]) -> None:
        super().__init__()
        self.racks = [torch.tensor(zone.racks) for zone in zones]
        self.units = nn.ModuleList(_dense(len(z.racks)) if name == "dense" else GraphNetwork(z.edges) for z in zones)

    def forward(self, load: Tensor) -> Tensor:
        return torch.cat([unit(load[:, racks]) for unit, racks in zip(self.units, self.racks, strict=True)], dim=1)
