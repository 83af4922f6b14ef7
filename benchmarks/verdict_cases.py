"""Cases for the verdict: synthetic faults, flawed images and scans, empty scenes and real images.

Each family yields `Trial`s, which run only when asked to.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from benchmarks.scenes import reference
from napari_edgerefine import Problem, operators, reconstruct, refine, refine_image, samples
from napari_edgerefine.samples.scenes import block_means

SHAPE = (96, 96)
NOISES = (0.005, 0.01, 0.02, 0.05, 0.1)
FAULTS = (
    "none",
    "gradual scene",
    "uneven phases",
    "wrong PSF width",
    "wrong centre",
    "too few phases",
    "too many phases",
    "model error",
)


@dataclass(frozen=True)
class Trial:
    """`run` gives the outcome. `field` is the true field, and `mask` the true object.

    A scene with neither holds no object.
    """

    group: str
    name: str
    run: Callable
    field: np.ndarray | None = None
    mask: np.ndarray | None = None


def refined(problem, **options):
    return refine(problem, reconstruct(problem), **options)


def synthetic(seeds):
    for fault in FAULTS:
        for seed in seeds:
            problem, scene, phases = make_case(fault, seed)
            filled = block_means((scene.fine > 0).astype(np.float32), (scene.factor,) * 2)
            mask = None if fault in ("gradual scene", "too few phases") else filled > 0.5
            run = partial(refined, problem, levels=phases)
            yield Trial(fault, f"seed {seed}", run, scene.truth, mask)


def empty(seeds):
    for seed in seeds:
        random = np.random.default_rng([seed, 100])
        white = random.normal(100, 5, SHAPE)
        images = {
            "white noise": white,
            "correlated noise": ndimage.gaussian_filter(white, random.uniform(0.7, 2.5)),
            "dark counts": random.poisson(random.uniform(0.5, 4), SHAPE),
            "uneven light": white + np.linspace(0, random.uniform(10, 60), SHAPE[1]),
        }
        for name, image in images.items():
            yield Trial("empty scene", f"{name}, seed {seed}", partial(refine_image, image))
        scan = operators.ParallelBeam((64, 64), np.arange(45) * 4.0)
        air = Problem(random.normal(0, 0.01, scan.data_shape), scan)
        yield Trial("empty scene", f"scan of air, seed {seed}", partial(refined, air))


def real(seed):
    """Every real image as it is, and with one wrong input at a time."""
    for number, path in enumerate(sorted(reference("images").glob("*.npz"))):
        random, case = np.random.default_rng([seed, 200, number]), dict(np.load(path))
        image = case["image"]
        zoom = len(case["truth"]) // len(image)
        mask = block_means((case["truth"] > 0).astype(np.float32), (zoom,) * image.ndim) > 0.5
        shift = random.integers(6, 25, image.ndim) * random.choice([-1, 1], image.ndim)

        def displaced(values, shift=shift):
            return np.roll(values, shift, range(values.ndim))

        unknown = operators.Blur.gaussian(image.shape, "auto")
        support = ndimage.binary_dilation(displaced(mask), iterations=2)
        wrong = operators.Blur.gaussian(image.shape, random.choice([0.4, 2.5, 4.0]))
        runs = {
            "real, sound": partial(refine_image, image),
            "real, wrong support": partial(refined, Problem(image, unknown, support=support)),
            "real, wrong width": partial(refined, Problem(image, wrong)),
            "real, wrong phase count": partial(refine_image, image, levels=3),
        }
        if "rough" in case:
            labels = displaced(case["rough"])
            runs["real, shifted labels"] = partial(refine_image, image, labels=labels)
        for group, run in runs.items():
            yield Trial(group, path.stem, run, mask=mask)


def make_case(fault, seed):
    """The problem, the scene and the number of phases asked for."""
    random = np.random.default_rng([seed, FAULTS.index(fault)])
    scan = fault == "wrong centre" or (fault != "wrong PSF width" and seed % 2 == 1)
    scene = _scene(fault, seed, scan, random)
    if scan:
        views, arc = ((16, 180), (30, 120), (45, 180))[random.integers(3)]
        angles = np.arange(views) * arc / views
        clean = samples.projected(scene, angles)
        shift = random.uniform(0.3, 2.0) if fault == "wrong centre" else 0.0
        operator = operators.ParallelBeam(SHAPE, angles, centre=(SHAPE[1] - 1) / 2 + shift)
        if fault == "model error":  # Detector bins of unequal gain, and a source that drifts.
            clean *= 1 + 0.015 * random.standard_normal(SHAPE[1])
            clean *= 1 + 0.015 * random.standard_normal((views, 1))
    else:
        sigma = random.uniform(1.5, 3.0)
        clean = samples.blurred(scene, sigma)
        error = random.choice([0.6, 0.8, 1.15, 1.4]) if fault == "wrong PSF width" else 1.0
        operator = operators.Blur.gaussian(SHAPE, sigma * error)
        if fault == "model error":  # Stray light, and illumination that falls off to one side.
            clean = 0.9 * clean + 0.1 * samples.blurred(scene, 4 * sigma)
            clean *= np.linspace(1, random.uniform(0.88, 1), SHAPE[1])
    data, _ = samples.noisy(clean, NOISES[seed % len(NOISES)], seed)
    return Problem(data, operator), scene, 3 if fault == "too many phases" else 2


def _scene(fault, seed, scan, random):
    kind = str(random.choice(["blobs", "polygons", "pores", "walls"]))
    if fault == "gradual scene":
        kind = "gradual"
    elif fault == "too few phases":
        kind = str(random.choice(["three_phases", "nested"]))
    size = random.uniform(12, 20) if kind != "gradual" else random.uniform(6, 20)
    scene = samples.scene(kind, SHAPE, seed, size=size, cylinder=scan and kind != "gradual")
    fine = scene.fine
    if kind == "gradual" and scan:
        radius = np.hypot(*np.ix_(*[np.linspace(-1, 1, side) for side in fine.shape]))
        fine = fine * np.cos(np.minimum(radius / 0.92, 1) * np.pi / 2)
    if fault == "uneven phases":
        texture = samples.scene("gradual", SHAPE, seed + 1).fine
        fine = fine * (1 - random.uniform(0.2, 0.9) * texture)
    return samples.Scene(fine.astype(np.float32), scene.factor, scene.phases)
