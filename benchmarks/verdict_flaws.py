"""Images and scans with one ordinary flaw each, made from the reference data's scenes."""

import runpy
from functools import partial

import numpy as np
from scipy import ndimage

from benchmarks.scenes import reference
from benchmarks.verdict_cases import Trial
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings

HALF_TURN, TURN = np.arange(90) * 2.0, np.arange(120) * 3.0


def flawed(seeds):
    scenes = runpy.run_path(str(reference("faults/scenes.py")))
    for seed in seeds:
        random = np.random.default_rng([seed, 300])
        for group, cases in (("flawed image", _images), ("flawed scan", _scans)):
            for name, truth, physics, inputs in cases(scenes, random):
                run = partial(_run, Settings(physics=physics, levels="auto"), inputs)
                yield Trial(group, f"{name}, seed {seed}", run, mask=truth > 0.5)


def _run(settings, inputs):
    return finish(run_steps(settings, inputs)).outcome


def _images(scenes, random):
    balls, six = scenes["balls"], scenes["SIX"]
    discs = balls((96, 96), six)
    dots = balls((96, 96), [(y, x, 4) for y in range(12, 96, 24) for x in range(12, 96, 24)])
    large = [(y, x, 20) for y in (48, 144) for x in (48, 144)]
    mixed = balls((192, 192), large + [(96, x, 2) for x in (20, 60, 96, 140, 175)])
    ball, disc = balls((32, 64, 64), [(15, 20, 40, 3)], fine=2), balls((96, 96), [(47.5, 47.5, 42)])
    core = disc - balls((96, 96), [(30, 35, 7), (60, 62, 9), (62, 28, 6), (30, 66, 5)])
    rows, columns = np.indices(discs.shape) / 96

    def blurred(truth, sigma=2, noise=0.05):
        return ndimage.gaussian_filter(truth, sigma) + random.normal(0, noise, truth.shape)

    def case(name, image, truth=discs, sigma=2.0, **arrays):
        return (
            name,
            truth,
            {"kind": "blur", "psf": "gaussian", "sigma": sigma},
            Inputs(image, **arrays),
        )

    grain, hot = ndimage.gaussian_filter(random.normal(size=discs.shape), 1.2), blurred(discs)
    hot[45, 33] = 50
    yield case("width too large", blurred(dots), dots, random.choice([2.5, 3, 4.71]))
    yield case("two photons", random.poisson(2 * blurred(discs, noise=0) + 0.05))
    yield case("small beside large", blurred(mixed, noise=0.1), mixed)
    yield case("one small ball", 100 + 100 * blurred(ball, 1.5, 0.14), ball, 1.5)
    yield case("a dim object", blurred(discs - 0.7 * balls((96, 96), six[-1:]), noise=0.03))
    lit = (0.6 + 0.8 * columns) * (0.4 + blurred(discs, noise=0.03)) + 0.3 * rows
    yield case("uneven light", lit)
    yield case("correlated noise", blurred(discs, noise=0) + 0.06 * grain / grain.std())
    yield case("a hot pixel", hot)
    yield case("saturation", np.minimum(blurred(discs, noise=0.1), 0.6))
    yield case("masked surroundings", blurred(core, 1.5, 0.02), core, 1.5, mask=disc > 0.5)
    support = ndimage.binary_dilation(np.roll(discs, 22, 0) > 0.5, iterations=2)
    yield case("misplaced support", 23 + 100 * blurred(discs), support=support)


def _scans(scenes, random):
    plate = scenes["PLATE"]
    truth = scenes["solid"](plate, 64)

    def scan(angles, bins=64, centre=31.5, noise=0.01, **beam):
        clean = scenes["sinogram"](plate, angles, bins, centre, **beam)
        return clean + random.normal(0, noise, clean.shape)

    def case(name, data, angles, **physics):
        physics = {"kind": "parallel", "size": 64, **physics}
        return name, truth, physics, Inputs(data, attachments={"angles": angles})

    dead, fan = scan(HALF_TURN), {"kind": "fan", "source_origin": 500, "source_detector": 1000}
    dead[:, 44] = 0
    arc = np.arange(40.0) + random.uniform(0, 140)
    yield case("turning the other way", scan(-TURN, source=500), TURN, **fan)
    yield case("no logarithm", np.exp(-scan(HALF_TURN, noise=0.005)), HALF_TURN)
    yield case("a dead bin", dead, HALF_TURN)
    yield case("axis near the end", scan(TURN, 40, 6.3), TURN)
    yield case("little noise", scan(HALF_TURN[::3], centre=31.3, noise=0.001), HALF_TURN[::3])
    yield case("a 40° arc", scan(arc), arc)
    yield case("angles half as large", scan(TURN), TURN / 2)
