import numpy as np

from napari_edgerefine.topology import betti
from napari_edgerefine.topology.traces import faint_links


def frame_with_a_gap(trace):
    """A square frame, of which one side fades to `trace`, and a spur that leads nowhere."""
    image = np.zeros((60, 60), np.float32)
    image[10:50, 10:50] = 1
    image[13:47, 13:47] = 0
    image[10:13, 22:38] = image[50:58, 29:32] = trace
    return image


def test_a_faint_side_closes_the_frame_with_one_thin_line():
    image = frame_with_a_gap(0.2)
    links = faint_links(image, image)
    assert betti((image > 0.5) | links) == (1, 1)
    assert links.sum() == links[10:13, 22:38].sum() == 16


def test_a_link_needs_a_trace_in_both_the_map_and_the_answer():
    faint, blank = frame_with_a_gap(0.2), frame_with_a_gap(0)
    blank[8:15, 24:36] = 0
    assert not faint_links(blank, np.minimum(faint, 0.1) + (faint > 0.5) * 0.9).any()
    assert not faint_links(faint, blank).any()


def test_a_trace_no_brighter_than_the_haze_around_it_is_no_link():
    image = frame_with_a_gap(0.2)
    assert not faint_links(np.maximum(image, 0.2), image).any()
