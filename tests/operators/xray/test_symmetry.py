import numpy as np
import pytest
import torch

from napari_edgerefine import Problem, reconstruct
from napari_edgerefine.operators import FanBeam, ParallelBeam
from napari_edgerefine.operators.xray.projector import Projector
from napari_edgerefine.operators.xray.symmetry import SymmetricProjector, projector_for

SHUFFLED = np.random.default_rng(0).permutation(np.arange(-360, 400, 5))


@pytest.fixture(autouse=True)
def fold_small_scans_too(monkeypatch):
    monkeypatch.setattr("napari_edgerefine.operators.xray.symmetry._WORTHWHILE", 0)


def fan(side, angles, centre=None):
    shape = (side, side) if isinstance(side, int) else side
    return FanBeam(shape, angles, bins=40, source_origin=50, source_detector=80, centre=centre)


@pytest.mark.parametrize("slices", [1, 5, 17])
@pytest.mark.parametrize(
    ("scan", "bases"),
    [
        (fan(24, np.arange(0, 361, 5)), 10),
        (fan(23, SHUFFLED), 10),
        (fan(24, np.arange(0, 360, 5), centre=21.3), 18),
        (fan(24, np.arange(0, 91, 5)), 10),
        (ParallelBeam((24, 24), np.linspace(0, 180, 42, endpoint=False)), 11),
        (ParallelBeam((24, 24), np.arange(1, 180, 5)), 18),
    ],
)
def test_a_folded_scan_equals_the_plain_one(scan, bases, slices):
    folded, plain = projector_for(scan.geometry), Projector(scan.geometry)
    assert isinstance(folded, SymmetricProjector)
    assert len(folded._orbits.bases) == bases
    field = torch.rand((scan.geometry.pixels, slices), generator=torch.Generator().manual_seed(0))
    rays = plain.forward(field)
    torch.testing.assert_close(folded.forward(field), rays, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(folded.adjoint(rays), plain.adjoint(rays), rtol=1e-4, atol=1e-3)


def test_scans_without_the_symmetry_stay_plain():
    regular = np.arange(0, 360, 5)
    scattered = np.random.default_rng(0).uniform(0, 360, 50)
    for geometry in (
        fan((24, 26), regular).geometry,
        fan(23, regular).geometry.coarsened(2, 2, 1, 1),
        fan(24, scattered).geometry,
        fan(24, np.arange(30)).geometry,
    ):
        assert isinstance(projector_for(geometry), Projector)


def test_back_projection_in_folded_stretches_equals_the_plain_one(monkeypatch):
    scan = fan(24, np.arange(0, 360, 5))
    problem = Problem(scan(np.random.default_rng(0).random(scan.shape)), scan)
    monkeypatch.setattr("napari_edgerefine.reconstruction.fbp._STRIDE", 1)
    folded = reconstruct(problem, "fbp")
    monkeypatch.setattr("napari_edgerefine.operators.xray.symmetry._WORTHWHILE", np.inf)
    np.testing.assert_allclose(folded, reconstruct(problem, "fbp"), atol=1e-4)
