"""Set-up and product times of the operators, and a large projection beside scikit-image's."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from skimage.transform import radon

from benchmarks import scenes
from napari_edgerefine import samples
from napari_edgerefine.operators import Blur, BlurPhysics, FanBeam, ParallelBeam, Setting

STACK = (64, 128, 128)
MICROSCOPE = Setting(np.zeros(STACK), spacing=(0.3, 0.13, 0.13), unit="µm")
FAN = {"source_origin": 2770, "source_detector": 3730}
OPERATORS = {
    "Gaussian blur, 64²": lambda: Blur.gaussian((64, 64), 1.3),
    "Gaussian blur, 512²": lambda: Blur.gaussian((512, 512), 3),
    "Gaussian blur, 4096²": lambda: Blur.gaussian((4096, 4096), 3),
    "Gaussian blur, 64×128×128": lambda: Blur.gaussian(STACK, (3, 1.5, 1.5)),
    "Gaussian blur, 61×127×131": lambda: Blur.gaussian((61, 127, 131), (3, 1.5, 1.5)),
    "Gaussian blur, 256³": lambda: Blur.gaussian((256,) * 3, (3, 1.5, 1.5)),
    "General PSF, 64×128×128": lambda: Blur(STACK, scenes.confocal_psf()),
    "General PSF, 61×127×131": lambda: Blur((61, 127, 131), scenes.confocal_psf()),
    "General PSF, 256³": lambda: Blur((256,) * 3, scenes.confocal_psf()),
    "Computed widefield PSF, 64×128×128": lambda: BlurPhysics(psf="widefield").build(MICROSCOPE),
    "Parallel beam, 64×128×128, 60 views": lambda: ParallelBeam(STACK, np.arange(60) * 3),
    "Fan beam, 512², 181 views": lambda: FanBeam((512, 512), np.arange(181) / 2, bins=560, **FAN),
    "Fan beam, 512², 721 views": lambda: FanBeam((512, 512), np.arange(721) / 2, bins=560, **FAN),
}


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - began


def products():
    print("| Operator | Set-up and first use, ms | Forward, ms | Adjoint, ms | Normal, ms |")
    print("|---|---|---|---|---|")
    for name, build in OPERATORS.items():
        operator, building = timed(build)
        field = torch.ones(operator.shape)
        data, first = timed(operator.forward, field)
        uses = (operator.forward, field), (operator.adjoint, data), (operator.normal, field)
        seconds = [building + first, *(min(timed(*use)[1] for _ in range(3)) for use in uses)]
        print(f"| {name} | " + " | ".join(f"{1e3 * each:.1f}" for each in seconds) + " |")


def project(library, size, views):
    """Seconds and peak bytes of the process, which must be a fresh one."""
    field = samples.scene("pores", (size, size), size=size / 8, factor=1, cylinder=True).truth
    angles = np.arange(views) * 180 / views
    if library == "scikit-image":
        _, seconds = timed(radon, field, angles)
    else:
        _, seconds = timed(lambda: ParallelBeam(field.shape, angles)(field))
    return seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def large_projection(size, views):
    print(f"| {size}² from {views} views, set-up included | Seconds | Peak memory, GB |")
    print("|---|---|---|")
    for library in ("napari-edgerefine", "scikit-image"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(project, library, size, views).result()
        print(f"| {library} | {seconds:.1f} | {peak / 1e9:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="side of the large projection")
    parser.add_argument("--views", type=int, default=900, help="views of the large projection")
    arguments = parser.parse_args()
    # First, because a new process inherits the peak memory that its parent has reached.
    large_projection(arguments.size, arguments.views)
    print()
    products()


if __name__ == "__main__":
    main()
