import numpy as np

from napari_edgerefine import Acceptance, Problem, reconstruct, refine
from napari_edgerefine.metrics import mcc
from napari_edgerefine.operators import ParallelBeam
from napari_edgerefine.samples.balls import Ball, cone_views, voxelised

PARTS = [Ball(-19, 12, 0, 17, 1), Ball(17, -9, 0, 21, 1), Ball(-19, 12, 0, 6, -1)]
HOLES = [Ball(x, y, 0, 4.5, -1) for x, y in ((10, -1), (25, -5), (13, -18))]


def test_a_short_arc_of_two_pierced_parts_needs_no_support():
    angles = np.linspace(20, 60, 21)
    views = cone_views(PARTS + HOLES, angles, (1, 96), 1e6)[:, 0]
    views += np.random.default_rng(0).normal(0, 0.1, views.shape)
    problem = Problem(views, ParallelBeam((96, 96), angles))
    outcome = refine(problem, reconstruct(problem), acceptance=Acceptance(held_out=False))
    assert mcc(outcome.labels > 0, voxelised(PARTS + HOLES, (1, 96, 96))[0] > 0.5) > 0.95
