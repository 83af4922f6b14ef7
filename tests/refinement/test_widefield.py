"""The widefield form, on a stack whose light really leaves it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, signal

from napari_edgerefine import Acceptance, LevelSet, Problem, reconstruct, refine
from napari_edgerefine.metrics import dice
from napari_edgerefine.metrics.betti import betti
from napari_edgerefine.operators import Blur
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling.volume import Volume

FORM = BlurPhysics(psf="widefield", na=1.4, wavelength=461)
Z, Y, X = np.ogrid[-12:12, -24:24, -20:20]
CELL = (Z / 6) ** 2 + (Y / 14) ** 2 + (X / 10) ** 2 < 1


def setting(data):
    return Setting(data, spacing=(0.3, 0.2, 0.2), unit="µm")


def problem(offset, cell=CELL):
    light = replace(FORM, boundary="zero").build(setting(CELL))(cell)
    data = np.random.default_rng(0).poisson(5000 * light / light.max()) + offset
    return Problem(data, FORM.build(setting(data)))


@pytest.mark.parametrize("offset", [0, 700])
def test_a_cell_keeps_its_volume_with_or_without_a_camera_offset(offset):
    stack = problem(offset)
    outcome = refine(stack, reconstruct(stack))
    assert dice(outcome.labels > 0, CELL) > 0.95
    assert outcome.accepted


def test_texture_opens_no_holes_in_a_cell():
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=CELL.shape), (1.2, 2, 2))
    stack = problem(700, CELL * np.exp(0.3 * grain / grain.std()))
    outcome = refine(stack, reconstruct(stack), acceptance=Acceptance(held_out=False))
    assert "not uniform" in " ".join(outcome.report.notes)
    assert betti(outcome.labels) == (1, 0, 0)
    assert dice(outcome.labels > 0, CELL) > 0.92


@pytest.mark.parametrize(
    ("part", "boundary"),
    [
        (np.s_[:], ("zero", "zero", "zero")),
        (np.s_[12:], ("reflect", "zero", "zero")),
        (np.s_[:, 24:], ("zero", "reflect", "zero")),
    ],
)
def test_only_faces_that_cut_the_cell_are_mirrors(part, boundary):
    assert FORM.build(setting(problem(700).data[part])).boundary == boundary


def test_tiles_know_what_surrounds_the_whole_stack():
    inputs = Inputs(problem(700).data, spacing=(0.3, 0.2, 0.2), unit="µm")
    operator = Volume.of(Settings(physics=FORM), inputs).operator
    assert operator.boundary == ("zero",) * 3
    assert operator.dark_level == pytest.approx(700, rel=0.02)


def test_each_axis_can_have_its_own_boundary():
    field, psf = np.random.default_rng(0).random((2, 9, 11))
    padded = np.pad(np.pad(field, ((4, 4), (0, 0))), ((0, 0), (5, 5)), "symmetric")
    blur = Blur(field.shape, psf, ("zero", "reflect"), repair=False)
    np.testing.assert_allclose(blur(field), signal.convolve(padded, psf / psf.sum(), "valid"), 1e-4)


def test_a_start_in_other_units_is_not_held_to_the_dark_level():
    stack = problem(700)
    smooth = reconstruct(stack)
    assert smooth.min() > 690
    scaled = (smooth - smooth.min()) / smooth.max()
    low, high = refine(stack, scaled, acceptance=Acceptance(held_out=False)).report.phase_values
    assert 0 <= low < 0.1 < high < 2


def test_the_verdict_does_not_call_a_poor_fit_an_explanation():
    stack = problem(0)
    stack = stack.replace(operator=replace(FORM, boundary="reflect").build(setting(stack.data)))
    method, acceptance = LevelSet(free_phases=(1,)), Acceptance(held_out=False)
    report = refine(stack, reconstruct(stack), method, acceptance=acceptance).report
    assert report.accepted
    assert report.evidence.control.chi > 2
    assert "above the noise" in report.verdict
    assert "explain" not in report.verdict


def test_the_dark_level_is_reported_and_gives_way_to_a_given_value():
    stack, acceptance = problem(700), Acceptance(held_out=False)
    smooth, method = reconstruct(stack), LevelSet(fixed_phases=(0,), steps=2)
    estimated, given = (
        refine(stack, smooth, method, levels=levels, acceptance=acceptance).report
        for levels in (2, (0.0, None))
    )
    assert estimated.phase_values[0] > 690
    assert "darkest level" in " ".join(estimated.notes)
    assert given.phase_values[0] == 0
    assert "darkest level" not in " ".join(given.notes)
