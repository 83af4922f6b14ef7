"""Images with the flaws that users' images have, under default settings."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import images
from napari_edgerefine import (
    InputError,
    PhaseField,
    Problem,
    Settings,
    fit_gaussian_width,
    operators,
    reconstruct,
    refine,
    refine_image,
    samples,
)
from napari_edgerefine.metrics import dice
from napari_edgerefine.operators.blur.form import BlurPhysics
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import tiled_steps

SHAPE = (88, 104)
FIVE = [(20, 18, 10), (24, 52, 8), (19, 85, 11), (64, 26, 12), (62, 74, 7)]
ROWS, COLUMNS = np.indices(SHAPE) / np.reshape(SHAPE, (2, 1, 1))


def balls(items, shape=SHAPE):
    """Each voxel's share of (*centre, radius) items."""
    places = np.moveaxis(np.indices(shape), 0, -1)
    depths = [radius - np.linalg.norm(places - centre, axis=-1) for *centre, radius in items]
    return (np.max(depths, 0) + 0.5).clip(0, 1)


DISCS = balls(FIVE)


def noise(shape=SHAPE, width=0.0, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return values / values.std()


def seen(truth, sigma=1.8, level=0.04):
    return ndimage.gaussian_filter(truth, sigma) + level * noise(truth.shape)


def under(image, sigma, **options):
    problem = Problem(image, operators.Blur.gaussian(image.shape, sigma))
    return refine(problem, reconstruct(problem), **options)


def widths(outcome):
    return outcome.report.context.calibration.parameters["sigma"]


def assert_drawn(outcome, truth=DISCS, size=0.05):
    """The same objects and holes, so no halftone and no specks, of the same size and place."""
    found, true = outcome.labels > 0, truth > 0.5
    for ours, theirs in ((found, true), (~found, ~true)):
        assert ndimage.label(ours)[1] == ndimage.label(theirs)[1]
    assert found.sum() == pytest.approx(truth.sum(), rel=size)
    assert dice(found, true) > 1 - size


@pytest.mark.parametrize(
    "image",
    [
        seen(DISCS, level=0) + 0.07 * noise(width=1.3),
        ndimage.median_filter(seen(DISCS, level=0.15), 3),
        ndimage.shift(seen(DISCS, level=0.1), 0.4, order=1, mode="nearest"),
        seen(DISCS * (1 + 0.2 * noise(width=1.5, seed=1))),
        (1.4 - 0.9 * ROWS) * (0.5 + seen(DISCS)),
        seen(DISCS) + 1.5 * np.exp(-((ROWS - 0.5) ** 2 + (COLUMNS - 0.4) ** 2) / 0.1),
        seen(DISCS - 0.65 * balls(FIVE[3:]), level=0.02),
    ],
    ids=["correlated", "denoised", "resampled", "texture", "uneven light", "glow", "unequal"],
)
def test_a_bare_image(image):
    outcome = refine_image(image)
    assert_drawn(outcome)
    assert len(outcome.shares) == 2
    assert widths(outcome) == pytest.approx((1.8, 1.8), rel=0.2)
    assert outcome.accepted


def test_a_glow_with_photon_noise_is_not_taken_for_objects():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((320, 320))
    spots = [(y, x, 7) for y in (50, 160, 270) for x in (50, 160, 270)]
    cells = sum(np.hypot(rows - y, columns - x) < r for y, x, r in spots)
    ring = np.exp(-0.5 * ((np.hypot(rows - 160, columns - 160) - 105) / 16) ** 2)
    image = rng.poisson(20 + 900 * ndimage.gaussian_filter(1.0 * cells, 1.5) + 500 * ring)
    outcome = refine_image(image)
    assert outcome.objects.max() == len(spots)
    assert outcome.shares[1].sum() == pytest.approx(cells.sum(), rel=0.1)


@pytest.mark.parametrize("brightness", [0.3, 0.5])
def test_a_small_dim_object_keeps_its_size(brightness):
    dim = balls([(62, 74, 6)])
    outcome = under(seen(balls(FIVE[:4]) + brightness * dim, level=0.03), 1.8)
    assert outcome.shares[1][48:78, 60:90].sum() == pytest.approx(dim.sum(), rel=0.12)


def test_pores_under_cupping():
    cupping = 1 - 0.45 * np.exp(-((ROWS - 0.5) ** 2 + (COLUMNS - 0.5) ** 2) / 0.15)
    assert_drawn(refine_image(seen((1 - DISCS) * cupping)), 1 - DISCS, size=0.012)


def test_the_phase_field_draws_no_halftone_either():
    image = seen(DISCS * (1 + 0.2 * noise(width=1.5, seed=1)))
    assert_drawn(under(image, "auto", method=PhaseField()))


def test_the_blur_of_a_stack_is_fitted_per_axis_in_the_unit_of_its_voxels():
    truth = samples.scene("blobs", (24, 40, 40), size=14).truth
    image = seen(truth, (1.8, 1.0, 1.0), 0) + 0.03 * noise(truth.shape, 0.8)
    outcome = refine_image(image, (0.5, 0.2, 0.2), "µm")
    assert widths(outcome) == pytest.approx((1.8, 1.0, 1.0), rel=0.12)
    assert any("µm was fitted to the edges" in note for note in outcome.report.notes)


@pytest.mark.parametrize("given", [1.1, 2.5, 1.8 * 2.355])
def test_a_wrong_width_is_refitted_and_named(given):
    dots = balls([(y, x, 4.5) for y in range(11, 88, 22) for x in range(13, 104, 26)])
    outcome = under(seen(dots), given)
    assert_drawn(outcome, dots, size=0.08)
    assert widths(outcome) == pytest.approx((1.8, 1.8), rel=0.06)
    assert any("given, and that was used" in note for note in outcome.report.notes)
    problem = Problem(seen(dots), operators.Blur.gaussian(SHAPE, given))
    assert fit_gaussian_width(problem) == pytest.approx((1.8, 1.8), rel=0.06)


def test_a_psf_measured_on_a_large_bead_is_narrowed():
    bead = ndimage.gaussian_filter(balls([(14, 14, 3.5)], (29, 29)), 1.8)
    problem = Problem(seen(DISCS), operators.Blur(SHAPE, bead))
    outcome = refine(problem, reconstruct(problem))
    assert_drawn(outcome)
    assert widths(outcome)[0] < 0.85 * problem.operator.width[0]


def test_a_few_photons():
    outcome = under(np.random.default_rng(0).poisson(3 * seen(DISCS, level=0) + 0.1), 1.8)
    assert_drawn(outcome, size=0.07)
    assert outcome.report.phase_values == pytest.approx((0.1, 3.1), rel=0.15)
    assert any("Poisson" in note for note in outcome.report.notes)


def test_hot_pixels_and_a_dead_column_move_no_edge():
    image = 1 + seen(DISCS)
    spoilt = image.copy()
    spoilt[20, 28], spoilt[45, 50], spoilt[:, 81] = 30, 8, 0
    clean, outcome = under(image, 1.8), under(spoilt, 1.8)
    assert np.count_nonzero(clean.labels != outcome.labels) <= 8
    assert any(note.startswith("90 voxels were hot or dead") for note in outcome.report.notes)


def test_saturation_moves_no_edge():
    outcome = under(seen(DISCS, level=0.08).clip(max=0.65), 1.8)
    assert_drawn(outcome)
    assert any("saturated" in note for note in outcome.report.notes)


def test_saturated_objects_at_the_border_are_no_padding():
    truth = balls([*FIVE[:4], (85, 70, 20)])
    assert_drawn(refine_image(seen(truth, 1.2, 0.01).clip(max=0.85)), truth)


@pytest.mark.parametrize("sigma", [1.8, "auto"])
def test_saturation_moves_no_edge_of_a_textured_image(sigma):
    image = seen(DISCS * (1 + 0.1 * noise(width=2)), level=0) + 0.03 * noise(width=1, seed=1)
    outcome = under(image.clip(max=0.7), sigma)
    assert outcome.report.context.calibration.appearance is not None
    assert_drawn(outcome)


@pytest.mark.parametrize("padding", [-3024.0, np.nan])
def test_nothing_is_labelled_in_the_padding(padding):
    inside, pores = np.hypot(ROWS - 0.5, COLUMNS - 0.5) < 0.47, balls([(30, 40, 9), (56, 66, 11)])
    outcome = refine_image(np.where(inside, 100 * seen(1 - pores), padding))
    assert_drawn(outcome, inside * (1 - pores), size=0.015)
    assert outcome.report.phase_values == pytest.approx((0, 100), abs=5)


def test_small_objects_beside_large_ones():
    truth = balls([(44, 28, 22), *((y, 80, 2.2) for y in (15, 44, 72))])
    assert_drawn(under(seen(truth, level=0.08), 1.8), truth)


def test_a_dense_inclusion_does_not_hide_the_pores():
    solid = (1 - DISCS) * (1 + 0.08 * noise(width=2, seed=1))
    assert_drawn(refine_image(seen(solid + 15 * balls([(45, 45, 2.5)]), 1.2)), 1 - DISCS, size=0.02)


def test_noise_adds_no_speck_to_a_lone_object():
    truth = balls([(15, 20, 40, 3)], (32, 64, 64))
    noise = np.random.default_rng([1, 0]).normal(0, 0.14, truth.shape)
    assert under(100 + 100 * (ndimage.gaussian_filter(truth, 1.5) + noise), 1.5).objects.max() == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rare_phase(sign):
    truth = balls([(11, 30, 14, 3.5)], (24, 48, 48))
    outcome = refine_image(sign * seen(truth, 1.2, 0.12))
    assert dice((outcome.labels > 0) == (sign > 0), truth > 0.5) > 0.85


@pytest.mark.parametrize(("threshold", "kept"), [(0.2, FIVE), (0.7, FIVE[:3])])
def test_the_threshold_chooses_the_objects_and_not_their_edges(threshold, kept):
    image = seen(DISCS - 0.6 * balls(FIVE[3:]), level=0.02)
    assert_drawn(refine_image(image, threshold=threshold), balls(kept))


@pytest.mark.parametrize(("kind", "count"), [("blobs", 2), ("three_phases", 3), ("nested", 3)])
def test_the_number_of_phases_is_chosen(kind, count):
    truth = samples.scene(kind, SHAPE, size=20).truth
    outcome = refine_image(seen(truth, 1.2, 0) + 0.03 * noise(width=0.8))
    assert outcome.report.phase_values == pytest.approx(np.linspace(0, 1, count), abs=0.04)
    assert np.mean(outcome.labels == np.rint(truth * (count - 1))) > 0.97


def test_touching_objects_are_split_on_request():
    image = seen(balls([(40, 30, 12), (44, 52, 12), (30, 85, 8)]))
    assert [refine_image(image, split=split).objects.max() for split in (False, True)] == [2, 3]


def test_units_and_flips_change_nothing():
    image = seen(DISCS * (1 + 0.2 * noise(width=1.5, seed=1)))
    labels = refine_image(image).labels
    assert np.count_nonzero(refine_image(1e-9 * image + 1e-5).labels != labels) <= 2
    assert np.count_nonzero(refine_image(image[::-1].T).labels.T[::-1] != labels) <= 8


def test_tiles_agree_with_the_whole(tmp_path):
    truth = np.pad(np.tile(DISCS, (1, 2)), ((0, 0), (0, 104)))
    image = seen(truth * (1 + 0.2 * noise(truth.shape, 1.5, 1)))
    settings, tiling = Settings(physics=BlurPhysics(), levels="auto"), Tiling(tile=(88, 78))
    tiled = finish(tiled_steps(settings, Inputs(image), tmp_path / "run", tiling))
    assert tiled.report.accepted
    assert dice(np.asarray(tiled.labels) > 0, refine_image(image).labels > 0) > 0.98


@pytest.mark.parametrize(
    ("image", "cause"),
    [(np.ones((20, 20)), "constant"), (np.arange(9.0), "2-D"), (np.full((9, 9), np.nan), "NaN")],
)
def test_what_is_no_image_is_named(image, cause):
    with pytest.raises(InputError, match=cause):
        refine_image(image)


@pytest.mark.usefixtures("shared")
def test_real_images_beat_a_threshold():
    cases = images.stored(("binned", "fbp", "scanner"))
    ratios = [images.error_over_otsu(image, truth) for _, image, truth in cases]
    assert np.mean(ratios) <= 0.6
    assert max(ratios) <= 0.95
    nuclei = images.stored(("nuclei",))
    scores = [images.object_scores(refine_image(i, split=True).objects, t) for _, i, t in nuclei]
    # A few objects lie within rounding of an IoU of 0.9, and each moves the last score by 0.001.
    assert (np.mean(scores, 0) >= (0.96, 0.92, 0.70)).all()


def test_a_right_width_stands_on_walls_thinner_than_the_blur():
    scene = samples.scene("walls", (96, 96), seed=5, size=13)
    image, _ = samples.noisy(samples.blurred(scene, 2.0), 0.02, seed=5)
    outcome = under(image, 2.0)
    assert widths(outcome) == (2.0, 2.0)
    assert outcome.shares[1].sum() == pytest.approx(scene.truth.sum(), rel=0.15)


def test_a_mostly_masked_image_is_drawn_as_it_would_be_alone():
    truth = samples.scene("three_phases", (140, 140), size=14).truth.clip(0.25)
    image = seen(truth, 1.2, 0) + 0.04 * noise(truth.shape, 0.8)
    part, masked = np.s_[35:105, 35:105], np.full(image.shape, np.nan)
    masked[part] = image[part]
    alone, within = (refine_image(each, levels=2) for each in (image[part], masked))
    assert np.mean(alone.labels == within.labels[part]) > 0.96
