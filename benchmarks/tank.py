"""The Kuopio Tomography Challenge: its four measured training targets, and simulated ones.

Every run is `refine(problem, reconstruct(problem), levels="auto")` on a file, with default
settings. Simulated targets take the levels in turn, and share the measured empty tank.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks import tank_scenes
from benchmarks.scenes import reference
from napari_edgerefine import open_problem, reconstruct, refine

LEVELS = range(1, 8)


def score(classes, truth):
    """The challenge's SSIM of each class, under a Gaussian window of 80 pixels."""
    offsets = np.subtract.outer(*[np.arange(len(truth))] * 2)
    window = np.exp(-0.5 * (offsets / 80) ** 2) * (np.abs(offsets) <= 160)
    window /= window.sum(axis=1, keepdims=True)
    scores = []
    for found, true in ((classes == kind, truth == kind) for kind in (1, 2)):
        a, b, both = (window @ each @ window.T for each in (found, true, found & true))
        means = (2 * a * b + 1e-4) / (a**2 + b**2 + 1e-4)
        scores.append(means * (2 * (both - a * b) + 9e-4) / (a + b - a**2 - b**2 + 9e-4))
    return float(np.mean(scores))


def classes_of(outcome):
    """0 for water, 1 for resistive and 2 for conductive objects, on the truth's grid."""
    zoom = tank_scenes.SIDE // len(outcome.labels)
    labels = outcome.labels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    water = np.bincount(labels.ravel()).argmax()
    return np.select([labels < water, labels > water], [1, 2])


def run(path, truth):
    """The score, whether the result was accepted, and the CPU time from the file to the verdict."""
    begun = time.process_time()
    problem = open_problem(path)
    outcome = refine(problem, reconstruct(problem), levels="auto")
    return score(classes_of(outcome), truth), outcome.accepted, time.process_time() - begun


def row(name, results):
    scores, accepted, seconds = np.transpose(results)
    cells = " ".join(f"{s:.3f}{'' if a else '*'}" for s, a in zip(scores, accepted, strict=True))
    print(f"| {name} | {cells} | {scores.mean():.3f} | {seconds.max():.1f} s |", flush=True)
    return scores.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", type=int, nargs="*", default=LEVELS, choices=LEVELS)
    parser.add_argument("--simulated", type=int, default=21, help="How many targets.")
    parser.add_argument("--seed", type=int, default=100, help="Those below 100 served in tuning.")
    options = parser.parse_args()
    source = Path(reference("data/tank/ref.mat")).parent
    print("| Targets | Scores (* refused) | Mean | Slowest |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:

        def measured(number, level):
            path = tank_scenes.write_level(source, f"data{number}.mat", level, Path(folder))
            return run(path, loadmat(source / f"true{number}.mat")["truth"])

        def simulated(tank, seed, level):
            truth = tank_scenes.target(seed)
            readings = tank_scenes.simulated(tank, truth, seed)
            path = tank_scenes.write_level(source, "data1.mat", level, Path(folder), readings)
            return run(path, truth)

        means = [
            row(f"Level {level}", [measured(number, level) for number in range(1, 5)])
            for level in options.levels
        ]
        if means:
            print(f"| These levels | | {np.mean(means):.3f} | |")
        if options.simulated:
            tank, indices = tank_scenes.simulator(source), range(options.simulated)
            row("Simulated", [simulated(tank, options.seed + i, 1 + i % 7) for i in indices])


if __name__ == "__main__":
    main()
