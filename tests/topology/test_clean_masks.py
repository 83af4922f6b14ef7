import numpy as np

from napari_edgerefine.topology import betti, repair
from napari_edgerefine.topology.clean_masks import is_clean_mask


def line(*gaps):
    mask = np.zeros((20, 60), np.float32)
    mask[2] = 1
    for start in gaps:
        mask[2, start : start + 5] = 0
    return mask


def test_one_sure_gap_or_two_likely_ones_show_damage():
    assert not is_clean_mask(line(10), line())
    assert is_clean_mask(line(10), 0.9 * line())
    assert not is_clean_mask(line(10, 30), 0.9 * line())
    assert not is_clean_mask(0.99 * line(), line())


def test_it_takes_several_specks_away_from_the_border():
    specks = line()
    specks[10:13, [5, 15]] = specks[-1, [30, 40]] = 1
    assert is_clean_mask(specks, line())
    specks[10:13, 25] = 1
    assert not is_clean_mask(specks, line())


def test_hollows_and_necks_are_no_damage_however_sure_the_network_is():
    left, right = (np.hypot(*np.ogrid[-15:15, -at : 60 - at]) for at in (18, 40))
    mask = ((left < 10) & (left > 3)) | (right < 10)
    answer = mask | (left < 10)
    answer[14:17, 20:40] = True
    assert (betti(mask), betti(answer)) == ((2, 1), (1, 0))
    assert is_clean_mask(mask.astype(np.float32), answer.astype(np.float32))


def test_a_wall_with_lost_rows_is_not_taken_for_clean():
    walls = np.zeros((96, 96), bool)
    walls[10:86, 10:86] = np.logical_or(*(np.indices((76, 76)) % 24 < 4))
    broken = walls.copy()
    broken[45:48] = False
    assert betti(broken) == (2, 6)
    assert betti(repair(broken) > 0.5) == betti(walls) == (1, 9)
