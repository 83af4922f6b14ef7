"""Fresh material cases, drawn from the reference data's grey volumes and X-ray scans.

Each is a name, an image, and a truth on a finer grid.
"""

import numpy as np
from scipy import io, ndimage
from skimage.filters import threshold_otsu
from skimage.transform import iradon, radon

from benchmarks.scenes import reference
from napari_edgerefine.files.images import read_image
from napari_edgerefine.samples.scenes import block_means

SOURCES = ("asphalt.tif", "bone", "electrode.tif", "snow.tif")


def grey(name):
    return np.asarray(read_image(reference(f"data/grey/{name}")).pick(None, None)[()], np.float32)


def cases(seed):
    random = np.random.default_rng(seed)
    for name in SOURCES:
        yield f"binned {name}", *_binned(*_cut_out(grey(name), random), random)
    for disc in ("ta", "tb", "tc", "td"):
        yield f"fbp {disc}", *_back_projected(disc, random)
    for name in SOURCES[1:]:
        yield f"scanner {name}", *_scanned(*_cut_out(grey(name), random), random)


def _cut_out(volume, random):
    zoom = int(random.integers(2, 4) + (volume.ndim == 2))
    side = min(zoom * (180 if volume.ndim == 2 else 40), min(volume.shape) // zoom * zoom)
    corner = random.integers(0, np.subtract(volume.shape, side) + 1)
    return volume[tuple(slice(first, first + side) for first in corner)], zoom


def _correlated(shape, width, random):
    noise = ndimage.gaussian_filter(random.normal(size=shape), width)
    return noise / noise.std()


def _coarse(fine, zoom, random):
    blurred = ndimage.gaussian_filter(fine, zoom * random.uniform(0.7, 1.2))
    return block_means(blurred, (zoom,) * fine.ndim)


def _binned(fine, zoom, random):
    truth = fine > threshold_otsu(fine)
    image, contrast = _coarse(fine, zoom, random), fine[truth].mean() - fine[~truth].mean()
    return image + 0.05 * contrast * _correlated(image.shape, 0.7, random), truth


def _scanned(fine, zoom, random):
    """With texture, beam hardening, rings and photon noise."""
    truth = ndimage.gaussian_filter(fine, 0.7) > threshold_otsu(fine)
    matter = np.where(truth, 1 + 0.06 * _correlated(fine.shape, 2 * zoom, random), 0.1)
    image, photons = _coarse(matter, zoom, random), 10 ** random.uniform(4, 5)
    side = image.shape[-1]
    angles, slices = np.linspace(0, 180, int(1.3 * side), endpoint=False), []
    for plane in image.reshape(-1, side, side):
        paths = radon(plane, angles, circle=False) * 2 / side
        gains = 1 + 0.002 * random.normal(size=(len(paths), 1))
        counts = random.poisson(photons * gains * np.exp(0.05 * paths**2 - paths))
        slices.append(iradon(-np.log(counts / photons), angles, side, "shepp-logan", circle=False))
    return np.reshape(slices, image.shape), truth


def _back_projected(disc, random):
    """Some views of a Helsinki scan, on a binned detector, under the plain ramp filter."""
    stem = f"data/helsinki/htc2022_{disc}_full"
    scan = io.loadmat(reference(f"{stem}.mat"), simplify_cells=True)["CtDataFull"]["sinogram"]
    truth = io.loadmat(reference(f"{stem}_recon_fbp_seg.mat"))["reconFullFbpSeg"] > 0
    zoom, count = int(random.choice([4, 8])), int(random.integers(24, 91))
    views = np.arange(count) * 720 // count
    rows, source = block_means(scan[views], (1, zoom)), 410.66 / 0.1483223 / zoom
    bins = np.arange(rows.shape[1]) - (rows.shape[1] - 1) / 2
    lags = np.abs(np.subtract.outer(bins, bins))
    ramp = np.where(lags % 2 == 1, -((np.pi * lags.clip(1)) ** -2), 0.25 * (lags == 0))
    filtered = (rows * source / np.hypot(source, bins)) @ ramp
    down, x = np.indices((512 // zoom,) * 2) - (512 // zoom - 1) / 2
    image = np.zeros(x.shape)
    for turn, row in zip(np.deg2rad(views / 2), filtered, strict=True):
        gain = source / (source - x * np.sin(turn) - down * np.cos(turn))
        places = (x * np.cos(turn) - down * np.sin(turn)) * gain
        image += gain**2 * np.interp(places, bins, row, 0, 0)
    return image / count, truth
