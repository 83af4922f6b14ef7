"""How often is the verdict wrong, with and without the held-out check?

A verdict is wrong when it accepts a field over 1 dB worse than the control, or refuses one over
1 dB better. No case is given its noise level.
"""

import argparse
from collections import defaultdict

import numpy as np

from napari_edgerefine import Acceptance, Problem, operators, reconstruct, refine, samples
from napari_edgerefine.metrics import psnr
from napari_edgerefine.refinement.report.report import conclude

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


def make_case(fault, seed):
    """The problem, the truth and the number of phases asked for."""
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
    return Problem(data, operator), scene.truth, 3 if fault == "too many phases" else 2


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


def is_wrong(accepted, gain):
    return gain < -1 if accepted else gain > 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    counts = defaultdict(lambda: np.zeros(5, int))
    for fault in FAULTS:
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            problem, truth, phases = make_case(fault, seed)
            outcome = refine(problem, reconstruct(problem), levels=phases)
            gain = psnr(outcome.candidate, truth) - psnr(outcome.control, truth)
            report = outcome.report
            basic = conclude(report.evidence, report.context, Acceptance(held_out=False))
            wrong = is_wrong(basic.accepted, gain), is_wrong(outcome.accepted, gain)
            for name in (fault, "all"):
                counts[name] += (1, gain > 1, gain < -1, *wrong)
    print("| Fault | Cases | Better | Worse | Wrong, four rules | Wrong, default |")
    print("|---|---|---|---|---|---|")
    for name in (*FAULTS, "all"):
        print(f"| {name} | {' | '.join(map(str, counts[name]))} |")


if __name__ == "__main__":
    main()
