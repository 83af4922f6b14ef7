"""A small vessel segmenter, whose mistakes are a real network's and unknown to the repair."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from skimage import morphology
from torch import nn

from napari_edgerefine.topology import shapes

STEPS, CROP = 900, 64


def photograph(label, noise, rng):
    """Thin vessels are faint, the contrast drifts, and the background has texture."""

    def texture(width):
        field = ndimage.gaussian_filter(rng.standard_normal(label.shape), width)
        return field / field.std()

    clean = label.astype(float)
    contrast = 0.25 + ndimage.gaussian_filter(clean, 1.5) * np.exp(0.55 * texture(9))
    vessels = ndimage.gaussian_filter(clean, 0.8) * contrast * np.exp(0.3 * texture(5))
    background = 0.05 * texture(0.5) + 0.035 * texture(1.5) + 0.06 * texture(5)
    return torch.tensor(vessels + noise * background, dtype=torch.float32)[None]


def thin_labels(count, rng):
    """Procedural vessels that are under 2.5 pixels wide on average."""
    labels = []
    while len(labels) < count:
        label = shapes.vessels((256, 256), rng)
        if label.sum() < 2.5 * morphology.skeletonize(label).sum():
            labels.append(label)
    return labels


@cache
def vessel_segmenter():
    rng = np.random.default_rng(100)
    return trained_segmenter(thin_labels(140, rng), rng)


def trained_segmenter(labels, rng):
    """A function from a photograph to a probability map."""
    pictures = torch.stack([photograph(label, rng.uniform(2, 4), rng) for label in labels])
    truths = torch.tensor(np.stack(labels)[:, None], dtype=torch.float32)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = []
        for dilation in (1, 1, 2, 3, 2, 1):
            convolution = nn.Conv2d(16 if layers else 1, 16, 3, 1, dilation, dilation)
            layers += [convolution, nn.BatchNorm2d(16), nn.ReLU()]
        network = nn.Sequential(*layers, nn.Conv2d(16, 1, 1))
    optimiser = torch.optim.Adam(network.to(memory_format=torch.channels_last).parameters())
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / STEPS)
        row, column = rng.integers(np.subtract(labels[0].shape, CROP))
        crop = np.s_[rng.integers(len(labels), size=6), :, row : row + CROP, column : column + CROP]
        optimiser.zero_grad()
        logits = network(pictures[crop])
        nn.functional.binary_cross_entropy_with_logits(logits, truths[crop]).backward()
        optimiser.step()
    network.eval().requires_grad_(False)
    return lambda picture: network(picture[None]).sigmoid()[0, 0].numpy()
