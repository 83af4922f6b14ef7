import csv

import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.files.exports import page
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.measures.instances import objects_of, pores_of
from napari_edgerefine.measures.objects import columns_of, tally
from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling.census import census_of, joined_census, tally_in
from napari_edgerefine.tiling.layout import given_layout
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import tiled_steps


@pytest.mark.parametrize("shape", [(50, 61), (20, 25, 22)])
def test_the_joined_tallies_are_those_of_the_whole(shape):
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.5)
    share = np.clip(0.5 + (image / image.std() - 0.7) * 2, 0, 1).astype(np.float32)
    labels, shares, spacing = (share > 0.5).astype("u1"), np.stack([1 - share, share]), (2, 1, 1)
    spacing, layout = spacing[: len(shape)], given_layout(shape, (4,) * len(shape), (12,))
    parts = {
        tile.index: census_of(
            Extent(labels[tile.region], shares[(slice(None), *tile.region)]),
            image[tile.region],
            tile,
            shape,
            spacing,
        )
        for tile in layout.tiles()
    }
    census = joined_census(layout, lambda tile: parts[tile.index], split=False)
    for kind, ids in (("objects", objects_of(labels, spacing)), ("pores", pores_of(labels == 0))):
        whole = columns_of(tally(Extent(labels, shares), ids, image, spacing), spacing, None)
        tiled = columns_of(tally_in(census, kind), spacing, None)
        ours, theirs = (np.argsort(table["mean_intensity"]) for table in (tiled, whole))
        for name in ("voxels", "touches_border", "max_intensity"):
            assert np.array_equal(tiled[name][ours], whole[name][theirs])
        for name in ("equivalent_diameter", "major_axis", "centroid_x"):
            np.testing.assert_allclose(tiled[name][ours], whole[name][theirs], atol=0.05)
        surface = "surface" if len(shape) == 3 else "perimeter"
        np.testing.assert_allclose(tiled[surface][ours], whole[surface][theirs], rtol=0.02)


def test_a_run_in_tiles_has_the_numbers_of_a_whole_one(tmp_path, blurred_grains, monkeypatch):
    monkeypatch.setattr(page, "_encoded", lambda figure: "")
    settings, region = Settings(physics=BlurPhysics(psf="gaussian")), np.ones((64, 144), bool)
    region[:, 90:] = False
    inputs = Inputs(blurred_grains(region.shape), region=region)
    whole = finish(run_steps(settings, inputs)).outcome
    tiled = finish(tiled_steps(settings, inputs, tmp_path / "out", Tiling((48,))))
    assert sum(tiled.report.phase_volumes) == pytest.approx(region.sum())
    assert tiled.report.fractions == pytest.approx(whole.report.fractions, abs=0.002)
    assert sorted(tiled.table()["area"]) == pytest.approx(sorted(whole.table()["area"]), abs=4)
    tiled.save_tables()
    rows = csv.DictReader((tmp_path / "out/pores.csv").read_text("utf-8-sig").splitlines())
    area = sum(float(row["area (px²)"]) for row in rows)
    assert area == pytest.approx(tiled.report.phase_volumes[0], rel=1e-3)


def test_objects_that_were_split_stay_apart_across_a_cut():
    y, x = np.indices((24, 48))
    labels = ((np.hypot(y - 12, x - 17) < 8) | (np.hypot(y - 12, x - 31) < 8)).astype("u1")
    shares, layout = np.stack([1.0 - labels, labels]), given_layout((24, 48), (16, 16), (24, 20))

    def read(tile):
        part = Extent(labels[tile.region], shares[(slice(None), *tile.region)])
        divided = objects_of(part.labels, (1, 1), split=True)
        return census_of(part, part.labels, tile, labels.shape, (1, 1), divided)

    sizes = tally_in(joined_census(layout, read, split=True), "objects").voxels
    assert sizes == pytest.approx([labels.sum() / 2] * 2, abs=5)
