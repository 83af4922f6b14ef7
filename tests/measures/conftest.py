import numpy as np
import pytest


@pytest.fixture
def ellipsoid():
    def shares(shape, spacing, centre, radii, fine=6):
        """The share of each voxel inside, from sub-samples."""
        sizes = zip(shape, spacing, strict=True)
        axes = np.ix_(*[((np.arange(n * fine) + 0.5) / fine - 0.5) * side for n, side in sizes])
        parts = zip(axes, centre, np.broadcast_to(radii, len(shape)), strict=True)
        inside = sum(((axis - at) / radius) ** 2 for axis, at, radius in parts) < 1
        blocks = inside.reshape([part for size in shape for part in (size, fine)])
        return blocks.mean(axis=tuple(range(1, 2 * len(shape), 2)), dtype=np.float32)

    return shares
