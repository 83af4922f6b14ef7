import numpy as np
import pytest

from napari_edgerefine import (
    Acceptance,
    Continue,
    InputError,
    LevelSet,
    PhaseField,
    TVSharpen,
    refine,
    samples,
)

QUICK = Acceptance(held_out=False)


@pytest.mark.parametrize(
    "method",
    [LevelSet(), LevelSet(render="point"), LevelSet(representation="grid", steps=20), PhaseField()],
    ids=["level set", "point", "grid", "phase field"],
)
def test_shares_make_up_the_candidate(blurred_scene, method):
    problem, smooth, _ = blurred_scene("three_phases")
    support = np.indices(problem.shape)[1] > 2
    outcome = refine(problem.replace(support=support), smooth, method, levels=3, acceptance=QUICK)
    shares = outcome.shares
    assert shares.shape == (3, *problem.shape)
    assert shares.min() >= -1e-6
    np.testing.assert_allclose(shares.sum(0), 1, atol=1e-5)
    assert (shares[0][~support] == 1).all()
    mixed = np.tensordot(outcome.report.phase_values, shares, 1)
    np.testing.assert_allclose(mixed, outcome.candidate, atol=1e-4)
    np.testing.assert_array_equal(outcome.labels_at(1), outcome.labels)
    np.testing.assert_array_equal(outcome.labels_at(3)[1::3, 1::3], outcome.labels)


@pytest.mark.parametrize(("kind", "phases"), [("blobs", 2), ("three_phases", 3)])
def test_finer_labels_are_closer_to_the_scene(blurred_scene, kind, phases):
    problem, smooth, _ = blurred_scene(kind, noise=0.005)
    scene = samples.scene(kind, problem.shape, 0, size=16)
    truth = np.unique(scene.fine, return_inverse=True)[1].reshape(scene.fine.shape)
    outcome = refine(problem, smooth, levels=phases, acceptance=QUICK)
    blocks = np.kron(outcome.labels, np.ones((scene.factor,) * 2))
    assert (outcome.labels_at(scene.factor) != truth).sum() < 0.6 * (blocks != truth).sum()


@pytest.mark.parametrize("zoom", [0, 1.5, "2", np.nan, 10**6])
def test_an_impossible_zoom_is_refused(blurred_scene, zoom):
    problem, smooth, _ = blurred_scene()
    with pytest.raises(InputError, match=r"whole number|memory"):
        refine(problem, smooth, Continue(steps=1)).labels_at(zoom)


def test_tv_sharpen_reports_the_values_of_its_own_field(blurred_scene):
    problem, smooth, _ = blurred_scene()
    outcome = refine(
        problem, smooth, TVSharpen(fixed_phases=(0,)), levels=(0.02, 0.8), acceptance=QUICK
    )
    assert outcome.report.context.roles == ("fixed", "learned")
    assert outcome.report.phase_values == pytest.approx((0.02, 1.0), abs=0.05)
    assert outcome.report.phase_values[0] == pytest.approx(0.02)
