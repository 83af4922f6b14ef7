"""The samples that the menu and the demo offer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.operators.blur.operator import Blur
from napari_edgerefine.operators.xray.divergent_form import ConePhysics
from napari_edgerefine.operators.xray.form import ParallelPhysics
from napari_edgerefine.samples import images, instruments
from napari_edgerefine.samples.balls import cone_views, porous_ball, voxelised
from napari_edgerefine.samples.imaging import blurred, noisy, projected
from napari_edgerefine.samples.sample import Sample
from napari_edgerefine.samples.scenes import scene

SAMPLES = {
    "nuclei": "Nuclei (fluorescence image)",
    "grey": "Grey CT volume",
    "blur2d": "Blurred image (2-D)",
    "blur3d": "Blurred stack (3-D)",
    "ct": "Sparse-view CT",
    "cone": "Cone-beam CT",
    "dot": "Diffuse optical tomography",
    "eit": "Electrical impedance tomography",
    "photoacoustic": "Photoacoustic tomography",
    "thermography": "Pulsed thermography",
}


def load(key: str, seed: int = 0) -> Sample:
    """Simulate one of `SAMPLES`. The same seed gives the same sample."""
    if key not in SAMPLES:
        raise InputError(f"There is no sample {key!r}; choose one of {tuple(SAMPLES)}.")
    return replace(_SIMULATORS[key](seed), title=SAMPLES[key])


def _blurred_image(seed: int) -> Sample:
    grains, pixel, sigma = scene("blobs", (192, 192), seed, size=17, factor=3), 0.125, 3.0
    data, noise = noisy(0.1 + 0.9 * blurred(grains, sigma), 0.02, seed)
    return Sample(
        SAMPLES["blur2d"],
        data,
        0.1 + 0.9 * grains.truth,
        BlurPhysics(psf="gaussian", sigma=sigma * pixel),
        spacing=(pixel, pixel),
        unit="µm",
        data_axes=("y", "x"),
        noise=noise,
    )


def _blurred_stack(seed: int) -> Sample:
    cells, sigma = scene("blobs", (32, 64, 64), seed, size=14), (2.5, 1.5, 1.5)
    data, noise = noisy(0.1 + 0.9 * blurred(cells, sigma), 0.02, seed)
    return Sample(
        SAMPLES["blur3d"],
        data,
        0.1 + 0.9 * cells.truth,
        BlurPhysics(psf="measured"),
        {"psf": Blur.gaussian(data.shape, sigma).psf.astype(np.float32)},
        spacing=(0.15, 0.125, 0.125),
        unit="µm",
        data_axes=("z", "y", "x"),
        noise=noise,
    )


def _sparse_scan(seed: int) -> Sample:
    casting = scene("pores", (128, 128), seed, size=20, factor=3, cylinder=True)
    pixel, attenuation, angles = 0.25, 0.05, np.arange(18) * 10.0
    data, noise = noisy(attenuation * pixel * projected(casting, angles), 0.005, seed)
    return Sample(
        SAMPLES["ct"],
        data,
        attenuation * casting.truth,
        ParallelPhysics(centre=63.5, pixel=pixel),
        {"angles": angles},
        spacing=(pixel, pixel),
        unit="mm",
        data_axes=("view", "bin"),
        noise=noise,
    )


def _cone_scan(seed: int) -> Sample:
    bead, side, angles = porous_ball(16, 6, seed), 40, np.arange(15) * 24.0
    pixel, attenuation, source = 0.1, 0.4, 120
    views = cone_views(bead, angles, (side, side), source, rays=2)
    data, noise = noisy(attenuation * pixel * views, 0.01, seed)
    physics = ConePhysics(
        pitch=4 * pixel, source_origin=source * pixel, source_detector=4 * source * pixel
    )
    return Sample(
        SAMPLES["cone"],
        data,
        attenuation * voxelised(bead, (side,) * 3),
        physics,
        {"angles": angles},
        spacing=(pixel,) * 3,
        unit="mm",
        data_axes=("view", "row", "bin"),
        noise=noise,
    )


_SIMULATORS: dict[str, Callable[[int], Sample]] = {
    "nuclei": images.nuclei,
    "grey": images.grey_volume,
    "blur2d": _blurred_image,
    "blur3d": _blurred_stack,
    "ct": _sparse_scan,
    "cone": _cone_scan,
    "dot": instruments.diffuse_optics,
    "eit": instruments.impedance,
    "photoacoustic": instruments.photoacoustics,
    "thermography": instruments.thermography,
}
