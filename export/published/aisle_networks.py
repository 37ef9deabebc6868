"""TSception–Transformer–TCN, its ablations, and the BP and LSTM baselines. Each maps steps × signals to one value."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

_KERNELS, _FILTERS = (3, 5, 7), 64
_HEADS, _KEY_SIZE = 8, 64
_FEED_FORWARD = 256  # the paper does not give this width
_TCN_FILTERS = 128


class TSception(nn.Module):
    """Depthwise separable convolutions at three time scales, side by side."""

    def __init__(self, signals: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(signals, signals, size, padding=size // 2, groups=signals, bias=False),
                nn.Conv1d(signals, _FILTERS, 1),
                nn.ReLU(),
            )
            for size in _KERNELS
        )

    def forward(self, steps: Tensor) -> Tensor:
        return torch.cat([branch(steps.transpose(1, 2)) for branch in self.branches], dim=1).transpose(1, 2)


class Encoder(nn.Module):
    """One Transformer layer. Each head has keys of a size of its own, as in Keras, not a share of the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * _HEADS * _KEY_SIZE)
        self.merge = nn.Linear(_HEADS * _KEY_SIZE, width)
        self.feed = nn.Sequential(nn.Linear(width, _FEED_FORWARD), nn.ReLU(), nn.Linear(_FEED_FORWARD, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, steps: Tensor) -> Tensor:
        query, key, value = self.project(steps).unflatten(2, (3, _HEADS, _KEY_SIZE)).permute(2, 0, 3, 1, 4)
        attention = (query @ key.transpose(2, 3) / _KEY_SIZE**0.5).softmax(dim=3)
        steps = self.norms[0](steps + self.merge((attention @ value).transpose(1, 2).flatten(2)))
        return self.norms[1](steps + self.feed(steps))


class Tcn(nn.Module):
    """Two residual convolutions, with max pooling between them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.match = nn.Conv1d(width, _TCN_FILTERS, 3, padding=1), nn.Conv1d(width, _TCN_FILTERS, 1)
        self.second = nn.Conv1d(_TCN_FILTERS, _TCN_FILTERS, 3, padding=1)

    def forward(self, steps: Tensor) -> Tensor:
        steps = steps.transpose(1, 2)
        steps = functional.max_pool1d(self.first(steps).relu() + self.match(steps), 2)
        return (self.second(steps).relu() + steps).transpose(1, 2)


class Hybrid(nn.Module):
    """The stages that `name` lists, then global average pooling and one dense layer."""

    def __init__(self, name: str, signals: int) -> None:
        super().__init__()
        self.signals, self.stages, width = signals, nn.Sequential(), signals
        if "tsception" in name:
            self.stages.append(TSception(signals))
            width = len(_KERNELS) * _FILTERS
        elif "transformer" in name:  # normalising the bare signals would erase their level
            self.stages.append(nn.Linear(signals, _FILTERS))
            width = _FILTERS
        if "transformer" in name:
            self.stages.append(Encoder(width))
        if "tcn" in name:
            self.stages.append(Tcn(width))
            width = _TCN_FILTERS
        self.head = nn.Linear(width, 1)

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.stages(rows.unflatten(1, (-1, self.signals))).mean(dim=1))


class Lstm(nn.Module):
    def __init__(self, signals: int) -> None:
        super().__init__()
        self.signals = signals
        self.memory = nn.LSTM(signals, 64, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(64, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.memory(rows.unflatten(1, (-1, self.signals)))[0][:, -1])


class _StackedTcn(nn.Module):
    """A trained TCN, with each convolution as one matrix product over shifted copies of the steps."""

    def __init__(self, tcn: Tcn) -> None:
        super().__init__()
        self.first, self.match, self.second = (
            _linear(each.weight.permute(0, 2, 1).flatten(1), each.bias) for each in (tcn.first, tcn.match, tcn.second)
        )

    def forward(self, steps: Tensor) -> Tensor:
        steps = self.first(_with_neighbours(steps)).relu() + self.match(steps)
        steps = torch.maximum(steps[:, ::2], steps[:, 1::2])
        return self.second(_with_neighbours(steps)).relu() + steps


def _with_neighbours(steps: Tensor) -> Tensor:
    padded = functional.pad(steps, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], steps, padded[:, 2:]], dim=2)


def _linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


@torch.no_grad()
def as_matrix_products(network: nn.Module, steps: int) -> nn.Module:
    """The same function without convolutions, which on so few steps cost more to set up than to run."""
    if not isinstance(network, Hybrid):
        return network
    network, size = copy.deepcopy(network), steps * network.signals
    for at, stage in enumerate(network.stages):
        if isinstance(stage, Tcn):
            network.stages[at] = _StackedTcn(stage)
        elif isinstance(stage, TSception):
            for branch in stage.branches.children():  # up to its ReLU it is linear, so unit inputs give its matrix
                branch.add_module("2", nn.Identity())
            bias, *moved = stage(torch.cat([torch.zeros(1, size), torch.eye(size)]).view(-1, steps, network.signals))
            layer = _linear((torch.stack(moved) - bias).flatten(1).T, bias.flatten())
            network.stages[at] = nn.Sequential(nn.Flatten(), layer, nn.ReLU(), nn.Unflatten(1, bias.shape))
    return network.eval()


def aisle_network(name: str, steps: int, signals: int) -> nn.Module:
    if name == "bp":
        return nn.Sequential(nn.Linear(steps * signals, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))
    return Lstm(signals) if name == "lstm" else Hybrid(name, signals)
