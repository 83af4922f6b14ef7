"""The Helsinki Tomography Challenge's teaching scans, from few views and from short arcs.

Every run is `refine(problem, reconstruct(problem))` with default settings. From 30° the disc's
outline is given as a support, as a user would draw it: a circle two pixels wider than the disc.
"""

import argparse

import numpy as np
from scipy.io import loadmat

from benchmarks.scenes import reference
from napari_edgerefine import Problem, open_problem, operators, reconstruct, refine
from napari_edgerefine.metrics import mcc

SCANS = ("ta", "tb", "tc", "td")
CIL = {"90": 0.961, "60": 0.933, "30": 0.868}


def load(name):
    """The full sinogram, with a view every half degree, and the organisers' segmentation."""
    folder = "data/helsinki/htc2022"
    labels = loadmat(reference(f"{folder}_{name}_full_recon_fbp_seg.mat"))["reconFullFbpSeg"]
    return open_problem(reference(f"{folder}_{name}_full.mat")).data, labels > 0


def scanner(views):
    return operators.FanBeam(
        (512, 512),
        views / 2,
        pixel=0.1483223,
        bins=560,
        pitch=0.2,
        source_origin=410.66,
        source_detector=553.74,
    )


def drawn_disc(truth):
    points = np.argwhere(truth)
    centre = (points.min(0) + points.max(0)) / 2
    radius = np.linalg.norm(points - centre, axis=1).max() + 2
    return np.linalg.norm(np.moveaxis(np.indices(truth.shape), 0, -1) - centre, axis=-1) <= radius


def runs(views, scans, supported):
    """The MCC of the candidate and the verdict, per scan."""
    operator = scanner(views)
    for data, truth in scans:
        problem = Problem(data[views], operator, support=drawn_disc(truth) if supported else None)
        outcome = refine(problem, reconstruct(problem))
        yield mcc(outcome.labels > 0, truth), outcome.accepted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arcs", nargs="+", default=["sparse", *CIL], choices=["sparse", *CIL])
    parser.add_argument("--starts", nargs="+", type=int, default=[0, 75, 200])
    options = parser.parse_args()
    scans = [load(name) for name in SCANS]
    print(f"| Views | {' | '.join(SCANS)} | Mean | Accepted | CIL |\n{'|---' * 8}|")
    for arc in options.arcs:
        if arc == "sparse":
            label, choices = "16 over 360°", [np.arange(16) * 45]
        else:
            label = f"{arc}° arc"
            choices = [2 * start + np.arange(2 * int(arc) + 1) for start in options.starts]
        results = np.array([list(runs(views, scans, arc == "30")) for views in choices])
        scores, accepted = results[..., 0], results[..., 1]
        cells = " | ".join(f"{score:.3f}" for score in (*scores.mean(0), scores.mean()))
        count = f"{accepted.sum():.0f} of {accepted.size}"
        print(f"| {label} | {cells} | {count} | {CIL.get(arc, '')} |", flush=True)


if __name__ == "__main__":
    main()
