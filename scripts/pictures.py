"""Simulated pictures of procedural labels, and the maps that segmenters make of them."""

import numpy as np
import torch
from scipy import ndimage, special
from torch import nn

from napari_edgerefine.metrics.centrelines import centrelines
from napari_edgerefine.topology.fields import smooth_noise
from napari_edgerefine.topology.mistakes import faultless, simulate
from napari_edgerefine.topology.shapes import KINDS, log_uniform, roughened

SHARES = {
    2: {"vessels": 14, "membranes": 5, "blobs": 1, "assorted": 1, "chains": 2, "spots": 1},
    3: {"arteries": 7, "vessels": 6, "membranes": 3, "blobs": 1, "chains": 2, "spots": 1},
}
SIDE = {2: 192, 3: 48}
#: The channels, the dilations and the training steps of each segmenter.
SEGMENTERS = {
    2: [(12, (1, 2, 1), 400), (16, (1, 2, 4, 1, 1), 700), (20, (1, 1, 2, 4, 2, 1), 1000)],
    3: [(8, (1, 1, 2, 1), 300)],
}


def labels(ndim, count, rng):
    shares = np.array(list(SHARES[ndim].values()))
    for kind in rng.choice(list(SHARES[ndim]), count, p=shares / shares.sum()):
        while not (label := KINDS[kind]((SIDE[ndim],) * ndim, rng)).any():
            pass
        yield roughened(label, rng) if rng.random() < 0.25 else label


def picture(label, decoy, rng):
    """The structures, of a contrast near 1, and all else: noise, texture and pieces of `decoy`."""

    def texture(low, high):
        return smooth_noise(label.shape, log_uniform(rng, low, high), rng).sample()

    clean, blur = label.astype(np.float32), log_uniform(rng, 0.45, 1.4)
    bulk = ndimage.gaussian_filter(clean, rng.uniform(1, 2.5))
    contrast = 1 + rng.uniform(0, 0.85) * (bulk - 1)
    contrast *= np.exp(
        rng.uniform(0, 0.5) * texture(12, 50) + rng.uniform(0, 0.35) * texture(4, 18)
    )
    signal = ndimage.gaussian_filter(clean, blur) * contrast
    signal /= signal[label].mean()
    grain = rng.standard_normal(label.shape, dtype=np.float32)
    grain = ndimage.gaussian_filter(grain, rng.uniform(0, 0.8))
    grain *= np.sqrt(1 + rng.uniform(0, 2) * (rng.random() < 0.3) * signal) / grain.std()
    rest = grain + rng.uniform(0, 1) * texture(2.5, 7) + rng.uniform(0, 1.8) * texture(10, 40)
    rest *= rng.uniform(0.03, 0.38 if label.ndim == 2 else 0.6)
    if rng.random() < 0.3:
        pieces = decoy * (texture(4, 14) - rng.uniform(0.5, 1.5)).clip(0, 1)
        rest += rng.uniform(-0.6, 0.9) * ndimage.gaussian_filter(pieces, 1.3 * blur)
    return signal, rest


def trained_segmenter(pairs, channels, dilations, steps, rng):
    """A function from a picture to a probability map, trained on (picture, label) pairs."""
    ndim = pairs[0][1].ndim
    conv, norm = (nn.Conv2d, nn.BatchNorm2d) if ndim == 2 else (nn.Conv3d, nn.BatchNorm3d)
    layers = []
    for dilation in dilations:
        layers += [conv(channels if layers else 1, channels, 3, 1, dilation, dilation)]
        layers += [norm(channels), nn.ReLU()]
    layout = torch.channels_last if ndim == 2 else torch.channels_last_3d
    network = nn.Sequential(*layers, conv(channels, 1, 1)).to(memory_format=layout)
    optimiser, stacked = torch.optim.Adam(network.parameters()), np.array(pairs, np.float32)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        batch = crops(stacked, 8, {2: 48, 3: 16}[ndim], rng)
        optimiser.zero_grad()
        logits = network(batch[:, :1])
        nn.functional.binary_cross_entropy_with_logits(logits, batch[:, 1:]).backward()
        optimiser.step()
    network.eval().requires_grad_(False)
    return lambda image: network(torch.tensor(image)[None, None].float())[0, 0].numpy()


def crops(pool, count, size, rng):
    """A batch of flipped and transposed crops from an array (examples, channels, ...)."""
    batch, ndim = [], pool.ndim - 2
    for example in rng.integers(len(pool), size=count):
        corner = rng.integers(np.subtract(pool.shape[2:], size) + 1)
        crop = pool[example][(..., *(slice(at, at + size) for at in corner))]
        crop = np.flip(crop, tuple(1 + np.flatnonzero(rng.integers(2, size=ndim))))
        batch.append(crop.transpose(0, *1 + rng.permutation(ndim)))
    return torch.from_numpy(np.array(batch, np.float32))


def scenes(ndim, count, rng):
    """(map, picture, label). The map knows less than the picture, as much, or more."""
    torch.manual_seed(int(rng.integers(2**31)))
    decoys = list(labels(ndim, 200 if ndim == 2 else 50, rng))
    pairs = [(sum(picture(label, decoys[n - 1], rng)), label) for n, label in enumerate(decoys)]
    segmenters = [trained_segmenter(pairs, *design, rng) for design in SEGMENTERS[ndim]]
    for label in labels(ndim, count, rng):
        decoy = decoys[rng.integers(len(decoys))]
        signal, rest = picture(label, decoy, rng)
        source = rng.random()
        if source < 0.08:
            given = faultless(label, rng)
        elif source < (0.28 if ndim == 2 else 0.5):
            given = simulate(label, centrelines(label), decoy, rng)
        elif source < (0.34 if ndim == 2 else 0.6):
            smooth = ndimage.gaussian_filter(signal + rest, rng.uniform(0.7, 1.2))
            given = special.expit(rng.uniform(6, 14) * (smooth - rng.uniform(0.45, 0.7)))
        else:
            logits = segmenters[rng.integers(len(segmenters))](signal + rest)
            given = special.expit(log_uniform(rng, 0.85, 1.6) * (logits + rng.normal(0, 0.4)))
            given = (given > 0.5) if rng.random() < 0.06 else given
        if rng.random() < 0.15:
            rest = rest + rng.uniform(0, 2) * picture(label, decoy, rng)[1]
        yield given.astype(np.float32), (signal + rest).astype(np.float32), label
