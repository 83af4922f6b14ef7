import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.centrelines import cl_dice


def test_cl_dice_counts_length_and_not_width():
    line = np.zeros((9, 44), bool)
    line[4, 2:42] = True
    thick, half = np.zeros_like(line), line.copy()
    thick[3:6, 2:42] = True
    half[:, 22:] = False
    assert cl_dice(thick, line) > 0.95
    assert cl_dice(half, line) == pytest.approx(2 / 3)
    assert cl_dice(np.roll(line, 2, axis=0), line) == 0


def test_an_object_of_even_width_matches_itself():
    bar = np.pad(np.ones((2, 2, 12), bool), 2)
    assert cl_dice(bar, bar) == 1


def test_empty_and_unequal_masks():
    empty = np.zeros((5, 5), bool)
    assert cl_dice(empty, empty) == 1
    assert cl_dice(empty, ~empty) == 0
    with pytest.raises(InputError, match="equal shapes"):
        cl_dice(empty, empty[1:])
