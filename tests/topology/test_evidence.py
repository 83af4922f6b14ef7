"""Two tubes with the same gap in the map, of which only the first is whole in truth."""

import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine import Problem, operators
from napari_edgerefine.topology import Model, betti, propose, repair


def scene(ndim, doubt):
    """The truth has a faint blob too, and the map that one and a false one."""
    *z, y, x = np.ogrid[(slice(-8, 8),) * (ndim - 2) + (slice(0, 64),) * 2]
    depth = sum(axis**2 for axis in z) + 0 * (x + y)
    whole, parted = (((y - row) ** 2 + depth < 5) & (np.abs(x - 32) < 26) for row in (12, 28))
    real, false = ((y - 48) ** 2 + (x - at) ** 2 + depth < 6 for at in (16, 48))
    gap = np.abs(x - 31.5) < 3
    given = (whole | parted) * np.where(gap, doubt, 0.97) + 0.6 * (real | false) + 0.01
    return given, whole | parted & ~gap | real


def noisy(values, deviation):
    return values + np.random.default_rng(0).normal(0, deviation, values.shape)


def assert_right(mask, truth):
    assert betti(mask) == betti(truth)
    for rows in (slice(0, 20), slice(20, 38), slice(38, 64)):
        assert betti(mask[..., rows, :32]) == betti(truth[..., rows, :32])
        assert betti(mask[..., rows, :]) == betti(truth[..., rows, :])


@pytest.mark.parametrize(("ndim", "doubt"), [(2, 0.3), (2, 0), (3, 0.3)])
def test_the_image_decides(ndim, doubt):
    given, truth = scene(ndim, doubt)
    image = noisy(ndimage.gaussian_filter(truth.astype(float), 0.8), 0.1)
    assert betti(repair(given)[..., :38, :] > 0.5) != betti(truth[..., :38, :])
    assert_right(repair(given, image=image) > 0.5, truth)


def test_dark_structures_uneven_light_and_colours_do_not_matter():
    given, truth = scene(2, 0.3)
    image = noisy(ndimage.gaussian_filter(truth.astype(float), 0.8), 0.1)
    dark = 3e4 - 200 * image + 3 * np.arange(64)
    colours = np.stack([noisy(0 * image, 1).T, image, 0 * image], axis=-1)
    for picture in (dark.astype(np.uint16), colours, 1e-9 * image):
        assert_right(repair(given, image=picture) > 0.5, truth)
    assert betti(repair(given, Model.default(2), image=image)[:20] > 0.5) == (1, 0)


def test_an_image_that_shows_nothing_is_left_out_and_named():
    given, _ = scene(2, 0.3)
    for image in (noisy(0 * given, 1), 0 * given):
        proposal = propose(given, image=image)
        assert "does not show" in proposal.notes[0]
        np.testing.assert_array_equal(proposal.probability(), repair(given))


@pytest.mark.parametrize("doubt", [0.3, 0])
@pytest.mark.parametrize(
    ("operator", "noise"),
    [
        (lambda: operators.ParallelBeam((64, 64), np.arange(20) * 9.0), 0.3),
        (lambda: operators.Blur.gaussian((64, 64), 2.5), 0.02),
    ],
)
def test_the_data_decide(operator, noise, doubt):
    (given, truth), operator = scene(2, doubt), operator()
    problem = Problem(noisy(operator(2 - truth), noise), operator)
    assert_right(repair(given, problem=problem) > 0.5, truth)


def test_data_that_are_blind_to_a_change_leave_its_confidence():
    given, truth = scene(2, 0.3)
    measured = np.abs(np.arange(64) - 31.5) > 8
    blind = propose(given, problem=Problem(noisy(truth * 1.0, 0.05), mask=measured))
    joins = [[c.confidence for c in p.changes if c.kind == "join"] for p in (blind, propose(given))]
    assert len(joins[0]) == 2
    np.testing.assert_allclose(*joins, atol=0.02)


def test_a_gap_that_the_image_cannot_resolve_stays_open():
    mask = np.zeros((120, 120), bool)
    mask[40:80, 20:100] = True
    image = noisy(ndimage.gaussian_filter(mask.astype(float), 2), 0.05)
    mask[:, 59:61] = False
    np.testing.assert_array_equal(repair(mask, image=image), mask)


def test_a_dim_spot_beside_large_objects_stays_and_its_removal_would_take_nothing_else():
    rows, columns = np.indices((160, 160))
    large = np.hypot(rows % 80 - 40, columns % 80 - 40) < 20 + np.sin(rows + columns)
    spot = np.hypot(rows - 66, columns - 40) < 3
    image = noisy(ndimage.gaussian_filter(large + 0.3 * spot, 1.5), 0.02)
    proposal = propose(large | spot, image=image)
    assert not proposal.above().any()
    np.testing.assert_array_equal(proposal.labels(proposal.above(0)), large)
    assert betti(repair(ndimage.gaussian_filter(1.0 * (large | spot), 1)) > 0.5) == (5, 0)
