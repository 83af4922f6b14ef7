"""Time and peak memory of a default blur refinement as the volume grows.

Each size runs in a fresh process. Memory is the peak above the imports, and counts the problem,
the smooth start and the results.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import scenes
from napari_edgerefine import Problem, operators, refine

SIGMAS = (2.5, 1.5, 1.5)


def resident_bytes(field):
    """From Linux's account of this process: "VmRSS" now, or "VmHWM" at its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def run(path, device):
    small = scenes.blur_case("blobs", (32, 32, 32), SIGMAS)
    refine(small.problem(), small.smooth, device=device)
    imports = resident_bytes("VmRSS")
    with np.load(path) as stored:
        smooth = stored["smooth"]
        blur = operators.Blur.gaussian(smooth.shape, SIGMAS, boundary="zero")
        problem = Problem(stored["data"], blur)
    began = time.perf_counter()
    outcome = refine(problem, smooth, device=device)
    return time.perf_counter() - began, resident_bytes("VmHWM") - imports, outcome.accepted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", type=int, default=[101, 128, 192, 256])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print("| Volume | Seconds | µs per voxel | Bytes per voxel | Accepted |\n|---|---|---|---|---|")
    for side in options.sides:
        with tempfile.TemporaryDirectory() as folder:
            case, path = scenes.blur_case("blobs", (side,) * 3, SIGMAS), Path(folder, "case.npz")
            np.savez(path, data=case.data, smooth=case.smooth)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak, accepted = pool.submit(run, path, options.device).result()
        cost, size = 1e6 * seconds / side**3, peak / side**3
        print(f"| {side}³ | {seconds:.1f} | {cost:.2f} | {size:.0f} | {accepted} |", flush=True)


if __name__ == "__main__":
    main()
