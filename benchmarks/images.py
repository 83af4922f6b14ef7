"""`refine_image` with default settings on real images, beside thresholding and a random walker."""

import argparse
import time
import warnings

import numpy as np
import tifffile
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.segmentation import random_walker

from benchmarks import degraded
from benchmarks.scenes import reference
from napari_edgerefine import Problem, operators, reconstruct, refine, refine_image
from napari_edgerefine.operators.blur.form import BlurPhysics


def stored(prefixes):
    for path in sorted(reference("images").glob("*.npz")):
        if path.name.startswith(prefixes):
            with np.load(path) as case:
                yield path.stem, case["image"], case["truth"]


def error_over_otsu(image, truth):
    """Wrong voxels on the truth's finer grid, over those of the better of two Otsu thresholds."""
    zoom, errors = len(truth) // len(image), []
    for smoothing in (0, 0.7):
        grey = ndimage.gaussian_filter(image.astype(np.float32), smoothing)
        fine = ndimage.zoom(grey, zoom, order=1, grid_mode=True, mode="nearest")
        errors.append(np.mean((fine > threshold_otsu(grey)) != truth))
    return np.mean((refine_image(image, levels=2).labels_at(zoom) > 0) != truth) / min(errors)


def object_scores(objects, truth):
    """Dice, and the F1 of objects that match at an IoU of 0.5 and of 0.9."""
    shape = objects.max() + 1, truth.max() + 1
    pairs = np.ravel_multi_index((objects.ravel(), truth.ravel()), shape)
    shared = np.bincount(pairs, minlength=np.prod(shape)).reshape(shape)
    found, true = shared.sum(1)[1:], shared.sum(0)[1:]
    iou = shared[1:, 1:] / np.maximum(np.add.outer(found, true) - shared[1:, 1:], 1)
    count = np.count_nonzero(found) + np.count_nonzero(true)
    dice = 2 * shared[1:, 1:].sum() / (found.sum() + true.sum())
    return dice, *(2 * np.count_nonzero(iou > least) / count for least in (0.5, 0.9))


def materials(title, cases):
    ratios = {name: error_over_otsu(image, truth) for name, image, truth in cases}
    for family in ("binned", "fbp", "scanner", ""):
        own = [ratio for name, ratio in ratios.items() if name.startswith(family)]
        print(f"| {title} | {family or 'all'} | {len(own)} | {np.mean(own):.2f} | {max(own):.2f} |")


def walk(image):
    """The random walker, from seeds halfway between Otsu's threshold and each class's mean."""
    cut = threshold_otsu(image)
    low, high = image[image <= cut].mean(), image[image > cut].mean()
    seeds = 1 * (image < (low + cut) / 2) + 2 * (image > (high + cut) / 2)
    with warnings.catch_warnings(action="ignore"):
        return random_walker((image - low) / (high - low), seeds, mode="cg_j")


def widefield(stack):
    form = BlurPhysics(psf="widefield", na=1.45, wavelength=461, index=1.512)
    problem = Problem(
        stack, form.build(operators.Setting(stack, spacing=(300, 130, 130), unit="nm"))
    )
    return refine(problem, reconstruct(problem), levels="auto")


def fastest(function, image):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        function(image)
        times.append(time.perf_counter() - began)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print("| Materials | Family | Cases | Mean error over Otsu's | Worst |\n|---|---|---|---|---|")
    materials("Reference", stored(("binned", "fbp", "scanner")))
    materials("Fresh", degraded.cases(seed))
    nuclei = list(stored(("nuclei",)))
    scores = [object_scores(refine_image(i, split=True).objects, truth) for _, i, truth in nuclei]
    print("\nNuclei: Dice {:.3f}, F1 {:.3f} at 0.5 and {:.3f} at 0.9\n".format(*np.mean(scores, 0)))
    print("| Image | Ours | Random walker | Ratio |\n|---|---|---|---|")
    fields = [image.astype(np.float32) for _, image, _ in nuclei if image.shape == (520, 696)]
    for images in (fields, [degraded.grey("snow.tif")]):
        ours, theirs = (
            np.mean([fastest(f, each) for each in images]) for f in (refine_image, walk)
        )
        print(f"| {images[0].shape} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} |")
    stack = tifffile.imread(reference("data/nucleus/dapi_001.tif"))
    print(f"\nWidefield nucleus, smooth start included: {fastest(widefield, stack):.1f} s")


if __name__ == "__main__":
    main()
