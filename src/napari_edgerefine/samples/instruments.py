"""Samples for light, current, sound and heat, each simulated on a finer grid than its truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.operators.acoustics.photoacoustics import PhotoacousticsPhysics
from napari_edgerefine.operators.diffusion.diffuse_optics import DiffuseOpticsPhysics
from napari_edgerefine.operators.diffusion.impedance import ImpedancePhysics
from napari_edgerefine.operators.diffusion.thermography import ThermographyPhysics
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.operators.probes import ProbedPhysics, front_array
from napari_edgerefine.samples.sample import Sample
from napari_edgerefine.samples.scenes import block_means

FINER = 2
#: Points per fine voxel and axis at which a scene is drawn.
DRAWN = 2


def diffuse_optics(seed: int = 0) -> Sample:
    """An absorbing ball under the face of a slab of tissue."""
    shape, spacing = (10, 20, 20), (2.0, 2.0, 2.0)

    def absorption(places: Array) -> Array:
        return np.where(_in_ellipsoid(places, (7, 17, 23), (4.5, 4.5, 4.5)), 0.03, 0.01)

    probes = {
        "sources": front_array(shape, spacing, (9,), 0.75),
        "detectors": front_array(shape, spacing, (12, 12), 0.85).reshape(-1, 3),
    }
    physics = DiffuseOpticsPhysics(detector_size=2.5, grid=shape, voxel=spacing)
    scene = _Scene(physics, absorption, {"source": 9, "row": 12, "column": 12}, probes)
    return scene.sample("Diffuse optical tomography", 0.01, seed)


def impedance(seed: int = 0) -> Sample:
    """Two poor conductors in a round tank with 32 electrodes."""

    def conductivity(places: Array) -> Array:
        left = _in_ellipsoid(places, (68, 48), (30, 19))
        right = _in_ellipsoid(places, (96, 112), (19, 19))
        return np.where(left | right, 0.4, 1.0)

    physics = ImpedancePhysics(difference=True, grid=(32, 32), voxel=(5.0, 5.0))
    scene = _Scene(physics, conductivity, {"pattern": 16, "electrode": 32})
    return scene.sample("Electrical impedance tomography", 0.01, seed)


def photoacoustics(seed: int = 0) -> Sample:
    """Three absorbers of different strength under a square array."""
    shape, spacing = (16, 24, 24), (0.25, 0.25, 0.25)

    def pressure(places: Array) -> Array:
        absorbers = [
            _in_ellipsoid(places, (1.9, 1.3, 3.0), (0.7, 0.65, 2.2)),
            _in_ellipsoid(places, (2.0, 4.1, 1.5), (0.95, 0.95, 0.95)),
            _in_ellipsoid(places, (2.2, 4.1, 4.5), (0.8, 1.0, 0.75)),
        ]
        return np.select(absorbers, [1.0, 0.8, 0.9])

    probes = {"sensors": front_array(shape, spacing, (100,), 0.9)}
    physics = PhotoacousticsPhysics(interval=0.1, bandwidth=0.6, grid=shape, voxel=spacing)
    scene = _Scene(physics, pressure, {"sensor": 100, "time": 50}, probes)
    return scene.sample("Photoacoustics", 0.01, seed)


def thermography(seed: int = 0) -> Sample:
    """Two flat-bottomed holes in the back of a plate, filled with a poorer conductor."""

    def diffusivity(places: Array) -> Array:
        depth, lateral = places[..., 0], places[..., 1:]
        shallow = _in_ellipsoid(lateral, (3.2, 3.4), (1.9, 1.9)) & (depth > 0.25)
        deep = _in_ellipsoid(lateral, (7.0, 6.6), (1.5, 2.2)) & (depth > 0.375)
        return np.where(shallow | deep, 0.06, 0.15)

    physics = ThermographyPhysics(
        interval=0.15, first_time=0.75, plateau=2.0, grid=(8, 20, 20), voxel=(0.125, 0.5, 0.5)
    )
    scene = _Scene(physics, diffusivity, {"time": 24, "y": 20, "x": 20})
    return scene.sample("Flash thermography", 0.008, seed)


@dataclass(frozen=True)
class _Scene:
    """`draw` takes places in millimetres from the grid's corner; `data_axes` have their sizes."""

    physics: ProbedPhysics
    draw: Callable[[Array], Array]
    data_axes: Mapping[str, int]
    probes: Mapping[str, Array] = field(default_factory=dict)

    def sample(self, title: str, noise_share: float, seed: int) -> Sample:
        shape, spacing = self.physics.grid, self.physics.voxel
        assert shape is not None
        assert spacing is not None
        step = np.divide(spacing, FINER)
        index = np.indices(np.multiply(shape, FINER * DRAWN).tolist())
        drawn = self.draw((np.moveaxis(index, 0, -1) + 0.5) * step / DRAWN)
        fine = block_means(drawn, [DRAWN] * len(shape))
        # The first fine voxel's centre lies nearer to the corner than the first coarse one's.
        probes = {key: at + (FINER - 1) * step / 2 for key, at in self.probes.items()}
        data_shape = tuple(self.data_axes.values())
        setting = Setting(np.zeros(data_shape), fine.shape, tuple(step), attachments=probes)
        clean = self.physics.build(setting)(fine)
        # A camera has one pixel for each column of voxels, so it too was simulated finer.
        clean = block_means(clean, np.floor_divide(clean.shape, data_shape).tolist())
        noise = noise_share * float(np.ptp(clean) if clean.min() < 0 else clean.mean())
        data = clean + np.random.default_rng(seed).normal(0, noise, data_shape)
        preset = self.physics.preset()
        return Sample(
            title,
            data.astype(np.float32),
            block_means(fine, [FINER] * len(shape)).astype(np.float32),
            self.physics,
            self.probes,
            spacing,
            "mm",
            preset.levels,
            preset.free_phases,
            tuple(self.data_axes),
            noise,
        )


def _in_ellipsoid(places: Array, centre: tuple[float, ...], radii: tuple[float, ...]) -> Array:
    inside: Array = np.linalg.norm((places - centre) / radii, axis=-1) < 1
    return inside
