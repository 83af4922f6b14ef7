import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.topology import betti, propose, repair


def rods():
    mask = np.zeros((96, 96), np.float32)
    for row in range(10, 90, 14):
        for column in range(4, 80, 22):
            mask[row : row + 5, column : column + 19] = 1
    return mask


def spheres():
    offsets = np.indices((32, 32, 32)) % 10 - 6
    return ((offsets**2).sum(axis=0) <= 4).astype(np.float32)


def walls():
    mask = np.zeros((96, 96), bool)
    mask[10:86, 10:86] = np.logical_or(*(np.indices((76, 76)) % 24 < 4))
    return mask


@pytest.mark.parametrize("sound", [rods, spheres])
def test_what_the_input_is_sure_of_comes_back_as_it_is(sound):
    for given in (sound(), 0.01 + 0.98 * sound()):
        np.testing.assert_array_equal(repair(given), given)
    soft = ndimage.gaussian_filter(sound(), 0.7)
    assert betti(repair(soft) > 0.5) == betti(sound())


def test_the_networks_wishes_are_offered_and_made_on_request():
    offered = propose(rods())
    assert len(offered.changes) >= 18
    assert not offered.above().any()
    assert betti(repair(rods(), keep_clean=False) > 0.5)[0] <= 6


def test_sure_objects_stay_while_the_doubtful_specks_between_them_go():
    given = 0.01 + 0.98 * spheres()
    given[1::10, 1::10, 1::10] = 0.6
    np.testing.assert_array_equal(repair(given) > 0.5, spheres() > 0)


def test_lost_rows_are_filled_in():
    broken = walls()
    broken[45:48] = False
    assert betti(broken) == (2, 6)
    np.testing.assert_array_equal(repair(broken) > 0.5, walls())


def test_specks_show_damage_unless_they_are_all_there_is():
    specks = np.zeros((96, 96), bool)
    specks[24::24, 24::24] = True
    np.testing.assert_array_equal(repair(specks | walls()) > 0.5, walls())
    np.testing.assert_array_equal(repair(specks), specks)


def test_several_gaps_in_walls_show_damage():
    broken = walls()
    broken[24:29, 10:14] = broken[34:38, 44:49] = broken[66:71, 58:62] = False
    assert betti(repair(broken) > 0.5) == betti(walls()) != betti(broken)
