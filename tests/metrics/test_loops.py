import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics import betti_error, loop_error


def rings(ndim, *centres):
    *z, y, x = np.ogrid[(slice(-4, 5),) * (ndim - 2) + (slice(-15, 15), slice(0, 90))]
    depth = sum(axis**2 for axis in z)
    return np.any([(np.hypot(y, x - at) - 9) ** 2 + depth < 3 for at in centres], axis=0)


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_loop_in_the_wrong_place_counts_twice_though_the_count_is_right(ndim):
    truth = rings(ndim, 15, 45)
    assert loop_error(rings(ndim, 16, 44), truth) == 0
    assert loop_error(rings(ndim, 15), truth) == 1
    assert betti_error(rings(ndim, 15, 75), truth)[1] == 0
    assert loop_error(rings(ndim, 15, 75), truth) == 2
    assert loop_error(0 * truth, truth) == 2


def test_unequal_shapes_are_named():
    with pytest.raises(InputError, match="equal shapes"):
        loop_error(np.eye(3), np.eye(4))
