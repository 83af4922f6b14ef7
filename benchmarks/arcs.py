"""Short arcs of simulated objects that are harder than the Helsinki discs, with no support."""

import numpy as np

from napari_edgerefine import Acceptance, Problem, operators, reconstruct, refine, samples
from napari_edgerefine.metrics import mcc

SIDE, SCENES = 128, (("pores", 14), ("pores", 20), ("blobs", 24))


def score(kind, size, arc):
    scene = samples.scene(kind, (SIDE, SIDE), seed=size, size=size, cylinder=True)
    angles = 10 + np.linspace(0, arc, arc + 1)
    data, _ = samples.noisy(samples.projected(scene, angles), 0.002, size)
    problem = Problem(data, operators.ParallelBeam((SIDE, SIDE), angles))
    outcome = refine(problem, reconstruct(problem), acceptance=Acceptance(held_out=False))
    return mcc(outcome.labels > 0, scene.truth > 0.5)


if __name__ == "__main__":
    print(f"| Arc | {' | '.join(f'{kind}, size {size}' for kind, size in SCENES)} |\n{'|---' * 4}|")
    for arc in (60, 40, 30):
        print(
            f"| {arc}° | {' | '.join(f'{score(*each, arc):.3f}' for each in SCENES)} |", flush=True
        )
