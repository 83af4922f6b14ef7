"""The repair network: a small residual U-Net for 2-D or 3-D."""

from itertools import pairwise

import torch
from torch import Tensor, nn

# The slope below zero. Volumes are mostly empty, and there plain ReLUs die in training.
_LEAK = {2: 0.0, 3: 0.1}


class UNet(nn.Module):
    """Maps probabilities (batch, 1, ...) to logits. Sizes must be multiples of `stride`.

    One that `reads_image` takes the image's contrast map as a second channel.

    All features live at half resolution or below, which is what makes it quick on a CPU. The head
    gives each voxel an offset and a gain on its own input, so fine detail needs no features and
    the untrained network keeps the mask as it is. Nothing is normalised over the image: the
    output depends only on the input within `reach`, and tiles agree.
    """

    def __init__(self, ndim: int, widths: tuple[int, ...], reads_image: bool = False) -> None:
        super().__init__()
        self.ndim, self.widths = ndim, widths
        self.stride = 2 ** len(widths)
        # The stem spans 2 voxels. A level of step s adds 2s in each of its blocks and s on the way
        # back up; the coarsest has one block and the others two.
        self.reach = 8 * self.stride - 8
        conv = nn.Conv2d if ndim == 2 else nn.Conv3d
        self.stem = conv(2 + reads_image, widths[0], 4, stride=2, padding=1)
        self.encode = nn.ModuleList(_Block(conv, width, _LEAK[ndim]) for width in widths)
        self.down = nn.ModuleList(conv(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(_Block(conv, width, _LEAK[ndim]) for width in widths[:-1])
        self.head = conv(widths[0], 2 * 2**ndim, 1)

    @classmethod
    def blank(cls, ndim: int, widths: tuple[int, ...], reads_image: bool = False) -> "UNet":
        """A network whose weights are not yet set, built without torch's global generator."""
        with torch.device("meta"):
            network = cls(ndim, widths, reads_image)
        return network.to_empty(device="cpu")

    def initialise(self, generator: torch.Generator) -> None:
        """Draw starting weights that make the network the identity on masks."""
        for name, parameter in self.named_parameters():
            if parameter.ndim == 1 or name.startswith("head") or ".second." in name:
                nn.init.zeros_(parameter)
            else:
                nn.init.kaiming_normal_(parameter, nonlinearity="linear", generator=generator)

    def place(self, device: torch.device) -> "UNet":
        """Move to a device, in the layout that convolves quickest."""
        self.to(device, memory_format=self.memory_format)  # type: ignore[call-overload]
        return self

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last if self.ndim == 2 else torch.channels_last_3d

    def forward(self, given: Tensor) -> Tensor:
        probability, image = given[:, :1], given[:, 1:]
        # The root spreads out faint values, where the evidence for a broken link lies.
        inputs = 2 * torch.cat([probability, probability.sqrt(), image / 2], dim=1)
        features = self.stem(inputs.contiguous(memory_format=self.memory_format))
        skips = []
        for level, block in enumerate(self.encode):
            features = block(self.down[level - 1](features) if level else features)
            skips.append(features)
        for level in reversed(range(len(self.decode))):
            coarse = nn.functional.interpolate(self.up[level](features), scale_factor=2)
            features = self.decode[level](skips[level] + coarse)
        offset, gain = _unfold(self.head(features.relu()).float()).chunk(2, dim=1)
        return 2 * offset + (4 + 2 * gain) * (2 * probability - 1)


class _Block(nn.Module):
    def __init__(self, conv: type[nn.Conv2d | nn.Conv3d], width: int, leak: float) -> None:
        super().__init__()
        self.rectify = nn.LeakyReLU(leak) if leak else nn.ReLU()
        self.first = conv(width, width, 3, padding=1)
        self.second = conv(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.second(self.rectify(self.first(self.rectify(features))))
        return result


def _unfold(cells: Tensor) -> Tensor:
    """Spread each group of 2^ndim channels over the voxels of its cell (a pixel shuffle)."""
    batch, _, *sizes = cells.shape
    ndim = len(sizes)
    order = [position for axis in range(ndim) for position in (2 + ndim + axis, 2 + axis)]
    spread = cells.reshape(batch, -1, *(2,) * ndim, *sizes).permute(0, 1, *order)
    return spread.reshape(batch, -1, *(2 * size for size in sizes))
