import numpy as np
import pytest
from scipy import ndimage, special

from napari_edgerefine import Problem
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics import dice
from napari_edgerefine.metrics.betti import betti_error
from napari_edgerefine.topology import Model, Perturbation, betti, perturb, propose, repair
from napari_edgerefine.topology.shapes import KINDS, membranes


def ring(ndim):
    *z, y, x = np.ogrid[(slice(-8, 8),) * (ndim - 2) + (slice(-32, 32),) * 2]
    return (np.hypot(y, x) - 20) ** 2 + sum(axis**2 for axis in z) < 2.2**2


def broken_ring(ndim):
    """Cut in two places, with a speck beside it."""
    mask = ring(ndim)
    mask[..., 30:34] = False
    mask[(slice(7, 9),) * ndim] = True
    return mask


@pytest.mark.parametrize("blur", [0, 0.7])
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_broken_ring_is_closed_and_its_speck_dropped(ndim, blur):
    given = ndimage.gaussian_filter(broken_ring(ndim).astype(float), blur)
    assert betti(given > 0.5)[1] == 0
    repaired = repair(given) > 0.5
    assert betti(repaired) == betti(ring(ndim))
    assert (repaired != ring(ndim)).sum() < 0.15 * ring(ndim).sum()


def test_repair_more_than_halves_the_betti_errors_of_perturbed_membranes():
    raw, repaired = [], []
    for seed in range(4):
        label = membranes((160, 160), np.random.default_rng(seed), cell=45)
        # Pinholes count as filled, as in the benchmark.
        parts = ndimage.label(~label)[0]
        label |= np.bincount(parts.ravel())[parts] < 10
        given = perturb(label, Perturbation(seed=seed, locality=0.9, noise=0.1, blobs=0.3))
        raw.append(betti_error(given > 0.5, label))
        repaired.append(betti_error(repair(given) > 0.5, label))
    assert (np.sum(repaired, axis=0) < np.sum(raw, axis=0) / 2).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(160, 160), (40, 40, 40)])
def test_a_clean_mask_keeps_its_topology(kind, shape):
    for seed in range(3):
        mask = KINDS[kind](shape, np.random.default_rng(seed))
        assert betti(repair(mask) > 0.5) == betti(mask)


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (33, 17), (1, 20, 21), (2, 3, 5)])
def test_any_shape_goes_through(shape):
    for value in (0.02, 0.98):
        repaired = repair(np.full(shape, value))
        assert (repaired.shape, repaired.dtype) == (shape, np.float32)
        assert 0 <= repaired.min() <= repaired.max() <= 1


def test_storage_and_mirroring_do_not_matter():
    mask = broken_ring(2)
    given = mask.astype(np.float32)
    expected = repair(given)
    np.testing.assert_array_equal(given, mask)
    for stored in (mask, mask.astype(int), mask * np.uint8(255), (mask * 65535).astype(">u2")):
        np.testing.assert_array_equal(repair(stored), expected)
    np.testing.assert_allclose(repair(given[::-1])[::-1], expected, atol=1e-4)


def test_classes_are_repaired_apart_and_still_sum_to_one():
    first, second = (np.pad(broken_ring(2), [(0, 0), pad]) for pad in ((0, 64), (64, 0)))
    softmax = np.stack([~first & ~second, first, second], axis=-1).astype(float)
    repaired = repair(softmax, class_axis=-1)
    np.testing.assert_allclose(repaired.sum(axis=-1), 1, atol=1e-6)
    assert [betti(repaired.argmax(axis=-1) == k) for k in (1, 2)] == [(1, 1), (1, 1)]
    overlapping = repair(np.stack([first, first]), class_axis=0)
    np.testing.assert_array_equal(overlapping, [repair(first)] * 2)


@pytest.mark.parametrize("axis", [0, -1])
def test_a_softmax_is_found_and_gives_a_class_map(axis):
    first, second = (np.pad(broken_ring(2), [(0, 0), pad]) for pad in ((0, 64), (64, 0)))
    scores = np.stack([~first & ~second, first, second, 0 * first, 0 * first], axis=axis)
    classes = repair(special.softmax(6.0 * scores, axis=axis))
    assert (classes.shape, classes.dtype) == (first.shape, np.uint8)
    assert [betti(classes == k) for k in (1, 2, 3)] == [(1, 1), (1, 1), (0, 0)]


def test_a_sound_softmax_keeps_its_values_even_where_no_class_reaches_a_half():
    softmax = np.full((3, 30, 30), 0.02, np.float32)
    softmax[0] = 0.96
    softmax[:, 10:20, 5:25] = np.reshape([0.02, 0.96, 0.02], (3, 1, 1))
    np.testing.assert_allclose(repair(softmax, class_axis=0), softmax, atol=1e-6)
    softmax[:, 10:20, 5:25] = np.reshape([0.2, 0.45, 0.35], (3, 1, 1))
    assert (repair(softmax)[11:19, 6:24] == 1).all()


def test_a_sheet_in_a_mask_is_no_softmax_and_one_hot_classes_are():
    sheet = np.zeros((20, 24, 24), bool)
    sheet[7] = True
    np.testing.assert_array_equal(repair(sheet), sheet)
    classes = np.pad(1 + np.arange(24).repeat(4)[None].repeat(6, axis=0) // 2, 5)
    np.testing.assert_array_equal(repair(np.eye(13)[classes]), classes)


def test_a_gap_in_thick_structures_is_closed_as_in_thin_ones():
    thin = ndimage.gaussian_filter(ring(2).astype(float), 0.7)
    thin[:32, 28:36] *= 0.15
    thick = ndimage.zoom(thin, 6, order=1)
    assert betti(thick > 0.5) == (1, 0)
    proposal = propose(thick, spacing=0.5)
    assert betti(proposal.labels()) == (1, 1)
    assert proposal.width == pytest.approx(4.4 * 6 * 0.5, rel=0.25)
    assert dice(proposal.labels(), ndimage.zoom(ring(2), 6, order=0)) > 0.85


def test_a_gap_is_as_long_as_the_voxel_size_says():
    z, y, x = np.ogrid[:32, -8:8, -8:8]
    tube = np.where(np.abs(z - 15.5) < 4, 0.02, 0.95) * (np.hypot(y, x) < 2.5) + 0.02
    near, far = (propose(tube, spacing=(step, 1, 1), keep_clean=False) for step in (1, 8))
    assert (betti(near.labels())[0], betti(far.labels())[0]) == (1, 2)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.linspace(-5, 5, 64).reshape(8, 8), {}, "sigmoid"),
        (np.arange(64, dtype=np.uint8).reshape(8, 8), {}, "full scale"),
        (np.full((8, 8), np.nan), {}, "NaN"),
        (np.zeros((2, 4, 4, 4)), {}, "class axis"),
        (np.zeros((4, 4, 4)), {"class_axis": 3}, "3 axes"),
        (np.zeros((0, 4)), {}, "empty"),
        (np.zeros((8, 8)), {"image": np.zeros((8, 9))}, "same grid"),
        (np.zeros((8, 8)), {"problem": Problem(np.eye(9))}, "same field"),
        (np.zeros((8, 8)), {"model": np.zeros((8, 8))}, "image="),
        (np.zeros((8, 8)), {"spacing": (1, 2, 3)}, "spacing"),
        (np.full((8, 8), 0.5), {"background": 1}, "whole numbers"),
    ],
)
def test_what_is_no_probability_map_is_named(given, options, message):
    with pytest.raises(InputError, match=message):
        repair(given, **options)


def test_weights_of_the_wrong_dimension_are_named():
    with pytest.raises(InputError, match="for 3-D data"):
        repair(np.zeros((8, 8)), Model.default(3))


def test_a_lone_speck_in_a_mask_goes_only_on_request():
    mask = ring(2)
    mask[5:7, 5:7] = True
    np.testing.assert_array_equal(repair(mask), mask)
    assert betti(repair(mask, keep_clean=False) > 0.5) == (1, 1)
