"""Tiled against whole runs: agreement, seams, memory and cost; and how fast the command refuses.

The default volume is small. `--size 256,512,512` measures the large job, in default tiles.
"""

import argparse
import math
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import ndimage

from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.images import read_image
from napari_edgerefine.operators import ParallelBeam

RESULTS = Path(__file__).parent / "results"
COMMAND = [sys.executable, "-c", "from napari_edgerefine.cli import app; app()"]
SIGMA = 2.0
CAP = 4 * 10**9
#: The largest volume that is also refined whole. A larger one is compared with this corner of it.
WHOLE = (160, 288, 288)


def grains(shape):
    """The share of each voxel inside rounded grains, which fill about a quarter of the volume."""
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    height = ndimage.gaussian_filter(noise, 5)
    height /= height.std()
    slope = ndimage.gaussian_gradient_magnitude(height, 0.7)
    return np.clip(0.5 + (height - 0.6) / np.maximum(slope, 1e-6), 0, 1)


def store(path, data):
    chunks = tuple(min(size, 64) for size in data.shape)
    ome_zarr.create(path, data.shape, data.dtype, chunks, (1.0,) * 3, None)
    ome_zarr.write_region(path, (slice(None),) * 3, data)
    return path


def command(*arguments, cap=None):
    """The exit code, seconds, peak resident bytes and output of one call."""
    limit = cap and (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)))
    begun, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        line = [*COMMAND, *map(str, arguments)]
        process = psutil.Popen(line, stdout=log, stderr=log, preexec_fn=limit)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        log.seek(0)
        return process.returncode, time.perf_counter() - begun, peak, log.read()


def refine(*arguments):
    code, seconds, peak, output = command("refine", *arguments)
    if code not in (0, 3):
        sys.exit(output)
    return "accepted" if code == 0 else "REFUSED", seconds, peak


def result(folder, name):
    return read_image(next(folder.glob(f"{name}.*")))


def comparison(title, tiled, whole):
    """Labels and seams where both runs hold the same voxels, away from a cut of the whole one."""
    small, large = result(whole, "labels").shape, result(tiled, "labels").shape
    box = tuple(slice(0, n if n == full else n - 24) for n, full in zip(small, large, strict=True))
    same = (result(tiled, "labels")[box] == result(whole, "labels")[box]).mean()
    difference = np.abs(result(tiled, "candidate")[box] - result(whole, "candidate")[box])
    starts = np.loadtxt(tiled / "tiles.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2), ndmin=2)
    seams = np.zeros(difference.shape, bool)
    for axis, cuts in enumerate(starts.astype(int).T):
        for cut in set(cuts) - {0}:
            np.moveaxis(seams, axis, 0)[cut - 1 : cut + 1] = True
    contrast = np.ptp(result(whole, "candidate").load())
    at_seams, elsewhere = (difference[part].mean() / contrast for part in (seams, ~seams))
    return [
        (f"{title}: labels equal to a whole run's", f"{same:.3%}", "≥ 99.9 %"),
        (
            f"{title}: mean difference over contrast, at seams / elsewhere",
            f"{at_seams:.3%} / {elsewhere:.3%}",
            "no visible seam",
        ),
    ]


def blur_rows(folder, shape):
    data = 100 + 200 * ndimage.gaussian_filter(grains(shape), SIGMA)
    data += 10 * np.random.default_rng(1).standard_normal(shape, np.float32)
    corner = data[tuple(slice(0, size) for size in WHOLE)]
    large, small = store(folder / "blur.zarr", data), store(folder / "corner.zarr", corner)
    voxels, is_small = corner.size, corner.size == data.size
    del data, corner
    halves = ["--tile", f"{shape[0]},{shape[1] // 2},{shape[2] // 2}"] if is_small else ["--tiled"]
    verdict, seconds, peak = refine(large, "--sigma", SIGMA, *halves, "--out", folder / "tiled")
    _, whole_seconds, whole_peak = refine(small, "--sigma", SIGMA, "--out", folder / "whole")
    cost = seconds / math.prod(shape) / (whole_seconds / voxels)
    size, part = ("×".join(map(str, each)) for each in (shape, np.minimum(shape, WHOLE)))
    return [
        (f"Blur, {size} in tiles", f"{seconds:.0f} s, {peak / 1e9:.2f} GB, {verdict}", "≤ 4 GB"),
        (f"Blur, {part} in memory", f"{whole_seconds:.0f} s, {whole_peak / 1e9:.2f} GB", ""),
        ("Blur: cost per voxel, tiled over in memory", f"{cost:.2f}", "≤ 2"),
        *comparison("Blur", folder / "tiled", folder / "whole"),
    ]


def slab_rows(folder):
    y, x = np.ogrid[-1:1:96j, -1:1:96j]
    truth = grains((96, 96, 96)) * (x**2 + y**2 < 0.8)
    data = ParallelBeam(truth.shape, np.arange(24) * 7.5)(truth)
    data += 0.5 * np.random.default_rng(1).standard_normal(data.shape, np.float32)
    scan = [store(folder / "scan.zarr", data), "--physics", "parallel"]
    refine(*scan, "--tile", 32, "--out", folder / "slabs")
    refine(*scan, "--out", folder / "stack")
    return comparison("CT, 96³ from 24 views in 3 slabs", folder / "slabs", folder / "stack")


def refusal_rows(folder):
    rows = [("`edgerefine --help`", f"{command('--help')[1]:.2f} s", "≤ 0.5 s")]
    for side, options, how in ((2000, [], "in memory"), (50_000, ["--tiled"], "in tiles")):
        path = folder / f"huge{side}.zarr"
        ome_zarr.create(path, (side,) * 3, np.uint16, (64,) * 3, (1.0,) * 3, None)
        line = ["refine", path, "--sigma", SIGMA, *options, "--out", folder / "never"]
        code, seconds, _, output = command(*line, cap=CAP)
        if code != 1 or "Crop" not in output:
            sys.exit(output)
        rows.append((f"Refusing {side}³ {how}, under a 4 GB cap", f"{seconds:.2f} s", "≤ 1 s"))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="48,192,192", help="the blurred volume, as Z,Y,X")
    shape = tuple(map(int, parser.parse_args().size.split(",")))
    RESULTS.mkdir(exist_ok=True)
    print("| Measure | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory(dir=RESULTS) as scratch:
        for rows in (refusal_rows, slab_rows, lambda folder: blur_rows(folder, shape)):
            for row in rows(Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
