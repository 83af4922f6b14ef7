import tracemalloc

import torch

from napari_edgerefine.buffers import Recycler, empty

SHAPE, LIKE = (512, 512), torch.zeros(())


def test_memory_is_handed_on_only_once_every_view_of_it_is_dead():
    with Recycler(512**2).in_use():
        first = empty(SHAPE, LIKE).fill_(1)
        address, views = first.data_ptr(), [first[3:].T, first.numpy()[::2]]
        del first
        others = []
        while views:
            others.append(empty(SHAPE, LIKE).fill_(2))
            assert (views.pop() == 1).all()
        assert empty((511, 512), LIKE).data_ptr() == address


def test_spare_memory_goes_with_its_recycler_and_results_outlive_it():
    tracemalloc.start()
    try:
        with Recycler(512**2).in_use():
            result = [empty(SHAPE, LIKE).fill_(number) for number in range(8)][5]
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 1.5 * result.nbytes < peak / 5
    assert (result == 5).all()
