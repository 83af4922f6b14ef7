from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import Perturbation, betti, perturb, polynomial_field
from napari_edgerefine.topology.shapes import membranes

WALLS = membranes((192, 192), np.random.default_rng(0), cell=40)
NOTHING = Perturbation(strength=0)


def test_strength_one_everywhere_is_the_field_times_the_segmentation():
    settings = Perturbation("legendre", 6, seed=4, strength=1, locality=0)
    expected = polynomial_field((60, 50), 6, "legendre", 4) * WALLS[:60, :50]
    np.testing.assert_allclose(perturb(7 * WALLS[:60, :50], settings), expected, atol=1e-6)


def test_no_strength_changes_nothing():
    np.testing.assert_array_equal(perturb(WALLS, NOTHING), WALLS)


def test_locality_turns_lost_branches_into_small_gaps():
    def longest_loss(locality):
        kept = perturb(WALLS, Perturbation(locality=locality)) > 0.5
        assert betti(kept)[1] < betti(WALLS)[1]
        return np.bincount(ndimage.label(WALLS & ~kept)[0].ravel())[1:].max()

    assert 10 * longest_loss(1) < longest_loss(0)


def test_noise_grows_edges_and_blobs_add_objects():
    grown = (perturb(WALLS, replace(NOTHING, noise=0.5)) > 0.5) & ~WALLS
    assert grown.any()
    assert not (grown & ~ndimage.maximum_filter(WALLS, 3)).any()
    empty = np.zeros_like(WALLS)
    few, many = (betti(perturb(empty, replace(NOTHING, blobs=b)) > 0.5)[0] for b in (0.3, 1))
    assert 0 < few < many


def test_the_seed_decides_and_the_input_is_kept():
    given = WALLS.astype(np.float32)
    given.flags.writeable = False
    settings = Perturbation(noise=0.3, blobs=0.5)
    np.testing.assert_array_equal(perturb(given, settings), perturb(WALLS, settings))
    assert (perturb(given, settings) != perturb(given, replace(settings, seed=1))).any()


def test_an_image_that_is_no_segmentation_is_refused():
    with pytest.raises(InputError, match="not a probability map"):
        perturb(WALLS * 200.0)
