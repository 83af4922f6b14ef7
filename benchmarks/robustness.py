"""Does low agreement mark the wrong voxels better than nearness to the interface?

Both rank the voxels of limited-angle scenes, and are scored by average precision. A voxel is wrong
where the map's label differs from the truth; voxels that the true interface halves have no right
label and are left out.
"""

import argparse

import numpy as np
from scipy import ndimage

from benchmarks import scenes
from napari_edgerefine.robustness import robustness


def average_precision(suspicion, wrong):
    """The area under the precision-recall curve, with equal ranks taken together."""
    _, ranks = np.unique(-suspicion, return_inverse=True)
    hits, flagged = np.bincount(ranks, wrong), np.bincount(ranks)
    return float((hits * hits.cumsum() / flagged.cumsum()).sum() / wrong.sum())


def scores(case, count):
    result = robustness(case.problem(), case.smooth, count=count)
    inside = result.labels > 0
    clear = np.abs(case.truth - 0.5) > 0.1
    wrong = (inside != (case.truth > 0.5))[clear]
    distance = ndimage.distance_transform_edt(inside) + ndimage.distance_transform_edt(~inside)
    rankings = -result.agreement[clear], -distance[clear]
    return wrong.mean(), *(average_precision(ranking, wrong) for ranking in rankings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    print("| Scene | Arc | Wrong voxels | By agreement | By distance |\n|---|---|---|---|---|")
    for kind in ("blobs", "pores", "polygons"):
        for arc in (40, 60):
            seeds = range(100, 100 + options.seeds)
            cases = (scenes.ct_case(kind, (96, 96), 20, arc, seed=seed, size=20) for seed in seeds)
            wrong, agreement, distance = np.mean([scores(c, options.runs) for c in cases], axis=0)
            print(f"| {kind} | {arc}° | {wrong:.1%} | {agreement:.2f} | {distance:.2f} |")


if __name__ == "__main__":
    main()
