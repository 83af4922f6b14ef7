"""The Helsinki Tomography Challenge's teaching scans, from few views and from short arcs.

Every run is `refine(problem, reconstruct(problem))` with default settings. No support is given.
`--speed` times whole runs from the file, in processor seconds.
"""

import argparse
import time

import numpy as np
from scipy.io import loadmat

from benchmarks.scenes import reference
from napari_edgerefine import Problem, open_problem, operators, reconstruct, refine
from napari_edgerefine.metrics import mcc

SCANS = ("ta", "tb", "tc", "td")
ARCS = ("sparse", "90", "60", "40", "30")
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


def runs(views, scans):
    """The MCC of the candidate and the verdict, per scan."""
    operator = scanner(views)
    for data, truth in scans:
        problem = Problem(data[views], operator)
        outcome = refine(problem, reconstruct(problem))
        yield mcc(outcome.labels > 0, truth), outcome.accepted


def speed():
    disc, tooth = "data/helsinki/htc2022_ta_full.mat", "data/tooth/tooth.h5"
    truth = load("ta")[1]
    for label, file, views in (
        ("ta, 181 views over 90°", disc, slice(181)),
        ("ta, 181 views over 360°", disc, slice(0, None, 4)),
        ("ta, 721 views", disc, None),
        ("Tooth, 46 views", tooth, slice(0, None, 4)),
        ("Tooth, 181 views", tooth, None),
    ):
        start = time.process_time()
        problem = open_problem(reference(file), views)
        outcome = refine(problem, reconstruct(problem), levels=2 if file == disc else 3)
        score = f"{mcc(outcome.labels > 0, truth):.4f}" if file == disc else ""
        seconds = time.process_time() - start
        print(f"| {label} | {seconds:.1f} | {score} | {outcome.accepted} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arcs", nargs="+", default=ARCS, choices=ARCS)
    parser.add_argument("--starts", nargs="+", type=int, default=[0, 75, 200])
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    if options.speed:
        speed()
        return
    scans = [load(name) for name in SCANS]
    print(f"| Views | {' | '.join(SCANS)} | Mean | Accepted | CIL |\n{'|---' * 8}|")
    for arc in options.arcs:
        if arc == "sparse":
            label, choices = "16 over 360°", [np.arange(16) * 45]
        else:
            label = f"{arc}° arc"
            choices = [2 * start + np.arange(2 * int(arc) + 1) for start in options.starts]
        results = np.array([list(runs(views, scans)) for views in choices])
        scores, accepted = results[..., 0], results[..., 1]
        cells = " | ".join(f"{score:.3f}" for score in (*scores.mean(0), scores.mean()))
        count = f"{accepted.sum():.0f} of {accepted.size}"
        print(f"| {label} | {cells} | {count} | {CIL.get(arc, '')} |", flush=True)


if __name__ == "__main__":
    main()
