"""Scans as they come from an instrument, from the stored views to the problem."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import radon

from napari_edgerefine import InputError, Settings, reconstruct, refine
from napari_edgerefine.metrics import mcc
from napari_edgerefine.operators import ConePhysics, FanPhysics, ParallelPhysics, Setting
from napari_edgerefine.progress import finish
from napari_edgerefine.samples.balls import Ball, cone_views, voxelised
from napari_edgerefine.settings import Inputs
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import tiled_steps

PLATE = [Ball(2, -1, 0, 22, 0.02), Ball(10, 6, 0, 6, -0.02), Ball(-9, -8, 0, 4, -0.02)]
BEADS = [
    Ball(0, 1, 0, 17, 0.02),
    Ball(7, 3, 8, 5, -0.02),
    Ball(-6, -5, -8, 4, -0.02),
    Ball(-3, 8, 0, 4, -0.02),
]
HALF, TURN, FAR = np.arange(60) * 3.0, np.arange(72) * 5.0, 1e6
CONE = {"source_origin": 200, "source_detector": 400}


def noisy(values, sigma=0.005):
    return values + np.random.default_rng(0).normal(0, sigma, values.shape)


def sinogram(angles, bins=56, centre=None, source=FAR, discs=PLATE):
    centre = (0, (bins - 1) / 2 if centre is None else centre)
    return cone_views(discs, angles, (1, bins), source, centre=centre)[:, 0]


def problem_of(data, angles, physics=None, mask=None, **attachments):
    setting = Setting(data, attachments={"angles": angles, **attachments})
    return Settings(physics=physics or ParallelPhysics()).problem(setting, mask)


def said(problem):
    return " ".join((*problem.notes, *problem.operator.notes))


@pytest.mark.parametrize("white", [1, 40_000])
def test_counts_without_a_flat_field_become_attenuation(white):
    clean = sinogram(HALF)
    beam = white * np.exp(0.03 * (np.arange(60) % 3 - 1))[:, None]
    problem = problem_of(beam * noisy(np.exp(-clean), 0.001), HALF)
    assert np.abs(problem.data - clean).max() < 0.012
    assert "Counts were converted" in said(problem)
    assert "beam varied by 2.5%" in said(problem)


def test_flat_and_dark_fields_are_applied_after_binning():
    clean = cone_views(BEADS, TURN[::6], (40, 44), FAR, rays=1)
    flat, dark = np.linspace(900, 1400, 44) * np.ones((3, 40, 1)), np.full((40, 44), 100.0)
    counts = dark + (flat[0] - dark) * np.exp(-clean)
    physics = ParallelPhysics(binning=2, view_step=2)
    problem = problem_of(counts, TURN[::6], physics, flat=flat, dark=dark)
    assert np.abs(problem.data - clean[::2].reshape(6, 20, 2, 22, 2).mean((2, 4))).max() < 0.01
    assert problem.spacing == (2, 2, 2)
    np.testing.assert_array_equal(problem.operator.angles_deg, TURN[::12])
    with pytest.raises(InputError, match="flat field has shape"):
        problem_of(counts, TURN[::6], flat=flat[..., 1:])


@pytest.mark.parametrize("scale", [1, 1000])
def test_line_integrals_stay_as_they_are(scale):
    wide_tube = [Ball(0, 0, 0, 40, 0.01), Ball(1, 0, 0, 33, -0.01)]
    for data in (sinogram(HALF) * scale, sinogram(HALF, discs=wide_tube)):
        np.testing.assert_array_equal(problem_of(noisy(data), HALF).data, noisy(data))


def test_a_large_offset_is_subtracted():
    clean = 1000 * sinogram(HALF)
    assert np.abs(problem_of(noisy(clean, 1) - 31_000, HALF).data - clean).max() < 6


def test_dead_bins_are_masked_and_a_given_mask_is_binned_too():
    data, mask = noisy(sinogram(HALF)), np.ones((60, 56), bool)
    data[:, 30], data[:, 40:42], mask[5, 10] = 0, 3, False
    problem = problem_of(data, HALF)
    assert np.flatnonzero(~problem.mask.all(0)).tolist() == [30, 40, 41]
    assert "left out: 3" in said(problem)
    binned = problem_of(data, HALF, ParallelPhysics(binning=2), mask)
    assert np.argwhere(~binned.mask[:, :20]).tolist() == [[5, 5]]
    np.testing.assert_allclose(binned.data[:, 15], data[:, 31])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("angles", [TURN, np.arange(70) * 3.0], ids=["full", "short"])
def test_the_direction_and_the_centre_of_a_fan_are_found(sign, angles):
    data = noisy(sinogram(sign * angles, 60, 27.2, 200))
    problem = problem_of(data, angles, FanPhysics(**CONE))
    np.testing.assert_array_equal(problem.operator.angles_deg, sign * angles)
    assert problem.operator.centre == pytest.approx(27.2, abs=0.12)
    assert ("direction" in said(problem)) == (sign < 0)


@pytest.mark.parametrize("source", [FAR, 200])
def test_a_displaced_axis_gives_the_centre_and_the_field(source):
    physics = ParallelPhysics() if source == FAR else FanPhysics(**CONE)
    problem = problem_of(noisy(sinogram(TURN, 34, 5.3, source)), TURN, physics)
    assert problem.operator.centre == pytest.approx(5.3, abs=0.12)
    assert 48 <= problem.shape[0] <= 58


def test_a_sample_wider_than_the_detector_keeps_its_value():
    problem = problem_of(noisy(sinogram(HALF, 38)), HALF)
    outcome = refine(problem, reconstruct(problem))
    assert outcome.accepted
    assert outcome.report.phase_values[1] == pytest.approx(0.02, rel=0.03)


@pytest.mark.parametrize(("roll", "turned"), [(0, False), (2.5, False), (-1.5, True)])
def test_the_axis_of_a_cone_is_found_in_raw_counts(roll, turned):
    views = cone_views(BEADS, TURN, (44, 50), 200, centre=(21.5, 26.3), roll_deg=roll, rays=1)
    counts = (5000 * noisy(np.exp(-views), 0.003)).astype(np.uint16)
    problem = problem_of(counts.swapaxes(1, 2) if turned else counts, TURN, ConePhysics(**CONE))
    assert problem.shape == (44, 50, 50)
    assert problem.operator.centre == pytest.approx(26.3, abs=0.1)
    assert problem.operator.roll_deg == pytest.approx(roll, abs=0.3)
    assert ("horizontal" in said(problem), "roll" in said(problem)) == (turned, roll != 0)


def test_a_leaning_axis_is_found_from_the_ends_of_a_parallel_half_turn():
    angles = np.linspace(0, 180, 31)
    views = noisy(cone_views(BEADS, angles, (44, 50), FAR, roll_deg=3, rays=2), 0.002)
    scan = problem_of(views, angles).operator
    assert scan.roll_deg == pytest.approx(3, abs=0.3)
    assert np.abs(scan(voxelised(BEADS, scan.shape)) - views).mean() < 0.005


def test_views_that_jump_are_aligned():
    angles = np.linspace(-70, 70, 36)
    clean = cone_views(BEADS, angles, (52, 52), FAR, rays=1)
    jumps = np.random.default_rng(1).uniform(-3, 3, (36, 2))
    views = np.stack(
        [ndimage.shift(v, jump, order=1) for v, jump in zip(clean, jumps, strict=True)]
    )
    misfits = []
    for data in (clean, views):
        problem = problem_of(noisy(data, 0.002), angles)
        assert ("aligned" in said(problem)) == (data is views)
        misfits.append(np.nanstd(problem.operator(reconstruct(problem)) - problem.data))
    assert misfits[1] < 1.5 * misfits[0]


def test_a_sinogram_from_scikit_image_gives_its_image():
    image = voxelised([ball._replace(radius=0.8 * ball.radius) for ball in PLATE], (1, 48, 48))[0]
    problem = problem_of(radon(image, HALF).T, HALF)
    found = reconstruct(problem, "fbp").clip(0.002) - 0.002
    assert ndimage.center_of_mass(found) == pytest.approx(ndimage.center_of_mass(image), abs=0.1)


def test_raw_cone_views_of_a_long_object_run_in_slabs(tmp_path):
    rod = [Ball(z / 20, 0, z, 8, 0.03) for z in range(-34, 35, 17)]
    angles, physics = np.arange(12) * 30.0, ConePhysics(binning=2, **CONE)
    fine = [Ball(*(2 * np.array(ball[:4])), ball.value / 2) for ball in rod]
    counts = 9000 * noisy(np.exp(-cone_views(fine, angles, (104, 48), 200, rays=1)), 0.005)
    inputs = Inputs(counts.astype(np.uint16), attachments={"angles": angles})
    run = finish(
        tiled_steps(Settings(physics=physics), inputs, tmp_path / "run", Tiling(tile=(28,)))
    )
    labels = np.asarray(run.labels)
    assert len(labels) > 52
    assert mcc(labels[6:-6] > 0, voxelised(rod, labels.shape)[6:-6] > 0.015) > 0.97
    assert "binned 2-fold" in run.report.to_markdown()


def test_a_slab_beyond_the_last_row_is_refined_too(tmp_path):
    angles, ball = np.arange(8) * 45.0, [Ball(0, 0, 0, 6, 0.05)]
    inputs = Inputs(noisy(cone_views(ball, angles, (16, 16), 200)), attachments={"angles": angles})
    settings = Settings(physics=ConePhysics(slices=28, **CONE))
    run = finish(tiled_steps(settings, inputs, tmp_path / "run", Tiling(tile=(24,))))
    assert mcc(np.asarray(run.labels) > 0, voxelised(ball, (28, 16, 16)) > 0.025) > 0.95
