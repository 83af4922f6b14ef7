"""A repair that can be reviewed: its changes, and the result for any choice of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.metrics.betti import betti
from napari_edgerefine.topology.edits import Kind
from napari_edgerefine.topology.segmentations import Form, Segmentation

#: Changes above this confidence are made unless the user decides otherwise.
DEFAULT_CONFIDENCE = 0.5


@dataclass(frozen=True, eq=False)
class Change:
    """One change of topology. `position` is a voxel of the field, without any class axis.

    `label` is the class or id that it concerns, if there are several. It sets `voxels`, flat
    indices into the map of one `structure`, to `values`.
    """

    kind: Kind
    confidence: float
    position: tuple[int, ...]
    label: int | None
    structure: int = field(repr=False)
    voxels: Array = field(repr=False)
    values: Array = field(repr=False)
    #: No evidence raises the confidence above this. It is low where an id is at stake.
    ceiling: float = field(default=1.0, repr=False)


@dataclass(frozen=True, eq=False)
class Proposal:
    """`changes` are listed by falling confidence, and `accepted` holds a flag for each.

    `width` is that of the thinner structures, in the unit of the spacing. `notes` say how the
    input was taken.
    """

    changes: tuple[Change, ...]
    width: float
    notes: tuple[str, ...]
    given: Segmentation = field(repr=False)
    #: The given maps with their edges moved, which leaves their topology as it is.
    base: Array = field(repr=False)

    def above(self, confidence: float = DEFAULT_CONFIDENCE) -> Array:
        """The flags that accept every change above a confidence."""
        return np.array([change.confidence > confidence for change in self.changes], bool)

    def probability(self, accepted: ArrayLike | None = None) -> Array:
        """The repaired float32 map, with the axes of the input."""
        return self.given.probabilities(self.maps(accepted))

    def labels(self, accepted: ArrayLike | None = None) -> Array:
        """The repaired mask, ids or class map."""
        return self.given.label_image(self.maps(accepted))

    def betti(self, accepted: ArrayLike | None = None) -> dict[int | None, Sequence[Sequence[int]]]:
        """The Betti numbers (before, after) of each class, or under None of the foreground."""
        given, after = self.given, self.maps(accepted) > 0.5
        if given.form is Form.SOFTMAX:
            classes = self.labels(accepted)
            after = np.array([classes == number + 1 for number in range(len(after))])
        pairs = enumerate(zip(given.maps > 0.5, after, strict=True))
        return {given.class_of(n): (betti(old), betti(new)) for n, (old, new) in pairs}

    def maps(self, accepted: ArrayLike | None = None) -> Array:
        """One repaired map per structure. One without any accepted change keeps its edges too."""
        flags = self.above() if accepted is None else np.asarray(accepted)
        if flags.shape != (len(self.changes),) or (flags.size and flags.dtype != bool):
            raise InputError(f"Give True or False for each of the {len(self.changes)} changes.")
        made = [self.changes[number] for number in np.flatnonzero(flags)]
        maps = self.given.maps.copy()
        for structure in {change.structure for change in made}:
            maps[structure] = self.base[structure]
        for change in made:
            maps[change.structure].flat[change.voxels] = change.values
        return maps
