"""Default settings on simulated data, which stand in where the reference data are absent."""

import numpy as np

from benchmarks import accuracy
from napari_edgerefine import refine
from napari_edgerefine.metrics import psnr


def test_fresh_scenes_gain_on_their_start_and_their_control():
    gains = []
    for case in accuracy.fresh_cases(seed=11):
        outcome = refine(case.problem(), case.smooth, levels=case.phases)
        others = max(psnr(field, case.truth) for field in (case.smooth, outcome.control))
        gains.append(psnr(outcome.field, case.truth) - others)
    assert min(gains) > 1
    assert np.mean(gains) > 4
