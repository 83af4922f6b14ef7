"""Topology repair with the shipped weights against classical clean-ups, and the tools' speed.

python -m benchmarks.topology               # accuracy, and the speed of a field
python -m benchmarks.topology training      # a model from five real labels
xvfb-run -a python -m benchmarks.topology slider
"""

import argparse
import time
import tracemalloc
from functools import partial
from pathlib import Path

import h5py
import imageio.v3 as imageio
import nibabel
import numpy as np
from scipy import ndimage, special
from skimage import metrics, morphology, segmentation

from benchmarks.segmenter import photograph, trained_segmenter
from napari_edgerefine import topology
from napari_edgerefine.metrics import dice
from napari_edgerefine.metrics.betti import betti_error, components
from napari_edgerefine.topology import Perturbation, Training, shapes

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def without_small(mask, size, connectivity="full"):
    labels, _ = components(mask, connectivity)
    return mask & (np.bincount(labels.ravel())[labels] >= size)


def classical(probability, threshold=0.5, radius=0, smallest=0, blur=0):
    mask = ndimage.gaussian_filter(probability, blur) > threshold
    if radius:
        ball = morphology.disk(radius) if mask.ndim == 2 else morphology.ball(radius)
        mask = morphology.closing(mask, ball)
    return without_small(mask, smallest)


def repaired(probability, model=None):
    return topology.repair(probability, model) > 0.5


METHODS = {
    "Threshold 0.5": classical,
    "Objects < 64 removed": partial(classical, smallest=64),
    "Closing 1, objects < 64 removed": partial(classical, radius=1, smallest=64),
    "Closing 2, objects < 64 removed": partial(classical, radius=2, smallest=64),
    "Threshold 0.3, objects < 64 removed": partial(classical, threshold=0.3, smallest=64),
    "Blur 1, threshold 0.3, objects < 64 removed": partial(
        classical, threshold=0.3, smallest=64, blur=1
    ),
    "Repair": repaired,
}


def table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compare(title, pairs, methods=METHODS):
    """Mean scores of each method over (probability, truth) pairs."""
    rows = []
    for name, method in methods.items():
        masks = [(method(probability), truth) for probability, truth in pairs]
        overlap = np.mean([(dice(*pair), topology.cl_dice(*pair)) for pair in masks], axis=0)
        errors = np.mean([betti_error(*pair) for pair in masks], axis=0)
        rows.append([name, *(f"{x:.4f}" for x in overlap), *(f"{x:.2f}" for x in errors)])
    errors = [f"β{k} error" for k in range(pairs[0][1].ndim)]
    table(f"{title} (mean of {len(pairs)})", ["", "Dice", "clDice", *errors], rows)


def tiles(folder):
    paths = sorted((DATA / "membranes_2d" / folder).glob("*.png"))
    return [imageio.imread(path, mode="L") / np.float32(255) for path in paths]


def without_pinholes(label):
    """As the data's README scores labels: holes under 10 pixels are filled."""
    return ~without_small(~label, 10, "face")


def membrane_labels(part):
    return [without_pinholes(label >= 0.5) for label in tiles(f"{part}/label")]


def membrane_pairs():
    return list(zip(tiles("test/softmax"), membrane_labels("test"), strict=True))


def vessel_labels():
    paths = sorted((DATA / "vessels_3d").glob("*.nii.gz"))
    return [np.asarray(nibabel.load(path).dataobj).T > 0 for path in paths]


def polynomial(label, rng):
    seed = int(rng.integers(1000))
    return topology.perturb(label, Perturbation(seed=seed, locality=0.8, noise=0.15, blobs=0.15))


def dropped_slices(label, rng):
    """Not in training: a slab of two slices is blank along each axis."""
    broken = label.astype(np.float32)
    for axis, size in enumerate(label.shape):
        start = rng.integers(4, size - 5)
        np.moveaxis(broken, axis, 0)[start : start + 2] = 0
    return broken


def boxes_and_specks(label, rng):
    """Not in training: cubes are cut out, and single voxels flipped."""
    broken = label.copy()
    for centre in rng.choice(np.argwhere(morphology.skeletonize(label)), 6):
        broken[tuple(slice(max(at - 3, 0), at + 3) for at in centre)] = False
    return (broken ^ (rng.random(label.shape) < 3e-4)).astype(np.float32)


def noisy_classifier(label, rng):
    """Not in training: a smoothing classifier on a noisy, unevenly lit image of the label."""
    light = ndimage.gaussian_filter(rng.standard_normal(label.shape), 6)
    image = label * (1 + 0.25 * light / light.std())
    noise = 0.3 if label.ndim == 2 else 0.65
    smoothed = ndimage.gaussian_filter(image + noise * rng.standard_normal(label.shape), 0.8)
    return special.expit(12 * (smoothed - 0.43)).astype(np.float32)


def membranes_2d():
    compare("Real membrane probabilities, 2-D", membrane_pairs())


def thin_vessels():
    rng = np.random.default_rng(100)
    drawn = (shapes.vessels((256, 256), rng) for _ in range(240))
    thin = [label for label in drawn if label.sum() < 2.5 * morphology.skeletonize(label).sum()]
    labels, segment = thin[:12], trained_segmenter(thin[12:], rng)
    for source, maps in {
        "noisy classifier": [noisy_classifier(label, rng) for label in labels],
        "trained segmenter": [segment(photograph(label, 2.4, rng)) for label in labels],
    }.items():
        title = f"Procedural thin vessels, 2-D: {source}"
        compare(title, list(zip(maps, map(without_pinholes, labels), strict=True)))
        compare(f"{title}, pinholes counted", list(zip(maps, labels, strict=True)))


def vessels_3d():
    rng, every = np.random.default_rng(0), []
    for damage in (polynomial, dropped_slices, boxes_and_specks, noisy_classifier):
        pairs = [(damage(label, rng), label) for label in vessel_labels() for _ in range(4)]
        compare(f"Real vessel labels, 3-D: {damage.__name__.replace('_', ' ')}", pairs)
        every += pairs
    compare("Real vessel labels, 3-D: all four", every)


def membranes_3d():
    """The cells are the parts between the membranes, grown until they meet."""
    with h5py.File(DATA / "membranes_3d/test-p1.lzf.h5") as file:
        probability = file["stack"][:]
    with h5py.File(DATA / "membranes_3d/test-gt.lzf.h5") as file:
        truth = file["stack"][:]
    rows = []
    for name, method in METHODS.items():
        seeds, count = components(~method(probability), "face")
        cells = segmentation.expand_labels(seeds, max(seeds.shape))
        split, merge = metrics.variation_of_information(truth[truth > 0], cells[truth > 0])
        rand = metrics.adapted_rand_error(truth, cells)[0]
        rows.append([name, count, f"{split:.3f}", f"{merge:.3f}", f"{rand:.3f}"])
    title = f"Real membrane probabilities, 3-D ({len(np.unique(truth[truth > 0]))} cells)"
    table(title, ["", "Cells", "VI split", "VI merge", "Adapted Rand error"], rows)


def clean_masks():
    rng = np.random.default_rng(200)
    sets = {
        "Real membrane labels, 2-D": membrane_labels("train") + membrane_labels("test"),
        "Real vessel labels, 3-D": vessel_labels(),
    }
    for shape in ((256, 256), (64, 64, 64)):
        for kind, draw in shapes.KINDS.items():
            sets[f"Procedural {kind}, {len(shape)}-D"] = [draw(shape, rng) for _ in range(8)]
    rows = [
        [name, f"{sum(not any(betti_error(repaired(m), m)) for m in masks)} of {len(masks)}"]
        for name, masks in sets.items()
    ]
    table("Clean masks", ["", "Betti numbers unchanged"], rows)


def field():
    seconds = min(timed(topology.polynomial_field, (256,) * 3, 12)[0] for _ in range(3))
    tracemalloc.start()
    size = topology.polynomial_field((256,) * 3, 12).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = [f"{seconds:.3f} s", f"{peak / size:.2f}"]
    table("A 256³ field of order 12", ["Time", "Peak memory / own size"], [row])


def training():
    labels, methods = membrane_labels("train"), {"Threshold 0.5": classical}
    for start in ("shipped", "scratch"):
        seconds, model = timed(topology.train, labels, Training(start=start))
        methods[f"Trained from {start} in {seconds:.0f} s"] = partial(repaired, model=model)
    compare("Training on five real labels", membrane_pairs(), methods)


def slider():
    """From a slider's new value to the repainted canvas, on a 256³ Labels layer."""
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_edgerefine.widgets.topology.preview_dock import PreviewDock

    viewer = napari.Viewer()
    viewer.add_labels((topology.polynomial_field((256,) * 3, 24) > 0.52).astype(np.uint8))
    dock = PreviewDock(viewer)
    viewer.window.add_dock_widget(dock)

    def follow():
        while not dock.up_to_date:
            QApplication.processEvents()
            time.sleep(0.005)

    dock.sliders["blobs"].setValue(0.3)
    dock.sliders["noise"].setValue(0.2)
    follow()
    moves = []
    for strength in np.linspace(1, 2, 25):
        computing = timed(dock.sliders["strength"].setValue, strength)[0]
        moves.append((computing, computing + timed(QApplication.processEvents)[0]))
    row = [f"{1000 * seconds:.0f} ms" for seconds in np.median(moves, axis=0)]
    header = ["Slice computed", "On the screen", "Whole volume"]
    table("A slider on a 256³ volume (median)", header, [[*row, f"{timed(follow)[0]:.1f} s"]])
    viewer.close()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


DEFAULT = (membranes_2d, thin_vessels, vessels_3d, membranes_3d, clean_masks, field)
PARTS = {part.__name__: part for part in (*DEFAULT, training, slider)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    names = parser.parse_args().parts or [part.__name__ for part in DEFAULT]
    if unknown := set(names) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for name in names:
        if DATA.is_dir() or PARTS[name] in (thin_vessels, field, slider):
            PARTS[name]()
        else:
            print(f"\n{name} is skipped: the reference data (../shared) are absent.")


if __name__ == "__main__":
    main()
