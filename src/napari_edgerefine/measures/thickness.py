"""Local thickness: the diameter of the largest ball within a phase that covers each voxel.

The definition is that of Hildebrand and Rüegsegger, Journal of Microscopy 185, 67–75, 1997.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from napari_edgerefine.arrays import Array


def local_thickness(
    mask: Array, spacing: tuple[float, ...], sizes: int | Sequence[float] = 32
) -> Array:
    """Balls are centred on voxels, and reach to the nearest centre outside the mask.

    `sizes` are the radii to try, or their largest number, in equal ratios. The edge of the field
    does not stop a ball.
    """
    from scipy import ndimage

    thickness = np.zeros(mask.shape, np.float32)
    if not mask.any() or mask.all():
        return np.where(mask, np.float32(np.nan), thickness)
    depths = ndimage.distance_transform_edt(mask, spacing)
    radii = np.unique(depths[mask])
    if not isinstance(sizes, int):
        radii = np.unique([radii[0], *(size for size in sizes if radii[0] < size <= radii[-1])])
    elif len(radii) > sizes:
        wanted = np.geomspace(radii[0], radii[-1], sizes)
        radii = radii[np.unique(np.searchsorted(radii, wanted).clip(max=len(radii) - 1))]
    thickness[mask] = 2 * radii[0]
    for radius in radii[1:]:
        centres = depths >= radius
        (tight,) = ndimage.find_objects(centres.view(np.uint8))
        reaches = (int(radius / side) + 1 for side in spacing)
        box = tuple(
            slice(max(cut.start - reach, 0), cut.stop + reach)
            for cut, reach in zip(tight, reaches, strict=True)
        )
        covered = ndimage.distance_transform_edt(~centres[box], spacing) < radius * (1 - 1e-9)
        thickness[box][covered] = 2 * radius
    return thickness
