import numpy as np
import pytest
import torch

from napari_edgerefine import InputError, Problem, reconstruct, refine
from napari_edgerefine.metrics import mcc
from napari_edgerefine.operators import ConeBeam, FanBeam, air_support
from napari_edgerefine.samples.balls import Ball, cone_views, porous_ball, voxelised

BALLS = [Ball(3, -2, 2, 44, 1.0), Ball(-9, 12, 18, 14, -0.5)]
SOURCE = 150
DISTANCES = {"source_origin": SOURCE, "source_detector": 2 * SOURCE}


def miss(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("centre", "roll"), [(None, 0), ((47.2, 58.4), 0), ((55.0, 52.3), -5)])
def test_projections_of_balls_match_exact_line_integrals(centre, roll):
    angles, (row, place) = np.array([0, 33, 200]), centre or (None, None)
    offsets = {"centre": place, "centre_row": row, "roll_deg": roll}
    scan = ConeBeam((96,) * 3, angles, 0.5, 104, 112, 1.0, **DISTANCES, **offsets)
    exact = 0.5 * cone_views(BALLS, angles, (104, 112), 2 * SOURCE, centre=centre, roll_deg=roll)
    assert miss(scan(voxelised(BALLS, scan.shape)), exact) < 0.01


def test_the_middle_row_is_a_fan():
    plane, angles = np.random.default_rng(0).random((30, 34)), np.arange(7) * 50.0
    cone = ConeBeam((9, 30, 34), angles, 1.0, 11, 45, 1.7, centre=20.3, **DISTANCES)
    fan = FanBeam((30, 34), angles, 1.0, 45, 1.7, centre=20.3, **DISTANCES)
    assert miss(cone(np.broadcast_to(plane, cone.shape))[:, 5], fan(plane)) < 1e-5


@pytest.mark.parametrize(
    ("angles", "bins", "centre", "roll"),
    [(np.arange(60) * 6.0, 44, 21.5, 0), (np.arange(51) * 4.0, 44, 22.7, 3), (None, 28, 5.2, 0)],
    ids=["full", "short and rolled", "displaced"],
)
def test_fdk_gives_the_values(angles, bins, centre, roll):
    angles = np.arange(90) * 4.0 if angles is None else angles
    balls = [Ball(1, -1, 0, 15, 1.0), Ball(-5, 4, 3, 5, -0.5)]
    views = cone_views(
        balls, angles, (40, bins), SOURCE, centre=(19.5, centre), roll_deg=roll, rays=1
    )
    scan = ConeBeam((36, 40, 40), angles, 1, 40, bins, centre=centre, roll_deg=roll, **DISTANCES)
    found, truth = reconstruct(Problem(views, scan), "fbp"), voxelised(balls, scan.shape)
    for value in (0.5, 1):
        assert np.median(found[truth == value]) == pytest.approx(value, abs=0.03)
    assert mcc(found > 0.75, truth > 0.75) > 0.93


@pytest.mark.parametrize("roll", [0, 3])
def test_slabs_are_exact_and_share_out_the_rows(roll):
    scan = ConeBeam((48, 20, 20), np.arange(5) * 70.0, 1, 44, 26, roll_deg=roll, **DISTANCES)
    field = torch.rand(scan.shape, generator=torch.Generator().manual_seed(0))
    whole, margin, owned = scan.forward(field), scan.margin()[0], []
    for start in range(0, 48, 12):
        region = (slice(max(start - margin, 0), start + 12 + margin), slice(None), slice(None))
        slab, entries = scan.cropped(region)
        assert miss(slab.forward(field[region]), whole[entries]) < 1e-5
        own = scan.own_entries((slice(start, start + 12), *region[1:]))[1]
        assert entries[1].start <= own.start < own.stop <= entries[1].stop
        owned += range(44)[own]
    assert owned == list(range(44))


def test_a_porous_ball_from_few_exact_views():
    angles, balls = np.arange(20) * 18.0, porous_ball(17, 5)
    scan = ConeBeam((40, 40, 40), angles, **DISTANCES)
    problem = Problem(cone_views(balls, angles, (40, 40), SOURCE), scan)
    outcome, truth = refine(problem, reconstruct(problem)), voxelised(balls, scan.shape) > 0.5
    assert outcome.accepted
    assert mcc(outcome.labels > 0, truth) > 0.99
    support = air_support(problem.data, scan)
    assert support[truth].all()
    assert support.mean() < 0.8


@pytest.mark.parametrize(
    ("shape", "changes", "message"),
    [
        ((20, 20), {}, "One slice is a FanBeam"),
        ((8, 20, 20), {"roll_deg": 90}, "horizontal axis"),
        ((8, 20, 20), {"rows": 0}, "rows is 0"),
        ((8, 20, 20), {"pixel": 20}, "inside the field"),
        ((8, 20, 20), {"centre_row": np.nan}, "central row"),
    ],
)
def test_impossible_geometry_is_named(shape, changes, message):
    with pytest.raises(InputError, match=message):
        ConeBeam(shape, [0, 90], **DISTANCES, **changes)
