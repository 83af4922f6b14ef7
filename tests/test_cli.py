import csv
import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from typer.testing import CliRunner

from napari_edgerefine.cli import app
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.saved.runs import load_run
from napari_edgerefine.files.saved.settings_files import save_settings
from napari_edgerefine.operators import BlurPhysics, ParallelBeam, ParallelPhysics
from napari_edgerefine.operators.physics import Setting
from napari_edgerefine.settings import Settings
from napari_edgerefine.topology import Model, Perturbation, Trainer, perturb, repair

ACCEPTED, ERROR, USAGE, REFUSED, INTERRUPTED = 0, 1, 2, 3, 130
ANGLES = np.arange(12) * 15.0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, blurred_ball):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "_encoded", lambda figure: "")
    write_image("ball.tif", blurred_ball(), (0.2, 0.2), "µm")
    write_image("haze.tif", blurred_ball(hazy=True), (0.2, 0.2), "µm")
    return tmp_path


def edgerefine(line, code=ACCEPTED):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def in_a_fresh_process(line, absent):
    code = (
        "import sys\nfrom napari_edgerefine.cli import app\n"
        f"try: app({line.split()!r})\nfinally: assert not {absent!r} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return done.returncode, (done.stdout + done.stderr).decode()


def test_help_loads_nothing_heavy():
    code, output = in_a_fresh_process("--help", {"torch", "numpy", "pydantic"})
    assert code == 0
    assert all(name in output for name in ("refine", "reconstruct", "perturb", "train", "repair"))


def test_the_demo_needs_no_qt(folder):
    (folder / "empty").mkdir()
    code, _ = in_a_fresh_process("demo --out empty", {"qtpy", "napari", "PyQt6", "PySide6"})
    assert code == ACCEPTED
    assert "**Accepted" in (folder / "empty/report.md").read_text("utf-8")


def test_an_impossible_size_is_refused_before_torch_loads(folder):
    ome_zarr.create(folder / "huge.zarr", (20_000,) * 3, "u2", (64,) * 3, (1.0,) * 3, None)
    code, output = in_a_fresh_process("refine huge.zarr --sigma 2 --out run", {"torch", "dask"})
    assert code == ERROR
    assert "GB" in output
    assert "--tiled" in output


def test_the_exit_code_tells_the_verdict():
    assert "Accepted" in edgerefine("refine ball.tif --sigma 0.3 --out a --objects")
    assert "Refused" in edgerefine("refine haze.tif --sigma 0.3 --out b", REFUSED)
    assert "gone.tif: There is no such file" in edgerefine("refine gone.tif --out c", ERROR)
    edgerefine("refine ball.tif", USAGE)
    run = load_run("a")
    assert (run.spacing, run.unit) == ((0.2, 0.2), "µm")
    assert run.outcome.labels.sum() == pytest.approx(np.pi * 9.6**2, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--sigma wide", "--sigma is 'wide'"),
        ("--sigma 1,2,3", "y and x equal"),
        ("--sigma 1 --psf ball.tif", "not both"),
        ("--set physics.psf=measured", "needs a PSF image"),
        ("--physics sonar", "choose one of blur"),
        ("--sigma 0.3 --set physics.nope=1", "no setting 'nope'"),
        ("--sigma 0.3 --set levels.x=1", "no setting 'levels.x'"),
        ("--sigma 0.3 --set noise", "with = between"),
        ("--sigma 0.3 --angles ball.tif", "takes no 'angles'"),
        ("--sigma 0.3 --frame 2", "Choose a frame from 0 to 0"),
        ("--sigma 0.3 --frame -1", "--frame is '-1'"),
        ("--sigma 0.3 --views 0:4", "only from a scan file"),
        ("--sigma 0.3 --mesh", "needs a 3-D result"),
        ("--sigma 0.3 --tiled --mesh", "not in tiles"),
        ("--sigma 0.3 --workers 0", "give 1 or more"),
        ("--sigma 0.3 --smooth a.tif --smooth b.tif", "once for each"),
        ("--settings ball.tif", "not UTF-8"),
    ],
)
def test_bad_options_name_the_cause_and_write_nothing(folder, options, cause):
    assert cause in edgerefine(f"refine ball.tif --out run {options}", ERROR)
    assert not (folder / "run").exists()


def test_options_overrule_saved_settings(blurred_ball):
    psf = ndimage.gaussian_filter(np.pad([[1.0]], 6), 1.5)
    tuned = Setting(blurred_ball(), None, (1.0, 1.0), None, {"psf": psf})
    save_settings("tuned.json", Settings(physics=BlurPhysics(), noise=5.0, l1=1e-6), tuned)
    options = "--noise 1 --levels 10,auto --set method.fixed_phases=0, --set bounds=0,auto"
    edgerefine(f"refine ball.tif --settings tuned.json --out a {options}")
    run = load_run("a")
    assert (run.settings.noise, run.settings.l1, run.settings.bounds) == (1, 1e-6, (0, None))
    assert run.outcome.report.phase_values == (pytest.approx(10), pytest.approx(110, rel=0.02))
    assert (run.spacing, run.unit) == ((0.2, 0.2), "µm")


def test_a_psf_in_another_unit_is_resampled():
    write_image("psf.tif", ndimage.gaussian_filter(np.pad([[1.0]], 12), 3), (100, 100), "nm")
    edgerefine("refine ball.tif --psf psf.tif --out a")
    assert load_run("a").inputs.attachment_spacings["psf"] == pytest.approx((0.1, 0.1))


def test_a_saved_run_repeats_exactly(folder):
    edgerefine("reconstruct ball.tif --sigma 0.3 --out smooth.ome.tif")
    assert "exists already" in edgerefine("reconstruct ball.tif --out smooth.ome.tif", ERROR)
    edgerefine("refine ball.tif --smooth smooth.ome.tif --sigma 0.3 --out a")
    np.testing.assert_array_equal(load_run("a").smooth, read_image("smooth.ome.tif").load())
    edgerefine("refine a --out b")
    assert (folder / "a/run.json").read_bytes() == (folder / "b/run.json").read_bytes()
    assert "A run is saved here" in edgerefine("refine a --noise 1 --out b", ERROR)
    edgerefine("refine a --noise 1 --out b --overwrite")
    assert load_run("b").settings.noise == 1


def test_a_batch_over_files_and_frames(folder, blurred_ball):
    frames = np.stack([[blurred_ball(hazy=True), blurred_ball(seed=seed)] for seed in range(2)])
    tifffile.imwrite("movie.tif", frames, imagej=True, metadata={"axes": "TCYX"})
    (folder / "cut.tif").write_bytes((folder / "movie.tif").read_bytes()[:9000])
    assert "has 2 frames" in edgerefine("refine movie.tif --sigma 1.5 --out runs", ERROR)
    line = "refine cut.tif movie.tif --frame all --channel 1 --sigma 1.5 --out runs"
    assert "2 accepted, 0 refused, 1 failed" in edgerefine(line, ERROR)
    rows = csv.DictReader((folder / "runs/summary.csv").read_text("utf-8-sig").splitlines())
    assert [row["item"] for row in rows] == ["cut", "movie_t0000_c1", "movie_t0001_c1"]
    np.testing.assert_array_equal(load_run("runs/movie_t0001_c1").inputs.data, frames[1, 1])
    edgerefine("refine movie.tif --frame 1 --channel all --sigma 1.5 --out runs", REFUSED)


def test_scans_from_a_sinogram_and_from_a_file_with_geometry(folder, blurred_ball):
    ball = blurred_ball((24, 24, 24)) > 60
    data = ParallelBeam(ball.shape, ANGLES, 0.1)(ball)
    data += np.random.default_rng(0).normal(0, 0.01, data.shape)
    np.save("sinogram.npy", data[:, 12])
    np.savetxt("angles.txt", ANGLES)
    edgerefine("reconstruct sinogram.npy --angles angles.txt --spacing 0.1 --out slice.npy")
    assert ((np.load("slice.npy") > 0.5) == ball[12]).mean() > 0.98
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = 1000 * np.exp(-data), ANGLES
        file["exchange/data_white"] = np.full((1, 24, 24), 1000.0)
    other_scan = Setting(data, attachments={"angles": np.radians(ANGLES[::-1])})
    tuned = Settings(physics=ParallelPhysics(angle_unit="radians"), noise=0.02)
    save_settings("tuned.json", tuned, other_scan)
    result = CliRunner().invoke(app, "refine scan.h5 --settings tuned.json --tile 12 --out slabs")
    assert result.exit_code in (ACCEPTED, REFUSED), result.output
    assert (read_image(next(folder.glob("slabs/labels*"))).load() == ball).mean() > 0.99
    assert json.loads((folder / "slabs/run.json").read_bytes())["tiles"]["core"] == [12, 24, 24]


def test_views_stored_as_frames_are_one_scan(blurred_ball):
    disc = np.stack([blurred_ball((24, 24)) > 60] * 2)
    views = ParallelBeam(disc.shape, ANGLES)(disc)
    tifffile.imwrite("views.tif", views, imagej=True, metadata={"axes": "TYX"})
    edgerefine("reconstruct views.tif --physics parallel --start fbp --out stack.npy")
    assert ((np.load("stack.npy") > 0.5) == disc).mean() > 0.97


def test_perturb_train_and_repair(blurred_ball):
    ring = (np.abs(blurred_ball((64, 64), hazy=True) - 50) < 12).astype(np.uint8)
    write_image("ring.tif", ring, (2.0, 2.0), "nm")
    assert "Betti numbers" in edgerefine("perturb ring.tif --seed 3 --order 5 --out broken.tif")
    broken = read_image("broken.tif").load()
    np.testing.assert_array_equal(broken, perturb(ring, Perturbation(seed=3, order=5)))
    edgerefine("train ring.tif ring.tif --steps 1 --out own.safetensors")
    edgerefine("repair broken.tif --weights own.safetensors --out mended.tif")
    mended = read_image("mended.tif")
    np.testing.assert_array_equal(mended.load(), repair(broken, Model.load("own.safetensors")))
    assert (mended.spacing, mended.unit) == ((2.0, 2.0), "nm")
    assert "not a probability map" in edgerefine("repair ball.tif --out no.tif", ERROR)


def test_interrupted_training_keeps_the_best_weights(blurred_ball, monkeypatch):
    def interrupted(trainer, steps=Trainer.steps):
        for progress in steps(trainer):
            if trainer.best is not None:
                raise KeyboardInterrupt
            yield progress

    monkeypatch.setattr(Trainer, "steps", interrupted)
    np.save("disc.npy", blurred_ball((64, 64)) > 60)
    edgerefine("train disc.npy disc.npy --steps 100 --out own.safetensors", INTERRUPTED)
    assert Model.load("own.safetensors").ndim == 2


def test_repair_takes_channels_as_classes():
    bar = np.zeros((40, 60), np.float32)
    bar[18:22] = 1
    bar[:, 28:32] *= 0.2
    tifffile.imwrite("two.tif", np.stack([1 - bar, bar]), imagej=True, metadata={"axes": "CYX"})
    assert "class 1: (2, 0) before, (1, 0) after" in edgerefine(
        "repair two.tif --classes --out a.npy"
    )
    np.testing.assert_allclose(np.load("a.npy").sum(axis=0), 1, atol=1e-6)
    edgerefine("repair two.tif --out classes.tif")
    np.testing.assert_array_equal(read_image("classes.tif").load(), np.load("a.npy").argmax(axis=0))
    assert "several channels" in edgerefine("repair ball.tif --classes --out b.npy", ERROR)


def test_a_file_keeps_its_own_calibration_and_unit(blurred_ball):
    edgerefine("refine ball.tif --sigma 0.3 --out tuned")
    write_image("other.tif", blurred_ball(), (210, 210), "nm")
    edgerefine("refine other.tif --settings tuned --out a")
    run = load_run("a")
    assert (run.spacing, run.unit, run.settings.physics.sigma) == ((210, 210), "nm", 300)
    assert run.outcome.report.phase_volumes[1] == pytest.approx(np.pi * (9.6 * 210) ** 2, rel=0.03)
    np.save("bare.npy", blurred_ball())
    edgerefine("reconstruct bare.npy --settings tuned --out bare.tif")
    assert (read_image("bare.tif").spacing, read_image("bare.tif").unit) == ((0.2, 0.2), "µm")


@pytest.mark.parametrize("name", ["ball.tif", "no-z-step.ome.tif"])
def test_a_typed_spacing_is_in_the_files_unit(blurred_ball, name):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    tifffile.imwrite("no-z-step.ome.tif", blurred_ball((8, 12, 12)), metadata=sizes)
    said = edgerefine(f"reconstruct {name} --spacing 0.1 --sigma 0.15 --out a.tif")
    assert (set(read_image("a.tif").spacing), read_image("a.tif").unit) == ({0.1}, "µm")
    assert ("the file gives 0.2 × 0.2 µm" in said) == (name == "ball.tif")


@pytest.mark.parametrize(
    "line",
    [
        "refine ball.tif --sigma 0.3 --out haze.tif/run",
        "refine ball.tif --sigma 0.3 --tiled --out haze.tif/run",
        "refine ball.tif haze.tif --sigma 0.3 --out haze.tif/runs",
        "reconstruct ball.tif --sigma 0.3 --out haze.tif/a.tif",
        "train ball.tif --out haze.tif/a.safetensors",
    ],
)
def test_a_place_that_cannot_be_written_is_refused_before_any_work(monkeypatch, line):
    monkeypatch.setattr(BlurPhysics, "build", None)
    monkeypatch.setattr(Trainer, "__init__", None)
    assert "cannot be written (Not a directory)" in edgerefine(line, ERROR)


def test_a_batch_that_grows_by_a_file_of_the_same_name(folder, blurred_ball):
    for seed, name in enumerate(("monday", "tuesday")):
        write_image(f"{name}/ball.tif", blurred_ball(seed=seed))
    edgerefine("refine monday/ball.tif --frame all --sigma 1.5 --out runs")
    line = f"refine tuesday/ball.tif {folder.as_posix()}/monday/ball.tif --frame all --sigma 1.5"
    edgerefine(f"{line} --out runs --overwrite")
    rows = csv.DictReader((folder / "runs/summary.csv").read_text("utf-8-sig").splitlines())
    runs = [load_run(folder / "runs" / row["folder"]) for row in rows]
    np.testing.assert_array_equal(
        [run.inputs.data for run in runs], [blurred_ball(seed=s) for s in (0, 1)]
    )


def test_repair_keeps_ids_reads_the_image_and_lists_its_changes(folder):
    truth = np.zeros((40, 60), np.uint8)
    truth[18:22] = 1
    labels = truth + 1
    labels[18:22, 28:32] = 1
    image = 9 - truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    np.save("labels.npy", labels), np.save("image.npy", image)
    assert "background" in edgerefine("repair labels.npy --out a.npy", ERROR)
    line = "repair labels.npy --background 1 --image image.npy"
    assert "Changes made: 1." in edgerefine(f"{line} --changes a.csv --out a.npy")
    np.testing.assert_array_equal(np.load("a.npy"), truth + 1)
    header, row = (folder / "a.csv").read_text("utf-8-sig").splitlines()
    assert header == "change,confidence,made,voxels,label,y,x"
    assert row.split(",")[::2][:3] == ["join", "yes", "2"]
    assert "Changes made: none." in edgerefine(f"{line} --confidence 1 --out b.npy")
    np.testing.assert_array_equal(np.load("b.npy"), labels)
    edgerefine("perturb labels.npy --labels --background 1 --out c.npy")
    assert set(np.unique(np.load("c.npy"))) == {1, 2}


def test_a_saved_run_is_repaired_under_its_physics():
    edgerefine("refine ball.tif --sigma 0.3 --out run")
    assert "(1, 0) before, (1, 0) after" in edgerefine("repair run --out ball.ome.tif")
    assert read_image("ball.ome.tif").spacing == (0.2, 0.2)
