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
from scipy import ndimage
from skimage import metrics, morphology, segmentation

from benchmarks.changes import wrong_changes
from benchmarks.damage import boxes_and_specks, dropped_slices, noisy_classifier, polynomial
from benchmarks.segmenter import photograph, thin_labels, vessel_segmenter
from napari_edgerefine import Problem, operators, topology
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
        errors = np.mean([(*betti_error(*p), topology.loop_error(*p)) for p in masks], axis=0)
        rows.append([name, *(f"{x:.4f}" for x in overlap), *(f"{x:.2f}" for x in errors)])
    errors = [f"β{k} error" for k in range(pairs[0][1].ndim)]
    table(f"{title} (mean of {len(pairs)})", ["", "Dice", "clDice", *errors, "Loop error"], rows)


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
    return [classes > 0 for classes, _ in vessel_classes()]


def vessel_classes():
    """Each label with its voxel size."""
    paths = sorted((DATA / "vessels_3d").glob("*.nii.gz"))
    files = [nibabel.load(path) for path in paths]
    return [(np.asarray(file.dataobj).T, file.header.get_zooms()[::-1]) for file in files]


def membranes_2d():
    compare("Real membrane probabilities, 2-D", membrane_pairs())


def thin_vessels():
    rng = np.random.default_rng(101)
    labels, segment = thin_labels(12, rng), vessel_segmenter()
    for source, maps in {
        "noisy classifier": [noisy_classifier(label, rng) for label in labels],
        "trained segmenter": [segment(photograph(label, 2.4, rng)) for label in labels],
    }.items():
        title = f"Procedural thin vessels, 2-D: {source}"
        compare(title, list(zip(maps, map(without_pinholes, labels), strict=True)))


def review_rows(cases, methods):
    """Mean errors of each method, a function of (map, evidence), over (map, evidence, truth)."""
    for name, method in methods.items():
        scores = []
        for given, evidence, truth in cases:
            mask = method(given, evidence) > 0.5
            errors = *betti_error(mask, truth)[:2], topology.loop_error(mask, truth)
            scores.append([dice(mask, truth), *errors, *wrong_changes(given > 0.5, mask, truth)])
        overlap, *errors = np.mean(scores, axis=0)
        yield [name, f"{overlap:.4f}", *(f"{error:.2f}" for error in errors)]


REVIEW = ["", "Dice", "β0 error", "β1 error", "Loop error", "Wrong joins", "Wrong removals"]
BLIND = {"Threshold 0.5": lambda given, _: given, "Repair": lambda given, _: topology.repair(given)}


def with_image():
    """The segmenter was trained on noise from 2 to 4."""
    rng, segment = np.random.default_rng(102), vessel_segmenter()
    labels = thin_labels(40, rng)
    methods = BLIND | {"With the image": lambda given, image: topology.repair(given, image=image)}
    for noise in (1.2, 2.4):
        pictures = [photograph(label, noise, rng) for label in labels]
        cases = [
            (segment(picture), picture[0].numpy(), without_pinholes(label))
            for picture, label in zip(pictures, labels, strict=True)
        ]
        title = f"Thin vessels, trained segmenter, noise {noise} (mean of {len(cases)})"
        table(title, REVIEW, review_rows(cases, methods))


def with_data():
    """Chains of rods and walls, damaged alike, and a scan of each from 30 views."""
    rng, scan = np.random.default_rng(103), operators.ParallelBeam((128, 128), np.arange(30) * 6.0)
    cases = []
    for draw in (shapes.membranes, shapes.chains, shapes.arteries) * 4:
        label = without_pinholes(draw(scan.shape, rng))
        soft = ndimage.gaussian_filter(label.astype(np.float32), 0.6)
        settings = Perturbation(seed=int(rng.integers(1000)), locality=0.9, noise=0.1, blobs=0.3)
        problem = Problem(scan(label) + rng.normal(0, 0.5, scan.data_shape), scan)
        cases.append((topology.perturb(soft, settings), problem, label))
    methods = BLIND | {"With the data": lambda given, data: topology.repair(given, problem=data)}
    table(f"Sparse-view CT (mean of {len(cases)})", REVIEW, review_rows(cases, methods))


def classes_3d():
    rng, rows = np.random.default_rng(104), []
    for damage in (dropped_slices, boxes_and_specks):
        kept, total, right = 0, 0, []
        for classes, spacing in vessel_classes():
            given = np.where(damage(classes > 0, rng) > 0.5, np.maximum(classes, 1), 0)
            result = topology.repair(given, spacing=spacing)
            kept += len(np.intersect1d(result[result > 0], classes))
            total += len(np.unique(classes[classes > 0]))
            regrown = (given == 0) & (result > 0) & (classes > 0)
            right += list(result[regrown] == classes[regrown])
        rows.append(
            [damage.__name__.replace("_", " "), f"{kept} of {total}", f"{np.mean(right):.3f}"]
        )
    table("Real vessel classes, 3-D", ["", "Classes kept", "Regrown voxels in their class"], rows)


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
    rng = np.random.default_rng(201)
    sets = {
        "Real membrane labels, 2-D": membrane_labels("train") + membrane_labels("test"),
        "Real vessel labels, 3-D": vessel_labels(),
    }
    for kind, draw in shapes.KINDS.items():
        masks = [draw(shape, rng) for shape in [(192, 192)] * 20 + [(48, 48, 48)] * 10]
        sets[f"Procedural {kind}, 2-D and 3-D"] = masks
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


SIMULATED = (thin_vessels, with_image, with_data, field)
DEFAULT = (membranes_2d, vessels_3d, classes_3d, membranes_3d, clean_masks, *SIMULATED)
PARTS = {part.__name__: part for part in (*DEFAULT, training, slider)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    names = parser.parse_args().parts or [part.__name__ for part in DEFAULT]
    if unknown := set(names) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for name in names:
        if DATA.is_dir() or PARTS[name] in (*SIMULATED, slider):
            PARTS[name]()
        else:
            print(f"\n{name} is skipped: the reference data (../shared) are absent.")


if __name__ == "__main__":
    main()
