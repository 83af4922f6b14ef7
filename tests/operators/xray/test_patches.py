import numpy as np
import pytest
import torch
from scipy import ndimage

from napari_edgerefine.operators.xray.checks import slice_geometry
from napari_edgerefine.operators.xray.patches import PatchProjector, patch_projector
from napari_edgerefine.operators.xray.projector import Projector

ANGLES = np.random.default_rng(0).uniform(-400, 400, 23)
GEOMETRIES = {
    "parallel": slice_geometry((70, 90), np.arange(12) * 30.0, 1.0, 100, 1.0, None),
    "fan": slice_geometry((83, 64), ANGLES, 0.5, 70, 0.6, 31.7, 140.0),
    "arc": slice_geometry((64, 64), np.arange(160, 200), 2.0, 90, 1.3, None, 900.0),
}


@pytest.mark.parametrize("side", [8, 32])
@pytest.mark.parametrize("name", GEOMETRIES)
def test_patches_agree_with_the_plain_matrix_and_with_their_adjoint(name, side):
    geometry, random = GEOMETRIES[name], np.random.default_rng(1)
    blobs = ndimage.gaussian_filter(
        random.normal(size=(geometry.y.size, geometry.x.size, 2)), (4, 4, 0)
    )
    columns = torch.tensor(blobs > 0, dtype=torch.float32).view(-1, 2)
    patches, expected = PatchProjector(geometry, side), Projector(geometry).forward(columns)
    found = patches.forward(columns)
    assert (found - expected).norm() < 0.01 * expected.norm()
    rays = torch.tensor(random.normal(size=found.shape), dtype=torch.float32)
    gap = (found * rays).sum() - (columns * patches.adjoint(rays)).sum()
    assert abs(gap) < 1e-6 * found.norm() * rays.norm()


def test_patches_are_used_only_where_they_pay_and_are_accurate():
    def chosen(views, source):
        angles = np.linspace(0, 360, views)
        return patch_projector(slice_geometry((512, 512), angles, 1, 512, 1, None, source), 0)

    assert chosen(180, 3000) is not None
    assert chosen(8, 3000) is None
    assert chosen(180, 600) is None
