"""Default settings on the third-party scenes and scans."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from benchmarks import helsinki, measured_scans, scenes
from napari_edgerefine import Problem, open_problem, operators, reconstruct, refine, refine_image
from napari_edgerefine.metrics import mcc, psnr

pytestmark = pytest.mark.usefixtures("shared")


def test_the_synthetic_cases_beat_the_peer():
    gains = []
    for name, recorded in scenes.recorded_scores().items():
        case = scenes.recorded_case(name)
        score = psnr(refine(case.problem(), case.smooth, levels=case.phases).field, case.truth)
        if case.piecewise_constant:
            gains.append(score - recorded["nefi_default_db"])
        else:
            assert score > recorded["smooth_db"] - 1
    assert min(gains) > 0
    assert np.mean(gains) >= 4


def test_a_helsinki_scan_from_sixteen_views():
    ((score, accepted),) = helsinki.runs(np.arange(16) * 45, [helsinki.load("tb")])
    assert score >= 0.98
    assert accepted


def test_rings_do_not_take_the_object_of_a_limited_arc():
    ((score, accepted),) = helsinki.runs(np.arange(181), [helsinki.load("tc")])
    assert score >= 0.98
    assert accepted


def test_rings_do_not_take_the_disc_of_a_full_turn():
    ((score, accepted),) = helsinki.runs(np.arange(91) * 8, [helsinki.load("ta")])
    assert score >= 0.995
    assert accepted


def test_the_neutron_rods_are_four_round_objects():
    outcome = measured_scans.run("neutron", binning=2)
    ids, count = ndimage.label(outcome.labels)
    assert outcome.accepted
    assert count == 4
    assert np.bincount(ids.ravel())[1:] == pytest.approx([np.pi * 15.2**2] * 4, rel=0.06)


def test_the_tooth_from_thirty_views(shared):
    scan = open_problem(shared / "data/tooth/tooth.h5")
    data, angles = scan.data[:180:6, 0], scan.operator.angles_deg[:180:6]
    centre = operators.estimate_centre(data, operators.ParallelBeam((640, 640), angles))
    assert 295.5 <= centre <= 296
    problem = Problem(data, operators.ParallelBeam((640, 640), angles, centre=centre))
    outcome = refine(problem, reconstruct(problem), levels=3)
    assert outcome.accepted
    full = reconstruct(scan, "fbp")[0]
    values = outcome.report.phase_values
    expected = np.digitize(ndimage.median_filter(full, 5), np.add(values[1:], values[:-1]) / 2)
    assert min(mcc(outcome.labels == phase, expected == phase) for phase in range(3)) > 0.9
    beside_air = ndimage.binary_dilation(outcome.labels == 0) & (outcome.labels > 0)
    assert (outcome.labels[beside_air] == 2).mean() > 0.7


@pytest.mark.parametrize("flaw", ["noise", "scale bar"])
def test_a_few_bright_nuclei_do_not_hide_the_dim_ones(shared, flaw):
    with np.load(shared / "images/nuclei_dsb.npz") as case:
        image, truth = case["image"][:300, :340].astype(float), case["truth"][:300, :340] > 0
    if flaw == "noise":
        contrast = np.median(image[truth]) - np.median(image)
        image += np.random.default_rng(0).normal(0, 0.6 * contrast, image.shape)
    else:
        image[240:246, 150:250] = image.max()
    assert mcc(refine_image(image).labels > 0, truth) > 0.75


def test_nuclei_of_two_brightnesses_are_one_phase(shared):
    with np.load(shared / "images/nuclei_A02_s1.npz") as case:
        assert len(refine_image(case["image"][:300, :340]).shares) == 2


def test_the_uneven_field_shows_its_cells_and_not_its_glow(shared):
    objects = refine_image(tifffile.imread(shared / "data/fluorescence/uneven.tif")).objects
    sizes = np.bincount(objects.ravel())[1:]
    assert 15 <= len(sizes) <= 45
    assert sizes.max() < 3000  # The largest cell is 60 pixels across, and the glow 100.
