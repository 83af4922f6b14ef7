"""Files that version 0.1.0 wrote. They are never written again, and every version opens them."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

from napari_edgerefine import load_run, save_run, topology
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.saved.settings_files import load_settings
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.tiling.run import open_tiled

STORED = Path(__file__).parent / "format-1"


def lost(stored, opened, place=""):
    """The places of all stored JSON values that did not come back."""
    if not isinstance(stored, dict) or not isinstance(opened, dict):
        return [] if stored == opened else [place]
    inner = (lost(value, opened.get(key), f"{place}/{key}") for key, value in stored.items())
    return [name for names in inner for name in names]


def assert_same_report(report, folder):
    stored = json.loads((folder / "report.json").read_bytes())
    opened = report.to_dict()
    assert (report.accepted, report.verdict) == (stored["accepted"], stored["verdict"])
    assert [(check.name, check.value, check.passed) for check in report.checks] == [
        (check["name"], check["value"], check["passed"]) for check in stored["checks"]
    ]
    for name in ("advice", "metrics", "betti", "summary"):
        assert lost(stored[name], opened[name], name) == []
    assert list(report.notes) == stored["context"]["notes"]
    assert report.verdict in report.to_markdown()


def assert_same_settings(settings, file):
    stored = json.loads(file.read_bytes())
    choices = {name: stored[name] for name in stored.keys() - {"format", "attachments"}}
    assert lost(choices, settings.to_dict()) == []


@pytest.mark.parametrize(("name", "mark"), [("run", ""), ("refused-run", ".REFUSED")])
def test_a_saved_run_opens_whole(name, mark):
    folder = STORED / name
    run = load_run(folder)
    assert_same_report(run.outcome.report, folder)
    for field, file in (("candidate", mark), ("labels", mark), ("control", "")):
        expected = tifffile.imread(folder / f"{field}{file}.ome.tif")
        np.testing.assert_array_equal(getattr(run.outcome, field), expected, strict=True)
    for file in (folder / "inputs").iterdir():
        physics, _, key = file.stem.rpartition(".")
        opened = run.inputs.attachments[key] if physics else getattr(run.inputs, key)
        np.testing.assert_array_equal(opened, np.load(file), strict=True)
    manifest = json.loads((folder / "run.json").read_bytes())
    assert (list(run.spacing), run.unit) == (manifest["spacing"], manifest["unit"])
    assert (list(run.inputs.notes), run.inputs.sources) == (manifest["notes"], manifest["sources"])
    assert_same_settings(load_settings(folder).settings, folder / "settings.json")


def test_a_saved_run_runs_again():
    old = load_run(STORED / "run")
    new = finish(run_steps(old.settings, old.inputs))
    assert (new.outcome.labels == old.outcome.labels).mean() > 0.98


def test_a_saved_run_is_replaced_by_its_own_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_encoded", lambda figure: "")
    folder = shutil.copytree(STORED / "refused-run", tmp_path / "run")
    old = load_run(folder)
    save_run(folder, old, overwrite=True, objects=True)
    assert load_run(folder).outcome.report == old.outcome.report
    assert {file.name for file in folder.rglob("*")} >= {
        file.name for file in (STORED / "refused-run").rglob("*")
    }


def test_a_tiled_run_opens_whole():
    folder = STORED / "tiled-run"
    run = open_tiled(folder)
    assert_same_report(run.report, folder)
    assert (run.spacing, run.unit) == ((0.5, 0.5), "µm")
    for name in ("candidate", "labels", "fit"):
        expected = zarr.open_array(folder / f"{name}.ome.zarr/0", mode="r")[...]
        np.testing.assert_array_equal(getattr(run, name).compute(), expected, strict=True)
    assert run.labels.sum().compute() == 338
    assert_same_settings(load_settings(folder).settings, folder / "settings.json")


@pytest.mark.parametrize("file", sorted(STORED.glob("settings/*.json")), ids=lambda file: file.stem)
def test_settings_open_whole(file):
    assert_same_settings(load_settings(file).settings, file)


def test_settings_open_with_their_psf():
    recipe = load_settings(STORED / "settings/tuned.json")
    np.testing.assert_array_equal(recipe.attachments["psf"], np.outer([1, 2, 1], [1, 4, 1]))
    assert recipe.attachment_spacings == {"psf": (0.1, 0.1)}


def test_repair_weights_open_whole_and_run(tmp_path):
    """The tensors hold a short pattern, so that the file compresses."""
    file = tmp_path / "weights.safetensors"
    file.write_bytes(gzip.decompress((STORED / "weights.safetensors.gz").read_bytes()))
    model = topology.Model.load(file)
    assert model.ndim == 2
    assert model.record["step"] == 22000
    for number, (_, tensor) in enumerate(sorted(model.network().state_dict().items())):
        pattern = np.resize((np.arange(7) - 3 + number % 3) / 1024, tensor.shape)
        np.testing.assert_array_equal(tensor.numpy(), pattern)
    repaired = topology.repair(np.random.default_rng(0).random((32, 32)), model)
    assert 0 <= repaired.min() <= repaired.max() <= 1


@pytest.mark.parametrize("name", ["run", "refused-run"])
def test_a_saved_run_gets_shares_and_finer_labels(name):
    outcome = load_run(STORED / name).outcome
    np.testing.assert_allclose(outcome.shares.sum(0), 1, atol=1e-6)
    np.testing.assert_array_equal(outcome.shares.argmax(0), outcome.labels)
    assert ((outcome.shares > 0.1) & (outcome.shares < 0.9)).any()
    np.testing.assert_array_equal(outcome.labels_at(1), outcome.labels)
