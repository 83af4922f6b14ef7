"""Whether the changes of a repair are right, judged from the masks and the truth alone."""

import numpy as np
from scipy import ndimage

from napari_edgerefine.metrics.betti import components
from napari_edgerefine.topology.changes import Mark, find_changes


def wrong_changes(before, after, truth):
    """The numbers of wrong joins and of wrong removals.

    A join is wrong if over a quarter of it lies more than a voxel from the truth, and a removal if
    most of it is true.
    """
    marks, counts = find_changes(before, after).marks, []
    for mark, mistaken, share in (
        (Mark.JOIN, ~ndimage.maximum_filter(truth, 3), 0.25),
        (Mark.REMOVAL, truth, 0.5),
    ):
        parts, count = components(marks == mark)
        counts.append(int(np.sum(ndimage.mean(mistaken, parts, np.arange(1, count + 1)) > share)))
    return counts
