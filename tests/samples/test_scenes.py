import numpy as np
import pytest

from napari_edgerefine import InputError, samples


@pytest.mark.parametrize("kind", samples.KINDS)
@pytest.mark.parametrize("shape", [(47, 61), (13, 30, 33)])
def test_scene_is_seeded_and_has_its_phases(kind, shape):
    scene = samples.scene(kind, shape, 3)
    assert scene.truth.shape == shape
    assert np.array_equal(scene.fine, samples.scene(kind, shape, 3).fine)
    assert not np.array_equal(scene.fine, samples.scene(kind, shape, 4).fine)
    values = np.unique(scene.fine)
    assert (values[0], values[-1]) == (0, 1)
    assert values.size == scene.phases if scene.phases else values.size > 1000


@pytest.mark.parametrize(("kind", "touching"), [("three_phases", True), ("nested", False)])
def test_outer_phases_touch_only_where_promised(kind, touching):
    assert (np.abs(np.diff(samples.scene(kind, (96, 96)).fine)) == 1).any() == touching


def test_scene_in_a_cylinder_never_leaves_the_detector():
    scene = samples.scene("pores", (2, 48, 48), cylinder=True)
    masses = samples.projected(scene, [0, 30, 45]).sum(axis=-1)
    np.testing.assert_allclose(masses, np.tile(scene.truth.sum(axis=(1, 2)), (3, 1)), rtol=1e-5)


def test_unknown_kind_is_named():
    with pytest.raises(InputError, match="blobs"):
        samples.scene("teapot", (8, 8))
