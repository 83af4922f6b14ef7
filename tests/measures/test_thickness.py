import numpy as np
from scipy import ndimage

from napari_edgerefine.measures.connectivity import connectivity_of
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.measures.thickness import local_thickness


def test_thickness_is_that_of_the_largest_ball_that_covers_a_voxel():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(22, 30)), 2) > 0
    places = np.argwhere(mask) * (2, 1)
    radii = ndimage.distance_transform_edt(mask, (2, 1))[mask]
    covers = np.linalg.norm(places[:, None] - places, axis=-1) < radii - 1e-9
    found = local_thickness(mask, (2, 1), sizes=1000)
    np.testing.assert_allclose(found[mask], 2 * (covers * radii).max(1), rtol=1e-6)
    assert not found[~mask].any()


def test_a_channel_crosses_the_field_and_a_bubble_is_closed():
    mask = np.zeros((9, 12), bool)
    mask[2], mask[5:7, 4:6] = True, True
    found = connectivity_of(ndimage.label(mask)[0], 1.0 * mask, Extent(mask, mask).border, None)
    assert (found.pieces, found.largest, found.open, found.spans) == (2, 0.75, 0.75, "x")
