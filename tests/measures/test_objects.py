import numpy as np
import pytest

from napari_edgerefine.measures.objects import measure_objects
from napari_edgerefine.measures.surfaces import interfaces


def ball(shape, spacing, centre, radius, fine=5):
    """The share of each voxel inside a ball, from sub-samples."""
    axes = [
        ((np.arange(n * fine) + 0.5) / fine - 0.5) * s for n, s in zip(shape, spacing, strict=True)
    ]
    inside = sum((axis - c) ** 2 for axis, c in zip(np.ix_(*axes), centre, strict=True)) < radius**2
    blocks = inside.reshape([part for size in shape for part in (size, fine)])
    return blocks.mean(axis=tuple(range(1, 2 * len(shape), 2)))


def test_a_ball_is_measured_in_physical_units():
    spacing, centre = (0.5, 0.25, 0.25), (3.1, 3.45, 2.9)
    share = ball((14, 28, 24), spacing, centre, 2.2)
    (body,) = measure_objects(5 + 10 * share, (share > 0.5).astype("u1"), (5, 15), spacing)
    assert body.volume == pytest.approx(4 / 3 * np.pi * 2.2**3, rel=2e-3)
    assert body.surface == pytest.approx(4 * np.pi * 2.2**2, rel=0.02)
    assert body.centroid == pytest.approx(centre, abs=0.005)
    assert not body.touches_border


def test_partial_voxels_beat_counting_on_small_discs():
    share = ball((12, 30), (1, 1), (5.5, 5.5), 2.3, 20) + ball((12, 30), (1, 1), (0, 20), 4, 20)
    cut, small = measure_objects(share, (share > 0.5).astype("u1"), (0, 1))
    assert small.volume == pytest.approx(np.pi * 2.3**2, rel=5e-3)
    assert small.voxels != pytest.approx(np.pi * 2.3**2, rel=0.03)
    assert small.surface == pytest.approx(2 * np.pi * 2.3, rel=0.03)
    assert (cut.touches_border, small.touches_border) == (True, False)


def test_the_brightest_phase_may_touch_the_darkest():
    left, right = (ball((20, 40), (1, 1), (9.3, x), 6, 20) for x in (9.2, 29.2))
    labels = ((left > 0.5) + 2 * (right > 0.5)).astype("u1")
    bodies = measure_objects(left + 3 * right, labels, (0, 1, 3))
    assert [body.phase for body in bodies] == [1, 2]
    assert [body.volume for body in bodies] == pytest.approx([np.pi * 36] * 2, rel=2e-3)


def test_objects_of_a_free_phase_are_measured_by_their_own_brightness():
    left, right = (ball((20, 40), (1, 1), (9.3, x), 6, 20) for x in (9.2, 29.2))
    labels = (left + right > 0.5).astype("u1")
    bodies = measure_objects(left + 9 * right, labels, (0, 5), free_phases=(1,))
    assert [body.volume for body in bodies] == pytest.approx([np.pi * 36] * 2, rel=0.01)


def test_an_interface_lies_on_the_ball():
    spacing, centre = (0.5, 0.25, 0.25), (3.1, 3.45, 2.9)
    share = ball((14, 28, 24), spacing, centre, 2.2)
    (mesh,) = interfaces(share, (share > 0.5).astype("u1"), (0, 1), spacing)
    radii = np.linalg.norm(mesh.vertices - centre, axis=1)
    np.testing.assert_allclose(radii, 2.2, atol=0.07)
