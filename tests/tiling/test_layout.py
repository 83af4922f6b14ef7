import math

import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.tiling.layout import fitting_layout, given_layout, within


@pytest.mark.parametrize("seed", range(30))
def test_cores_fill_the_volume_once_and_share_no_chunk(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 700, 2).tolist())
    overlap = tuple(rng.choice([None, 0, 5, 16], 2))
    layout = fitting_layout(shape, overlap, int(rng.integers(5000, 200_000)))
    numbers, covered = np.arange(math.prod(shape)).reshape(shape), np.zeros(shape, int)
    for tile in layout.tiles():
        covered[tile.core] += 1
        part = numbers[tile.region]
        np.testing.assert_array_equal(part[within(tile.core, tile.region)], numbers[tile.core])
        assert np.less_equal(part.shape, layout.largest).all()
        assert all(cut.start % n == 0 for cut, n in zip(tile.core, layout.chunks, strict=True))
        for core, region, size, reach in zip(tile.core, tile.region, shape, overlap, strict=True):
            assert region.start <= max(core.start - (size if reach is None else reach), 0)
            assert region.stop >= min(core.stop + (size if reach is None else reach), size)
    assert (covered == 1).all()


def test_a_large_volume_is_cut_with_little_waste():
    layout = fitting_layout((256, 512, 512), (24, 24, 24), 12_000_000)
    sizes = [math.prod(cut.stop - cut.start for cut in tile.region) for tile in layout.tiles()]
    assert max(sizes) <= 12_000_000
    assert sum(sizes) < 1.5 * 256 * 512 * 512


def test_impossible_layouts_are_refused():
    with pytest.raises(InputError, match="more than 100,000 tiles"):
        fitting_layout((50_000,) * 3, (24, 24, 24), 12_000_000)
    with pytest.raises(InputError, match="one for each axis"):
        given_layout((64, 64, 64), (8, 8, 8), (16, 16))
