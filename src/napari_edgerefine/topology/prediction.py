"""The network's answer for a field of any size, tile by tile."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.progress import Job, Progress, portion
from napari_edgerefine.topology.model import Model

if TYPE_CHECKING:
    from napari_edgerefine.topology.network import UNet

TILE = {2: 1024, 3: 256}
# Averaging over mirror images steadies the answer where the network is in doubt.
_MIRRORS = {2: ((), (2,), (3,), (2, 3)), 3: ((), (2, 3), (2, 4), (3, 4))}
# A small tile alone gets torch's slow convolution on a CPU, so its mirror images go as one batch.
_SMALL_TILE = 2**20


class Networks:
    """The networks of one repair, each placed on the device when it is first needed."""

    def __init__(self, ndim: int, model: Model | None, device: str) -> None:
        self._ndim, self._model, self._device = ndim, model and model.require(ndim), device
        self._placed: dict[bool, UNet] = {}

    def answer_steps(self, probability: Array, contrast: Array | None) -> Job[Array]:
        """A user's own weights never see the image; they go on from the shipped reader's answer."""
        stages = [True] * (contrast is not None) + [False] * bool(self._model or contrast is None)
        for number, reads_image in enumerate(stages):
            job = predict_steps(
                self._network(reads_image), probability, contrast=contrast if reads_image else None
            )
            probability = yield from portion(job, number / len(stages), (number + 1) / len(stages))
        return probability

    def _network(self, reads_image: bool) -> UNet:
        if reads_image not in self._placed:
            model = Model.image_reader(self._ndim) if reads_image else self._model
            network = (model or Model.default(self._ndim)).network(reads_image)
            network.requires_grad_(False)
            sample = torch.ones(1, 1 + reads_image, *(network.stride,) * self._ndim)
            device = choose_device(self._device, lambda to: network.place(to)(sample.to(to)))
            self._placed[reads_image] = network.place(device)
        return self._placed[reads_image]


def predict_steps(
    network: UNet, probability: Array, tile: int | None = None, *, contrast: Array | None = None
) -> Job[Array]:
    """Tiles of up to `tile` voxels a side overlap by the network's reach, so they leave no seam."""
    margins = [divmod(-size % network.stride, 2) for size in probability.shape]
    channels = probability[None] if contrast is None else np.stack([probability, contrast])
    padded = np.pad(channels, [(0, 0), *((half, half + odd) for half, odd in margins)], "edge")
    result: Array = np.empty_like(padded[0])
    spans = [_spans(size, tile or TILE[network.ndim], network) for size in result.shape]
    tiles, mirrors = list(itertools.product(*spans)), _MIRRORS[network.ndim]
    for number, parts in enumerate(tiles):
        read, write, core = zip(*parts, strict=True)
        given = torch.from_numpy(padded[:, *read]).to(network.head.weight.device)[None]
        total = torch.zeros_like(given[:, :1])
        together = len(mirrors) if total.numel() <= _SMALL_TILE else 1
        for first in range(0, len(mirrors), together):
            yield Progress("Repairing", (number + first / len(mirrors)) / len(tiles))
            views = mirrors[first : first + together]
            with torch.no_grad():
                answers = network(torch.cat([given.flip(axes) for axes in views])).sigmoid()
            for answer, axes in zip(answers.split(1), views, strict=True):
                total += answer.flip(axes)
        result[write] = (total[0, 0][core] / len(mirrors)).cpu().numpy()
    sizes = zip(margins, probability.shape, strict=True)
    return result[tuple(slice(half, half + size) for (half, _), size in sizes)]


def _spans(size: int, tile: int, network: UNet) -> list[tuple[slice, slice, slice]]:
    """Along one axis: what each tile reads, what it writes, and where that lies in the tile."""
    stride = network.stride
    halo = -(-network.reach // stride) * stride
    step = size if size <= tile else max((tile - 2 * halo) // stride, 1) * stride
    spans = []
    for start in range(0, size, step):
        stop, first = min(start + step, size), max(start - halo, 0)
        core = slice(start - first, stop - first)
        spans.append((slice(first, stop + halo), slice(start, stop), core))
    return spans
