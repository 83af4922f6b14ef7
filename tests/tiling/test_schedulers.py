"""A real cluster: a scheduler and two worker processes on the loopback interface."""

import numpy as np
import psutil
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.images import read_image
from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.tiling import run, schedulers
from napari_edgerefine.tiling.options import Tiling
from napari_edgerefine.tiling.run import tiled_steps
from napari_edgerefine.tiling.volume import Volume

distributed = pytest.importorskip("distributed")

BLUR = Settings(physics=BlurPhysics(psf="gaussian"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        local_directory=tmp_path_factory.mktemp("workers"),
    ) as started:
        yield started


def test_a_job_survives_a_killed_worker_and_resumes(cluster, tmp_path, blurred_grains):
    data = blurred_grains((120, 240))
    ome_zarr.create(tmp_path / "in.zarr", data.shape, data.dtype, (32, 32), (1.0, 1.0), None)
    ome_zarr.write_region(tmp_path / "in.zarr", (slice(None),) * 2, data)
    inputs, out = Inputs(read_image(tmp_path / "in.zarr")), tmp_path / "out"
    tiling = Tiling((40,), scheduler=cluster.scheduler_address)

    def done():
        return {p.name: p.stat().st_mtime_ns for p in tmp_path.glob("out.partial/*/[0-9]*.json")}

    job = tiled_steps(BLUR, inputs, out, tiling)
    while len(done()) < 2:
        next(job)
    job.close()
    kept = done()
    assert len(kept) < 14
    stages, victim = set(), None
    for progress in tiled_steps(BLUR, inputs, out, tiling):
        stages.add(progress.stage)
        busy = [
            worker.address for worker in cluster.scheduler.workers.values() if worker.processing
        ]
        if victim is None and progress.stage.startswith("Refining") and busy:
            victim = next(n.pid for n in cluster.workers.values() if n.worker_address == busy[0])
            psutil.Process(victim).kill()
        if progress.stage == "Writing the report":
            assert len(done()) == 18
            assert kept.items() <= done().items()
    assert victim is not None
    assert not any(stage.startswith("Calibrating") for stage in stages)
    local = finish(tiled_steps(BLUR, inputs, tmp_path / "local", Tiling((40,))))
    candidate = read_image(out / "candidate.ome.zarr").load()
    assert np.abs(candidate - local.candidate.compute()).mean() < 0.01


def test_an_error_on_a_worker_reaches_the_user(cluster, tmp_path):
    tiling = Tiling(scheduler=cluster.scheduler_address)
    inputs = Inputs(np.ones((8, 8)), smooth=np.full((8, 8), np.nan))
    with pytest.raises(InputError, match="smooth field holds NaN"):
        finish(tiled_steps(BLUR, inputs, tmp_path / "out", tiling))


def test_tiles_are_sized_for_the_smallest_worker(cluster, tmp_path):
    def limit(dask_worker, size):
        dask_worker.memory_manager.memory_limit = size

    volume = Inputs(np.broadcast_to(np.float32(0), (300, 300, 300)))
    tiling = Tiling(tile=(300,), scheduler=cluster.scheduler_address)
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.run(limit, size=10**9, workers=list(client.nthreads())[:1])
        try:
            free = schedulers.task_bytes(cluster.scheduler_address)
            with pytest.raises(InputError, match=r"0\.3 GB are available to each"):
                finish(tiled_steps(BLUR, volume, tmp_path / "out", tiling))
        finally:
            client.run(limit, size=None)
    whole = Volume.of(BLUR, volume)
    layout = run._layout(whole, Tiling(scheduler=tiling.scheduler), None, free)
    assert 0.1e9 < run._tile_bytes(whole, layout) < 0.3e9
