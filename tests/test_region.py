import numpy as np
import pytest

from napari_edgerefine import Acceptance, InputError, TVSharpen, preview, refine
from napari_edgerefine.metrics import psnr


def test_a_local_preview_matches_the_whole_run(blurred_scene):
    problem, smooth, _ = blurred_scene(shape=(128, 128))
    region = (slice(50, 90), slice(0, 45))
    whole = refine(problem, smooth).candidate[region]
    assert ((preview(problem, smooth, region) > 0.5) == (whole > 0.5)).mean() > 0.99


def test_a_region_with_one_phase_keeps_it(blurred_scene):
    problem, smooth, truth = blurred_scene("polygons", (128, 128), size=64)
    region = (slice(0, 6), slice(0, 6))
    assert not truth[:20, :20].any()
    assert np.abs(preview(problem, smooth, region)).max() < 0.05


def test_a_scan_is_previewed_at_low_resolution(scanned_scene):
    problem, smooth, truth = scanned_scene(shape=(150, 150), views=40)
    region = (slice(30, 121), slice(40, 99))
    result = preview(problem.replace(noise=0.4, mask=np.arange(150) != 70), smooth, region)
    assert result.shape == truth[region].shape
    assert psnr(result, truth[region]) > 17


@pytest.mark.parametrize(
    "region", [(slice(5, 5), slice(9)), (slice(9),), (slice(70, 80), slice(9))]
)
def test_a_region_must_be_a_box_in_the_field(blurred_scene, region):
    problem, smooth, _ = blurred_scene()
    with pytest.raises(InputError, match="not a box"):
        preview(problem, smooth, region)


def test_a_preview_follows_the_fit_tolerance(blurred_scene):
    problem, smooth, _ = blurred_scene()
    method, loose, region = TVSharpen(), Acceptance(2.0, held_out=False), np.s_[:, :]
    shown = preview(problem, smooth, region, method, acceptance=loose)
    np.testing.assert_array_equal(
        shown, refine(problem, smooth, method, acceptance=loose).candidate
    )
    assert np.abs(shown - preview(problem, smooth, region, method)).max() > 0.05
