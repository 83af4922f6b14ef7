"""What a smooth start shows of its phases."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.filters import local_maximum, sample, softened
from napari_edgerefine.imaging.first_look import choose_start
from napari_edgerefine.imaging.plateaus import plateau_values
from napari_edgerefine.imaging.thresholds import multi_otsu
from napari_edgerefine.refinement.phases.levels import (
    Levels,
    LevelsChoice,
    ThresholdChoice,
    estimate_levels,
    given_values,
)

#: Larger fields are thinned out to this many voxels.
MOST_VOXELS = 2**20
#: An interior with fewer voxels says nothing of texture.
FEWEST_VOXELS = 100
#: A dense material has this many times the contrast of the others, and this share of the variance.
#: Two of them differ by the last factor.
DENSER, NOTABLE, DISTINCT = 1.8, 0.02, 1.2
#: The least share of a phase beside a dense one that is not at its surface.
THICK = 0.4
#: A cut lies on edges if it is this steep, over the steepest one.
STEEP = 0.7


class Glance:
    """A thinned copy of the start, in units of its spread."""

    def __init__(self, smooth: Array, spacing: tuple[float, ...]) -> None:
        steps = np.ones(smooth.ndim, int)
        while smooth.size / steps.prod() > MOST_VOXELS:
            steps[np.argmax(smooth.shape / steps)] += 1
        self._smooth, sides = smooth, np.multiply(spacing, steps)
        field = smooth[tuple(slice(None, None, step) for step in steps)]
        self._sides = tuple((sides / sides.min()).tolist())
        self._units = Units(float(field.mean()), float(field.std()) or 1.0)
        self._image = self._units.tensor(field, torch.device("cpu")).contiguous()

    @cached_property
    def plateaus(self) -> Levels:
        """With the dense materials that are too rare to count among all voxels."""
        found, image = self._divided(self._box, None), self._box
        values, cuts = list(found.values), list(found.thresholds)
        contrast = values[-1] - values[0]
        above = _eroded(image > values[0] + DISTINCT * contrast)
        # Thin parts fall short of their material's value, and are no phase beside it.
        own = (image > cuts[-1]) & (image < values[0] + DENSER * contrast)
        thick = _eroded(own).sum() > THICK * own.sum()
        if thick and image[above].square().sum() > NOTABLE * image.square().sum():
            for value in plateau_values(image, above, (1.0,) * image.ndim):
                if value - values[0] > max(DISTINCT * (values[-1] - values[0]), DENSER * contrast):
                    cuts.append((values[-1] + value) / 2)
                    values.append(value)
        return self._outside(Levels(tuple(values), tuple(cuts)))

    def chosen(self, levels: LevelsChoice | Levels, threshold: ThresholdChoice) -> Levels:
        """The user's phases, or the plateaus where only their number is given."""
        if isinstance(levels, Levels):
            return levels
        values = given_values(levels)
        if not (isinstance(threshold, str) and threshold == "auto" and set(values) == {None}):
            return estimate_levels(self._smooth, levels, threshold)
        if len(values) == len(self.plateaus.values):
            return self.plateaus
        return self._outside(self._divided(self._box, len(values)))

    def texture(self, count: int) -> float:
        """Within so many of Otsu's classes."""
        image = self._image
        classes = torch.bucketize(image, image.new_tensor(multi_otsu(image.numpy(), count)))
        medians = [sample(image, classes == phase).median() for phase in range(count)]
        return texture(image, torch.stack(medians))

    def prominence(self, levels: Levels) -> float:
        """How many times as steep as the texture the outlines are. A gradual field gives one.

        Rough surroundings do not count against an even object.
        """
        soft, steep = _slopes(self._image, self._sides)
        cuts = [self._units.inside(cut) for cut in levels.thresholds]
        rim = _rim(soft, cuts)
        inner = ~local_maximum(rim, (3,) * rim.ndim)
        clutter = min(_weighty(sample(steep, each)) for each in (inner, inner & (soft > cuts[0])))
        return float(steep[rim].median().nan_to_num()) / max(clutter, 1e-9)

    @cached_property
    def _box(self) -> torch.Tensor:
        """The object and a margin, as air would outnumber its phases."""
        above = (self._image > self._divided(self._image, 2).thresholds[0]).nonzero()
        ends = zip(above.amin(0).tolist(), above.amax(0).tolist(), strict=True)
        return self._image[tuple(slice(max(low - 8, 0), high + 9) for low, high in ends)].clone()

    def _outside(self, levels: Levels) -> Levels:
        outside = self._units.outside
        return Levels(tuple(map(outside, levels.values)), tuple(map(outside, levels.thresholds)))

    def _divided(self, image: torch.Tensor, count: int | None) -> Levels:
        noise = estimate_noise(image.numpy(), None, "gaussian").sigma
        start, _ = choose_start(image, None, self._sides, noise, count, glows=False)
        if not start.unequal:
            return Levels(start.values, start.cuts)
        # That cut is at the foot of the dimmest objects, where it may run through haze instead.
        soft, steep = _slopes(image, self._sides)
        cuts = np.linspace(start.cuts[0], sum(start.values) / 2, 5).tolist()
        slopes = np.nan_to_num([float(steep[_rim(soft, [cut])].median()) for cut in cuts])
        return Levels(start.values, (cuts[int(np.argmax(slopes >= STEEP * slopes.max()))],))


def _slopes(image: torch.Tensor, sides: tuple[float, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    """The image without its finest noise, and the steepness of that."""
    soft = softened(image, (1.0,) * image.ndim)
    return soft, slope(soft, tuple(1 / side for side in sides))


def _weighty(slopes: torch.Tensor) -> float:
    """The median by weight, so that empty air does not count."""
    if len(slopes) < FEWEST_VOXELS:
        return math.inf
    slopes = slopes.sort().values
    return float(slopes[torch.searchsorted(slopes.cumsum(0), slopes.sum() / 2)])


def _eroded(mask: torch.Tensor) -> torch.Tensor:
    return ~local_maximum(~mask, (1,) * mask.ndim)


def _rim(soft: torch.Tensor, cuts: list[float]) -> torch.Tensor:
    labels = torch.bucketize(soft, soft.new_tensor(cuts)).byte()
    return local_maximum(labels, (1,) * soft.ndim) > labels


def texture(field: torch.Tensor, values: torch.Tensor) -> float:
    """How far whole neighbourhoods lie from every phase value, over the field's spread.

    Edges and noise add nothing, as some voxel near them has a phase's value.
    """
    around = (1,) * field.ndim
    highest, lowest = local_maximum(field, around), -local_maximum(-field, around)
    gaps = torch.stack([torch.maximum(lowest - value, value - highest) for value in values])
    return float(gaps.amin(0).clamp_(min=0).square_().mean().sqrt() / field.std())
