"""Measured scans without a truth, from the file to the report, as the dock runs them.

Times are processor seconds. `--out` keeps the fields and the labels, to be looked at.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks.scenes import reference
from napari_edgerefine import Settings, operators
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.scans.opening import open_scan
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs

#: The binning of each scan.
SCANS = {"cone": 2, "neutron": 1, "dendrite": 1, "tilt": 2, "tooth": 1}


def load(name):
    """The inputs and their physics."""
    if name == "cone":
        physics = operators.ConePhysics(source_origin=308.7, source_detector=457.7, pitch=0.37)
        return Inputs(read_image(reference("data/cone_beam/projections")).pick()[()]), physics
    if name == "neutron":
        counts = read_image(reference("data/sinograms/neutron.tif")).pick()[()]
        return Inputs(counts), operators.ParallelPhysics(last_angle=360)
    if name == "dendrite":
        stored = loadmat(reference("data/sinograms/dendrite.mat"))
        angles = {"angles": np.degrees(stored["anglesRad"].ravel())}
        return Inputs(stored["sinoRD"].T, attachments=angles), operators.ParallelPhysics()
    files = {"tilt": "data/tilt_series/HAADF.ali", "tooth": "data/tooth/tooth.h5"}
    scan = open_scan(reference(files[name]))
    return scan, scan.physics


def run(name, **changes):
    inputs, physics = load(name)
    settings = Settings(physics=replace(physics, **changes), levels=physics.preset().levels)
    return finish(run_steps(settings, inputs)).outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", nargs="+", choices=SCANS, default=list(SCANS))
    parser.add_argument("--view-step", type=int, default=1)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    print(f"| Scan | Voxels | Phases | Model | χ | Control | Accepted | Seconds |\n{'|---' * 8}|")
    for name in options.scans:
        start = time.process_time()
        outcome = run(name, binning=SCANS[name], view_step=options.view_step)
        report, seconds = outcome.report, time.process_time() - start
        cells = (
            name,
            " × ".join(map(str, outcome.labels.shape)),
            len(report.phase_values),
            "free" if report.context.calibration.varying else "uniform",
            f"{report.evidence.refined.chi:.2f}",
            f"{report.evidence.control.chi:.2f}",
            "yes" if outcome.accepted else "no",
            f"{seconds:.0f}",
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if options.out:
            np.savez(options.out / name, field=outcome.candidate, labels=outcome.labels)


if __name__ == "__main__":
    main()
