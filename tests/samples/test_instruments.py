import pytest

from napari_edgerefine import LevelSet, refine
from napari_edgerefine.metrics import psnr
from napari_edgerefine.samples.catalogue import load


@pytest.mark.parametrize("key", ["dot", "eit", "photoacoustic", "thermography"])
def test_each_instrument_is_accepted_and_closer_to_the_truth(key):
    sample = load(key)
    method = LevelSet(free_phases=sample.free_phases)
    outcome = refine(sample.problem(), sample.smooth, method, levels=sample.levels)
    assert outcome.accepted
    assert psnr(outcome.field, sample.truth) > psnr(sample.smooth, sample.truth) + 1.5
