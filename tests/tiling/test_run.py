import threading

import dask.array
import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.images import read_image
from napari_edgerefine.operators import BlurPhysics, ParallelBeam, ParallelPhysics
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling import run as tiled_run
from napari_edgerefine.tiling import tiles
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import open_tiled, tiled_steps

BLUR = Settings(physics=BlurPhysics(psf="gaussian"))


@pytest.fixture
def blank_pages(monkeypatch):
    monkeypatch.setattr(page, "_encoded", lambda figure: "")


def both(settings, inputs, folder, tile):
    lazy = Inputs(**{**vars(inputs), "data": dask.array.from_array(inputs.data, 20)})
    tiled = finish(tiled_steps(settings, lazy, folder, Tiling(tile)))
    return finish(run_steps(settings, inputs)).outcome, tiled


def test_tiles_agree_with_a_whole_run_and_leave_no_seam(tmp_path, blurred_grains):
    settings = Settings(physics=BlurPhysics(psf="gaussian", sigma=0.75))
    inputs = Inputs(blurred_grains((20, 96, 96)), spacing=(0.5,) * 3, unit="µm")
    whole, tiled = both(settings, inputs, tmp_path / "out", (48,))
    assert tiled.report.accepted
    assert (tiled.labels.compute() == whole.labels).mean() >= 0.999
    difference = np.abs(tiled.candidate.compute() - whole.candidate)
    assert difference[:, 47:49].mean() < min(3 * difference.mean(), 0.002 * 200)
    assert tiled.report.evidence.refined.count == inputs.data.size
    assert tiled.report.phase_volumes == pytest.approx(whole.report.phase_volumes, rel=0.005)
    np.testing.assert_allclose(tiled.fit.compute(), np.ones((1, 2, 2)), atol=0.1)
    labels = read_image(tmp_path / "out/labels.ome.zarr")
    assert (labels.spacing, labels.unit) == ((0.5,) * 3, "µm")
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == 3
    assert open_tiled(tmp_path / "out/run.json") == tiled
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_tiles_share_a_fitted_width_as_a_whole_run_does(tmp_path, blurred_scene, blank_pages):
    settings = Settings(physics=BlurPhysics(psf="gaussian", sigma=1.6))
    inputs = Inputs(blurred_scene(shape=(96, 160), noise=0.01)[0].data)
    whole, tiled = both(settings, inputs, tmp_path, (96,))
    for report in (whole.report, tiled.report):
        assert report.accepted
        assert report.context.calibration.parameters["sigma"] == pytest.approx((2, 2), rel=0.03)
    assert (tiled.labels.compute() == whole.labels).mean() >= 0.995


def test_slabs_agree_with_a_whole_run_and_share_one_centre(tmp_path, grains, blank_pages):
    y, x = np.ogrid[-1:1:40j, -1:1:40j]
    truth = grains((48, 40, 40)) * (x**2 + y**2 < 0.6)
    data = ParallelBeam(truth.shape, np.arange(20) * 9.0, centre=21)(truth)
    data += np.random.default_rng(0).normal(0, 0.2, data.shape)
    whole, tiled = both(Settings(physics=ParallelPhysics()), Inputs(data), tmp_path, (24,))
    assert tiled.fit.shape == (2, 1, 1)
    assert (tiled.labels.compute() == whole.labels).mean() >= 0.999
    assert (tiled.labels.compute() == (truth > 0.5)).mean() > 0.99


def test_empty_and_unmeasured_tiles_invent_no_object(tmp_path, blurred_ball, blank_pages):
    data = np.random.default_rng(0).normal(10, 1, (32, 200)).astype(np.float32)
    data[:, :40], data[:, 160:] = blurred_ball(), np.nan
    tiled = finish(tiled_steps(BLUR, Inputs(data), tmp_path, Tiling((40,), workers=2)))
    labels = tiled.labels.compute()
    assert labels[:, :40].sum() == pytest.approx(np.pi * 9.6**2, rel=0.03)
    assert not labels[:, 40:].any()
    assert np.isnan(tiled.fit.compute()[0]).tolist() == [False] * 4 + [True]
    assert "1280 NaN or infinite entries of the data were masked." in tiled.report.notes


def test_one_bad_tile_refuses_the_volume_and_shows_on_the_map(tmp_path, blurred_ball, blank_pages):
    data = np.hstack([blurred_ball(), blurred_ball(seed=1), blurred_ball(seed=2)])
    data[:, 84:] += 60 * np.cos(np.arange(36) * 1.5)
    tiled = finish(tiled_steps(BLUR, Inputs(data), tmp_path, Tiling((40,))))
    assert tiled.fit.compute().argmax() == 2
    assert not tiled.report.accepted
    assert (tmp_path / "labels.REFUSED.ome.zarr").is_dir()
    assert not (tmp_path / "labels.ome.zarr").exists()
    assert tiled.start_labels[:, :40].sum().compute() == pytest.approx(np.pi * 9.6**2, rel=0.15)
    assert abs(tiled.misfit[:, 80:]).mean().compute() > abs(tiled.misfit[:, :40]).mean().compute()


def test_a_cancelled_run_resumes_to_the_same_result(
    tmp_path, blurred_grains, blank_pages, monkeypatch
):
    inputs, tiling, out = Inputs(blurred_grains((40, 160))), Tiling((40,)), tmp_path / "out"
    straight = finish(tiled_steps(BLUR, inputs, tmp_path / "straight", tiling))
    begun, tile_steps = [], tiles.tile_steps

    def stalling(volume, tile, *rest):
        begun.append(tile.name)
        while len(begun) == 3:
            yield next(tile_steps(volume, tile, *rest))
        return (yield from tile_steps(volume, tile, *rest))

    monkeypatch.setattr(tiles, "tile_steps", stalling)
    threads = threading.active_count()
    job = tiled_steps(BLUR, inputs, out, tiling)
    while len(begun) < 3:
        next(job)
    job.close()
    assert not out.exists()
    assert threading.active_count() <= threads
    with pytest.raises(InputError, match="unfinished run with other settings, data or tiles"):
        finish(tiled_steps(BLUR, Inputs(inputs.data + 1), out, tiling))
    resumed = finish(tiled_steps(BLUR, inputs, out))
    assert len(begun) == 3 + 2
    assert resumed.report == straight.report
    np.testing.assert_array_equal(resumed.candidate, straight.candidate)
    assert finish(tiled_steps(BLUR, inputs, out)) == resumed
    assert len(begun) == 3 + 2
    with pytest.raises(InputError, match="A run is saved here"):
        finish(tiled_steps(BLUR.replace(noise=4.0), inputs, out))


@pytest.mark.parametrize(
    ("settings", "inputs", "cause"),
    [
        (Settings(physics=ParallelPhysics(centre=7)), Inputs(np.ones((9, 16))), "cannot be cut"),
        (BLUR, Inputs(np.ones((9, 16)), smooth=np.ones((9, 8))), r"smooth has shape \(9, 8\)"),
        (BLUR, Inputs(np.ones((9, 16)), smooth=np.full((9, 16), np.nan)), "smooth field holds NaN"),
        (BLUR, Inputs(np.full((9, 16), np.nan)), "No entry of the data"),
        (BLUR, Inputs(np.broadcast_to(0.0, (50_000,) * 3)), "more than 100,000 tiles"),
    ],
)
def test_what_cannot_be_tiled_is_refused_before_writing(tmp_path, settings, inputs, cause):
    with pytest.raises(InputError, match=cause):
        finish(tiled_steps(settings, inputs, tmp_path / "out"))
    assert not any(tmp_path.iterdir())


def test_tiles_that_do_not_fit_in_memory_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tiled_run, "available_bytes", lambda: 1e6)
    with pytest.raises(InputError, match="Choose smaller tiles"):
        finish(tiled_steps(BLUR, Inputs(np.broadcast_to(0.0, (200,) * 3)), tmp_path / "out"))
