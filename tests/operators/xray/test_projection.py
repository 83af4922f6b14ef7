import numpy as np
import pytest
import torch
from skimage.transform import radon

from napari_edgerefine import InputError, Problem
from napari_edgerefine.operators import FanBeam, ParallelBeam
from napari_edgerefine.operators.xray.projector import Projector

ANGLES = np.array([0, 17.5, 45, 90, 133, 181, 270, 725, -20])
SPOT, SIGMA = np.array([6.0, -3.5]), 2.5
# A hundredth of the peak; and for bins finer than the pixels, the steepest rise in half a pixel.
ROUNDED, STAIRCASE = 0.063, 0.3


def spot(shape, pixel):
    rows, columns = ((np.arange(size) - (size - 1) / 2) * pixel for size in shape)
    return np.exp(-((columns - SPOT[0]) ** 2 + (-rows[:, None] - SPOT[1]) ** 2) / (2 * SIGMA**2))


def line_integrals(distances):
    return np.sqrt(2 * np.pi) * SIGMA * np.exp(-(distances**2) / (2 * SIGMA**2))


def axes(angles):
    cos, sin = np.cos(np.deg2rad(angles))[:, None], np.sin(np.deg2rad(angles))[:, None]
    return SPOT[0] * cos + SPOT[1] * sin, SPOT[1] * cos - SPOT[0] * sin


@pytest.mark.parametrize(
    ("pitch", "bins", "centre"), [(0.4, 90, 41.3), (0.15, 250, 120), (0.6, 9, 2)]
)
def test_parallel_beam_matches_the_line_integrals_of_a_gaussian(pitch, bins, centre):
    scan = ParallelBeam((81, 96), ANGLES, 0.4, bins, pitch, centre)
    expected = line_integrals((np.arange(bins) - centre) * pitch - axes(ANGLES)[0])
    np.testing.assert_allclose(
        scan(spot((81, 96), 0.4)), expected, atol=STAIRCASE if pitch < 0.4 else ROUNDED
    )


def test_fan_beam_matches_the_line_integrals_of_a_gaussian():
    scan = FanBeam((96, 96), ANGLES, 0.4, 120, 0.8, source_origin=40, source_detector=70, centre=61)
    across, along = axes(ANGLES)
    slopes = (np.arange(120) - 61) * 0.8 / 70
    expected = line_integrals((across - slopes * (40 + along)) / np.hypot(1, slopes))
    np.testing.assert_allclose(scan(spot((96, 96), 0.4)), expected, atol=ROUNDED)


def test_parallel_beam_matches_scikit_image():
    field = spot((65, 65), 0.5) * (np.hypot(*np.mgrid[-32:33, -32:33]) < 32)
    np.testing.assert_allclose(
        ParallelBeam((65, 65), ANGLES)(field), radon(field, ANGLES).T, atol=ROUNDED / 0.5
    )


def test_uniform_field_casts_no_ripples():
    views = ParallelBeam((64, 64), [10, 30, 45])(np.ones((64, 64)))
    np.testing.assert_allclose(views[0, 16:48], 64 / np.cos(np.deg2rad(10)), rtol=1e-5)


def test_each_slice_of_a_stack_is_projected_on_its_own():
    stack = np.random.default_rng(0).random((3, 20, 20))
    expected = np.stack([ParallelBeam((20, 20), ANGLES)(plane) for plane in stack], axis=1)
    np.testing.assert_allclose(ParallelBeam(stack.shape, ANGLES)(stack), expected, rtol=1e-5)


@pytest.mark.parametrize("slices", [1, 3, 9])
@pytest.mark.parametrize("cache_bytes", [0, 500_000])
def test_streamed_views_equal_cached_ones(slices, cache_bytes, monkeypatch):
    geometry = FanBeam((24, 24), np.arange(40) * 9, source_origin=50, source_detector=80).geometry
    whole = Projector(geometry)
    monkeypatch.setattr("napari_edgerefine.operators.xray.projector._BLOCK", 1)
    monkeypatch.setattr("napari_edgerefine.operators.xray.projector._CHUNK", 3000)
    streamed = Projector(geometry, cache_bytes)
    field = torch.rand((576, slices), generator=torch.Generator().manual_seed(0))
    rays = whole.forward(field)
    torch.testing.assert_close(streamed.forward(field), rays, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(streamed.adjoint(rays), whole.adjoint(rays), rtol=1e-4, atol=1e-4)


def test_a_large_scan_is_planned_within_its_memory():
    assert ParallelBeam((1024, 1024), np.arange(900) / 5).working_bytes() < 2**31


def test_only_dense_neighbouring_views_are_merged():
    dense, sparse = np.arange(360) / 2, np.arange(20) * 9
    shuffled = np.random.default_rng(0).permutation(dense)
    merged = [ParallelBeam((64, 64), a).coarsened((2, 2)) for a in (dense, sparse, shuffled)]
    assert [coarse.data_factors for coarse in merged] == [(16, 2), (1, 2), (1, 2)]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ((32, 9), r"transposed.*\(9, 32\)"),
        ((10, 32), "9 angles for 10 views"),
        ((9, 40), "bins=40"),
        ((9, 5, 32), "use cone beam"),
    ],
)
def test_mismatched_sinogram_is_explained(found, message):
    with pytest.raises(InputError, match=message):
        Problem(np.ones(found), FanBeam((32, 32), ANGLES, source_origin=99, source_detector=150))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"angles_deg": np.linspace(0, np.pi, 30)}, "radians"),
        ({"angles_deg": np.linspace(0, 2 * np.pi, 30)}, "radians"),
        ({"angles_deg": [0, np.nan]}, "NaN"),
        ({"angles_deg": []}, "empty"),
        ({"angles_deg": np.ones((3, 3))}, "one angle per view"),
        ({"pixel": 0}, "pixel"),
        ({"bins": 3.5}, "whole number"),
        ({"pitch": 1e-3}, "same unit"),
        ({"centre": 99}, "off the detector"),
        ({"source_origin": 10}, "inside the field"),
        ({"source_detector": 50}, "nearer than"),
    ],
)
def test_bad_geometry_is_named(options, message):
    with pytest.raises(InputError, match=message):
        FanBeam(
            (32, 32),
            **{"angles_deg": ANGLES, "source_origin": 99, "source_detector": 150, **options},
        )


@pytest.mark.parametrize("name", ["ct3d_sparse", "ct3d_limited"])
def test_reference_truth_fits_its_data(shared, name):
    with np.load(shared / f"cases/{name}.npz") as case:
        residual = (
            ParallelBeam(case["truth"].shape, case["angles_deg"])(case["truth"]) - case["data"]
        )
        assert np.sqrt(np.mean(residual**2)) / case["noise"] < 1.09
