"""A coordinate network: a small perceptron on Fourier features of the position."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array, Shape
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.solvers.adam import Parameters

WIDTH = 48
HIDDEN_LAYERS = 2
#: Larger grids are interpolated from this many points, which bounds time and memory.
MOST_POINTS = 2**16
#: The shortest wave among the features, in points of the grid, and the features per octave.
SHORTEST_WAVE = 4.0
PER_OCTAVE = 2


class CoordinateNetwork:
    """A function on a grid with voxels of the given `sides`. It starts at zero everywhere."""

    def __init__(
        self, shape: Shape, sides: Sequence[float], device: torch.device, seed: int = 0
    ) -> None:
        generator = np.random.default_rng(seed)

        def tensor(values: Array) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        def layer(inputs: int, gain: float) -> torch.Tensor:
            return tensor(generator.normal(0, gain / math.sqrt(inputs), (inputs, WIDTH)))

        self._shape = shape
        extents = np.multiply(shape, sides)
        counts = _point_counts(shape)
        octaves = math.log2(max(2 * extents.max() / (extents / counts).min() / SHORTEST_WAVE, 2))
        axes = [
            _features(extent, count, 2 * extents.max())
            for extent, count in zip(extents, counts, strict=True)
        ]
        self._features = [tensor(features) for features, _ in axes]
        self._pitches = [tensor(octave / octaves) for _, octave in axes]
        self._inputs = [layer(len(pitch), 1.0) for pitch in self._pitches]
        self._hidden = [layer(WIDTH, math.sqrt(2)) for _ in range(HIDDEN_LAYERS)]
        self._biases = tensor(np.zeros((HIDDEN_LAYERS + 1, WIDTH)))
        self._output, self._level = tensor(np.zeros(WIDTH)), tensor(np.zeros(()))

    def parameters(self, rate: float) -> Parameters:
        tensors = [*self._inputs, *self._hidden, self._biases, self._output, self._level]
        return [(tensor, rate) for tensor in tensors]

    def __call__(self, opened: float = 1.0) -> torch.Tensor:
        """The function, with the features faded in from long waves to short up to `opened`."""
        # Each feature depends on one coordinate, so the first layer is a sum of small tables.
        units = self._biases[0]
        for features, pitch, weights in zip(
            self._features, self._pitches, self._inputs, strict=True
        ):
            window = (4 * (opened - pitch) + 1).clamp(0, 1)
            units = units.unsqueeze(-2) + (features * window) @ weights
        for weights, bias in zip(self._hidden, self._biases[1:], strict=True):
            units = torch.nn.functional.linear(units.relu(), weights.T, bias)
        values = units.relu() @ self._output / math.sqrt(WIDTH) + self._level
        if values.shape == self._shape:
            return values
        mode = "bilinear" if values.ndim == 2 else "trilinear"
        return torch.nn.functional.interpolate(values[None, None], self._shape, mode=mode)[0, 0]


def _point_counts(shape: Shape) -> list[int]:
    """The grid itself, or one whose longest axes are shortened to fit `MOST_POINTS`."""
    counts = list(shape)
    while math.prod(counts) > MOST_POINTS:
        counts[counts.index(max(counts))] = max(counts) * 9 // 10
    return counts


def _features(extent: float, count: int, longest: float) -> tuple[Array, Array]:
    """Cosines and sines along one axis, (points, features), and each one's octave."""
    step = extent / count
    span = max(math.log2(longest / (SHORTEST_WAVE * step)), 0)
    octaves = np.arange(math.floor(span * PER_OCTAVE) + 1) / PER_OCTAVE
    phases = np.outer(
        (np.arange(count) - (count - 1) / 2) * step, 2 * math.pi * 2**octaves / longest
    )
    return np.hstack([np.cos(phases), np.sin(phases)]), np.tile(octaves, 2)
