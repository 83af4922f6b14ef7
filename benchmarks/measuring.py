"""Given labels, fractions and their intervals, sizes and surfaces, and the speed of tables.

Times are CPU seconds of this process. `peers` needs PoreSpy, which is no dependency.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage import measure

import napari_edgerefine as er
from benchmarks.fresh_scans import KINDS, scan
from benchmarks.scenes import reference
from napari_edgerefine.measures.thickness import local_thickness


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def cases(pattern):
    return [np.load(path) for path in sorted(reference("images").glob(pattern))]


def agreement(ours, truth):
    """Dice of the foreground, and F1 of the objects that match at an IoU of 0.9."""
    common = np.zeros((ours.max() + 1, truth.max() + 1))
    np.add.at(common, (ours.ravel(), truth.ravel()), 1)
    found, true = common.sum(1)[1:], common.sum(0)[1:]
    matches = (common[1:, 1:] > 0.9 * (found[:, None] + true - common[1:, 1:])).sum()
    dice = 2 * common[1:, 1:].sum() / (found.sum() + true.sum())
    return dice, 2 * matches / (np.count_nonzero(found) + np.count_nonzero(true))


def labels():
    rows = []
    for case in cases("nuclei*.npz"):
        rough, truth = case["rough"], case["truth"]
        objects = er.refine_image(case["image"], labels=rough).objects
        kept = np.array_equal(np.unique(objects), np.unique(rough))
        rows.append((*agreement(rough, truth), *agreement(objects, truth), kept))
    text = "Dice and F1: {:.4f}, {:.3f} as given; {:.4f}, {:.3f} refined. Ids kept in {:.0%}"
    print(text.format(*np.mean(rows, axis=0)))


def fractions():
    def row(outcome, truth):
        low, high = outcome.report.fraction_intervals[1]
        return (
            100 * abs(outcome.report.fractions[1] - truth),
            100 * (high - low),
            low <= truth <= high,
        )

    real = [(er.refine_image(c["image"], levels=2), c["truth"].mean()) for c in cases("[bfs]*.npz")]
    groups = {"real": [row(*pair) for pair in real], **{kind: [] for kind in KINDS}}
    for made in map(scan, range(100)):
        groups[made.kind].append(row(made.refined(), made.fraction))
    groups["all"] = [each for rows in groups.values() for each in rows]
    for name, rows in groups.items():
        error, width, covered = np.mean(rows, axis=0)
        print(
            f"{name:14}{len(rows):4}  error {error:.2f}  width {width:.2f}  covered {covered:.0%}"
        )


def ball_image(radius, spacing, random, noise=0.02):
    """Eight balls at random offsets from the grid, blurred by a voxel along each axis."""
    sizes = [int(2 * radius / side) + 10 for side in spacing]
    fine = np.ix_(*[(np.arange(n * 5) + 0.5) / 5 - n / 2 for n in sizes])

    def ball():
        places = zip(fine, random.uniform(-0.5, 0.5, 3), spacing, strict=True)
        inside = (
            sum(np.square((at - off) * side, dtype="f") for at, off, side in places) < radius**2
        )
        return inside.reshape([part for n in sizes for part in (n, 5)]).mean((1, 3, 5))

    field = np.block([[[ball() for _ in "xx"] for _ in "yy"] for _ in "zz"])
    return ndimage.gaussian_filter(field, 1.0) + random.normal(0, noise, field.shape)


def balls():
    random = np.random.default_rng(0)
    for radius, depth in ((3, 1), (4, 1), (6, 1), (10, 1), (3, 2), (6, 2), (9, 3)):
        spacing = (depth, 1, 1)
        table = er.refine_image(ball_image(radius, spacing, random), spacing).table()
        volume, surface = 4 / 3 * np.pi * radius**3, 4 * np.pi * radius**2
        errors = (
            100 * (table[name] / true - 1)
            for name, true in (("volume", volume), ("surface", surface))
        )
        covered = np.mean((table["volume_low"] <= volume) & (volume <= table["volume_high"]))
        figures = "  ".join(f"{each.mean():+.2f} ± {each.std():.2f} %" for each in errors)
        print(f"radius {radius}, {spacing}: {len(table['object'])} balls  {figures}  {covered:.0%}")


def peers():
    import porespy

    outcome = er.refine_image(cases("binned_snow.npz")[0]["image"], levels=2)
    pores, table = outcome.pores > 0, outcome.table(phase=0)
    theirs = measure.regionprops_table(outcome.pores, outcome.smooth, ("area", "intensity_mean"))
    print("voxel counts equal scikit-image's:", np.array_equal(table["voxels"], theirs["area"]))
    print("intensities do:", np.allclose(table["mean_intensity"], theirs["intensity_mean"]))
    print(
        f"porosity {outcome.report.fractions[0]:.4f}; PoreSpy {porespy.metrics.porosity(pores):.4f}"
    )
    radii = range(12, 0, -1)  # PoreSpy takes whole radii only.
    ours = local_thickness(pores, (1.0,) * 3, radii)[pores]
    other = 2 * porespy.filters.local_thickness(pores, method="dt", sizes=np.array(radii))[pores]
    same = np.isclose(ours, other, rtol=1e-3).mean()
    print(f"mean thickness {ours.mean():.3f}; PoreSpy {other.mean():.3f}; equal on {same:.1%}")


def helsinki():
    problem = er.open_problem(reference("data/helsinki/htc2022_ta_full.mat"), slice(0, 720, 8))
    outcomes = {
        "back-projection": er.refine_image(cases("fbp_ta.npz")[0]["image"], region="sample"),
        "90 views": er.refine(problem, er.reconstruct(problem), region="sample"),
    }
    for name, outcome in outcomes.items():
        holes = len(outcome.table(phase=0)["object"])
        print(f"{name}: {holes} holes;", *outcome.report.measured().rows[0][1:3])


def lattice(shape, counts, radius):
    """Labels of balls on a lattice, and their noisy image."""
    cells = np.ix_(*[(np.arange(n) + 0.5) * k / n for n, k in zip(shape, counts, strict=True)])
    steps = np.divide(shape, counts)
    squares = sum(np.square((at % 1 - 0.5) * step) for at, step in zip(cells, steps, strict=True))
    ids = np.ravel_multi_index(tuple(at.astype(int) for at in cells), counts) + 1
    share = (radius + 0.5 - np.sqrt(squares)).clip(0, 1).astype(np.float32)
    noise = np.random.default_rng(0).normal(0, 0.03, shape).astype(np.float32)
    return (
        (ids * (share > 0.5)).astype(np.int32),
        share,
        ndimage.gaussian_filter(share, 1.0) + noise,
    )


def speed():
    ids, share, image = lattice((192,) * 3, (30,) * 3, 2.2)
    small = er.refine_image(image[:32, :32, :32], levels=2)
    labels, shares = (ids > 0).astype(np.uint8), np.stack([1 - share, share])
    table, seconds = timed(replace(small, labels=labels, shares=shares, smooth=image).table)
    print(f"table of {len(table['object'])} objects in 192³: {seconds:.2f} s")
    for counts, radius in (((5, 10), 30), ((50, 100), 3.5)):
        ids, _, image = lattice((600, 1200), counts, radius)
        outcome, seconds = timed(lambda ids=ids, image=image: er.refine_image(image, labels=ids))
        print(f"{ids.max()} given labels in 600 × 1200: {seconds:.2f} s")
    case = cases("nuclei_A02_s1.npz")[0]
    outcome = er.refine_image(case["image"], labels=case["rough"] * (case["rough"] != 50))
    objects, (y, x) = outcome.objects.copy(), np.argwhere(case["truth"] == 50).mean(0).astype(int)
    objects[y - 2 : y + 2, x - 2 : x + 2] = 50
    fixed, seconds = timed(lambda: er.correct(outcome, er.painted(outcome, objects).strokes))
    sizes = (np.count_nonzero(each == 50) for each in (fixed.objects, case["truth"]))
    print("a dab grew to {} pixels, of {}, in".format(*sizes), f"{seconds:.2f} s")


PARTS = {part.__name__: part for part in (labels, fractions, balls, peers, helsinki, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for name in parser.parse_args().parts:
        PARTS[name]()
