"""ANN–CNN and its dense and U-Net baselines. Each maps the conditions and a height to one slice of the field."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_NEURONS, _FILTERS = 1024, 64
# The paper leaves open how many maps the dense layers hand to the decoder. A large room gets fewer, to fit a bundle.
_MOST_HANDED_OVER = 16_384


def _dense(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    sizes = itertools.pairwise([inputs, *[_NEURONS] * hidden])
    return nn.Sequential(
        *(part for size in sizes for part in (nn.Linear(*size), nn.ReLU())), nn.Linear(_NEURONS, outputs)
    )


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU())


class UNet(nn.Module):
    """Three levels of 64 filters, joined by skip connections."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(_convolution(inputs, _FILTERS) for inputs in (maps, _FILTERS, _FILTERS))
        self.up = nn.ModuleList(_convolution(2 * _FILTERS, _FILTERS) for _ in range(2))

    def forward(self, maps: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for layer in self.down:
            levels.append(layer(functional.max_pool2d(levels[-1], 2) if levels else maps))
        maps = levels.pop()
        for layer in self.up:
            maps = layer(torch.cat([functional.interpolate(maps, scale_factor=2.0), levels.pop()], dim=1))
        return maps


class Decoded(nn.Module):
    """Three dense layers, whose output is read as 2D maps and decoded by convolutions."""

    def __init__(self, name: str, inputs: int, shape: tuple[int, int]) -> None:
        super().__init__()
        self.shape = shape
        rows, columns = (math.ceil(size / 4) * (4 if name == "u-net" else 1) for size in shape)
        maps = max(min(4 if name == "u-net" else _FILTERS, _MOST_HANDED_OVER // (rows * columns)), 1)
        self.dense = _dense(inputs, 3, rows * columns * maps).append(nn.Unflatten(1, (rows, columns, maps)))
        if name == "u-net":
            self.decoder = nn.Sequential(UNet(maps), nn.Conv2d(_FILTERS, 1, 1))
        else:
            self.decoder = nn.Sequential(
                *(nn.Upsample(scale_factor=2.0), _convolution(maps, _FILTERS)),
                *(nn.Upsample(scale_factor=2.0), _convolution(_FILTERS, _FILTERS // 2)),
                nn.Conv2d(_FILTERS // 2, 1, 1),
            )

    def forward(self, rows: Tensor) -> Tensor:
        image = self.decoder(self.dense(rows).permute(0, 3, 1, 2))
        return image[:, 0, : self.shape[0], : self.shape[1]].flatten(1)


def field_network(name: str, inputs: int, shape: tuple[int, int]) -> nn.Module:
    return _dense(inputs, 5, math.prod(shape)) if name == "dense" else Decoded(name, inputs, shape)
