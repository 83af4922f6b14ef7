import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import InputError, refine_image

Y, X = (np.indices((320, 320)) + 0.5) / 4 - 0.5
CORE = np.hypot(Y - 39.7, X - 40.2) < 31
PORES = (np.hypot(Y - 30, X - 30) < 7) | (np.hypot(Y - 50, X - 46) < 5.5)


def image_of(field):
    soft = ndimage.gaussian_filter(field.reshape(80, 4, 80, 4).mean((1, 3)), 1.2)
    return soft + np.random.default_rng(0).normal(0, 0.03, soft.shape)


def test_the_air_around_a_core_is_no_porosity():
    outcome = refine_image(image_of(CORE & ~PORES), spacing=0.5, region="sample")
    low, high = outcome.report.fraction_intervals[0]
    assert low < PORES.sum() / CORE.sum() < high < low + 0.01
    pores = outcome.table(phase=0)
    assert pores["equivalent_diameter"] == pytest.approx([7, 5.5], abs=0.06)
    assert not pores["open"].any()
    assert pores["area"].sum() == pytest.approx(outcome.report.phase_volumes[0], rel=1e-3)
    assert outcome.report.specific_surfaces[0] == pytest.approx(12.5 / (31 / 2) ** 2, rel=0.02)


@pytest.mark.parametrize("holder", [5.0, 0.5])
def test_a_holder_outside_a_drawn_region_changes_nothing(holder):
    region = np.hypot(*(np.indices((80, 80)) - 40.0)) < 26
    outcome = refine_image(image_of((CORE & ~PORES) + holder * (X > 71)), region=region)
    assert outcome.report.fractions[0] == pytest.approx(PORES.sum() / 16 / region.sum(), abs=0.002)
    assert sum(outcome.report.phase_volumes) == pytest.approx(region.sum())
    assert not outcome.objects[~region].any()
    assert outcome.table()["touches_border"].tolist() == [True]
    with pytest.raises(InputError, match="phase is 2"):
        outcome.table(phase=2)


@pytest.mark.parametrize("region", ["core", np.zeros((80, 80)), np.ones((8, 8))])
def test_a_bad_region_is_refused(region):
    with pytest.raises(InputError, match="region"):
        refine_image(image_of(CORE), region=region)
