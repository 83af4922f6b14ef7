import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import (
    Acceptance,
    Continue,
    InputError,
    LevelSet,
    PhaseField,
    Problem,
    TVSharpen,
    compare,
    operators,
    reconstruct,
    refine,
    samples,
)
from napari_edgerefine.metrics import psnr

QUICK = Acceptance(held_out=False)


def settled(outcome):
    """The share of the voxels that rest on a phase value."""
    return (
        np.abs(outcome.candidate[..., None] - outcome.report.phase_values).min(-1) < 0.02
    ).mean()


@pytest.mark.parametrize(
    ("method", "gain"),
    [
        (LevelSet(), 7),
        (LevelSet(representation="grid"), 3),
        (LevelSet(representation="grid", render="point"), 1.5),
        (LevelSet(representation="neural"), 3),
        (PhaseField(), 5),
        (PhaseField(regular=False), 3),
        (TVSharpen(), 1),
        (Continue(), 1),
    ],
)
def test_each_method_gains_on_a_true_prior(blurred_scene, method, gain):
    problem, smooth, truth = blurred_scene()
    outcome = refine(problem, smooth, method, acceptance=QUICK)
    assert psnr(outcome.candidate, truth) > psnr(smooth, truth) + gain


@pytest.mark.parametrize("shape", [(96, 96), (12, 48, 48)])
def test_sparse_views(scanned_scene, shape):
    problem, smooth, truth = scanned_scene(shape=shape)
    outcome = refine(problem, smooth)
    assert outcome.accepted
    assert psnr(outcome.field, truth) > psnr(outcome.control, truth) + 4
    assert outcome.report.phase_values == pytest.approx((0, 1), abs=0.02)


def test_point_rendering_is_binary_and_area_rendering_is_closer(blurred_scene):
    problem, smooth, truth = blurred_scene()
    area, point = (refine(problem, smooth, LevelSet(render=kind)) for kind in ("area", "point"))
    assert len(np.unique(point.candidate)) == 2
    assert psnr(area.candidate, truth) > psnr(point.candidate, truth) + 2


def test_tv_sharpen_binarises_only_a_bounded_field(blurred_scene):
    problem, smooth, _ = blurred_scene("gradual")
    swapped, unbounded = (
        refine(problem.replace(bounds=bounds), smooth, TVSharpen(), acceptance=QUICK)
        for bounds in ((0, 1), (0, None))
    )
    assert settled(swapped) > 3 * settled(unbounded)


@pytest.mark.parametrize("method", [LevelSet, PhaseField])
def test_values_are_learned_unless_fixed(blurred_scene, method):
    problem, smooth, _ = blurred_scene()
    learned, fixed = (
        refine(problem, smooth, method(fixed_phases=phases), levels=(0.05, 0.85), acceptance=QUICK)
        for phases in ((), (0, 1))
    )
    assert learned.report.phase_values == pytest.approx((0, 1), abs=0.03)
    assert fixed.report.phase_values == pytest.approx((0.05, 0.85), abs=1e-12)


def test_a_free_phase_follows_objects_of_unequal_brightness():
    scene = samples.scene("polygons", (64, 64))
    scene = samples.Scene(scene.fine * np.linspace(0.4, 1, 128, dtype=np.float32), 2, 2)
    data, _ = samples.noisy(samples.blurred(scene, 1.5), 0.01)
    problem = Problem(data, operators.Blur.gaussian(data.shape, 1.5))
    smooth = reconstruct(problem)
    constant, free = (refine(problem, smooth, LevelSet(free_phases=each)) for each in ((), (1,)))
    assert (constant.accepted, free.accepted) == (True, True)
    assert psnr(free.field, scene.truth) > psnr(free.control, scene.truth) + 1
    assert psnr(constant.field, scene.truth) > psnr(smooth, scene.truth) + 1


def test_the_outer_phases_touch_without_a_sheath(blurred_scene):
    problem, smooth, truth = blurred_scene("three_phases", (96, 96), noise=0.01)
    far_from_middle = ~ndimage.binary_dilation(ndimage.binary_erosion(truth == 0.5), iterations=4)
    contact = (
        far_from_middle & ndimage.binary_dilation(truth == 1) & ndimage.binary_dilation(truth == 0)
    )
    assert contact.sum() > 30
    unordered, nested = (
        (
            refine(problem, smooth, LevelSet(representation=kind), levels=3).labels[contact] == 1
        ).mean()
        for kind in ("regular", "grid")
    )
    assert unordered < 0.1
    assert nested > 0.3


def test_an_object_missing_from_the_start_appears(blurred_scene):
    problem, smooth, truth = blurred_scene("polygons")
    erased = smooth.copy()
    erased[:32, :32] = 0
    labels = refine(problem.replace(response="none"), erased).labels
    assert labels[:32, :32][truth[:32, :32] == 1].mean() > 0.95


def test_thin_walls_survive(blurred_scene):
    problem, smooth, truth = blurred_scene("walls", noise=0.01)
    assert refine(problem, smooth).labels[truth == 1].mean() > 0.97


@pytest.mark.parametrize("method", [LevelSet(), LevelSet(representation="grid"), PhaseField()])
def test_nothing_lies_outside_the_support(scanned_scene, method):
    problem, smooth, truth = scanned_scene()
    support = np.indices(truth.shape)[0] > 20
    assert truth[~support].any()
    outcome = refine(problem.replace(support=support), smooth, method, acceptance=QUICK)
    assert not outcome.labels[~support].any()
    assert np.ptp(outcome.candidate[~support]) == 0


def test_a_higher_perimeter_cost_shortens_the_interface(blurred_scene):
    problem, smooth, _ = blurred_scene(noise=0.08)
    cheap, dear = (
        refine(problem, smooth, LevelSet(perimeter=cost)).labels for cost in (0.0, 100.0)
    )
    assert np.count_nonzero(np.diff(dear)) < 0.95 * np.count_nonzero(np.diff(cheap))


def test_anisotropic_voxels_are_smoothed_in_physical_units():
    """Slices that lie far apart say little about each other; as neighbours they would merge."""
    truth = np.zeros((8, 32, 32), np.float32)
    truth[::2, 8:24, 8:24] = 1
    noisy = truth + np.random.default_rng(0).normal(0, 0.3, truth.shape)
    far, near = (
        psnr(refine(Problem(noisy, spacing=s, tv=5), noisy, Continue()).candidate, truth)
        for s in ((20, 1, 1), (1, 1, 1))
    )
    assert far > near + 4


def test_compare_gives_each_method_its_own_result(blurred_scene):
    problem, smooth, truth = blurred_scene()
    comparison = compare(problem, smooth, truth=truth)
    assert list(comparison.outcomes) == ["Level set", "Phase field", "TV sharpen", Continue.title]
    alone = refine(problem, smooth, PhaseField())
    np.testing.assert_array_equal(comparison.outcomes["Phase field"].candidate, alone.candidate)
    assert float(comparison.table().rows[1][-1]) == pytest.approx(
        psnr(alone.candidate, truth), 1e-3
    )


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (LevelSet(free_phases=(2,)), "from 0 to 1"),
        (LevelSet(free_phases=(1,), fixed_phases=(1,)), "both fixed and free"),
        (LevelSet, r"LevelSet\(\)"),
    ],
)
def test_bad_methods_are_named(blurred_scene, method, cause):
    with pytest.raises(InputError, match=cause):
        refine(*blurred_scene()[:2], method)
