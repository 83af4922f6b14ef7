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
from benchmarks.degraded import grey
from napari_edgerefine import Problem, operators, refine, refine_image

SIGMAS = (2.5, 1.5, 1.5)


def resident_bytes(field):
    """From Linux's account of this process: "VmRSS" now, or "VmHWM" at its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def run(path, device):
    small = scenes.blur_case("blobs", (32, 32, 32), SIGMAS)
    refine(small.problem(), small.smooth, device=device)
    imports = resident_bytes("VmRSS")
    with np.load(path) as case:
        smooth = case["smooth"]
        blur = operators.Blur.gaussian(smooth.shape, SIGMAS, boundary="zero")
        problem = Problem(case["data"], blur)
    began = time.perf_counter()
    outcome = refine(problem, smooth, device=device)
    return time.perf_counter() - began, resident_bytes("VmHWM") - imports, outcome.accepted


def run_bare(path, device):
    image = np.load(path)
    refine_image(image[:30, :30, :30], device=device)
    imports, began = resident_bytes("VmRSS"), time.perf_counter()
    outcome = refine_image(image, device=device)
    return time.perf_counter() - began, resident_bytes("VmHWM") - imports, outcome.accepted


def stored(side, folder, bare):
    if bare:
        np.save(
            path := Path(folder, "snow.npy"), np.pad(grey("snow.tif"), (0, side - 100), "reflect")
        )
    else:
        case = scenes.blur_case("blobs", (side,) * 3, SIGMAS)
        np.savez(path := Path(folder, "case.npz"), data=case.data, smooth=case.smooth)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", type=int, default=[101, 128, 192, 256])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--bare", action="store_true", help="real snow, mirrored to each size")
    options = parser.parse_args()
    print("| Volume | Seconds | µs per voxel | Bytes per voxel | Accepted |\n|---|---|---|---|---|")
    for side in options.sides:
        with tempfile.TemporaryDirectory() as folder:
            path, job = stored(side, folder, options.bare), run_bare if options.bare else run
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak, accepted = pool.submit(job, path, options.device).result()
        cost, size = 1e6 * seconds / side**3, peak / side**3
        print(f"| {side}³ | {seconds:.1f} | {cost:.2f} | {size:.0f} | {accepted} |", flush=True)


if __name__ == "__main__":
    main()
