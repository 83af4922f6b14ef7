import csv
import errno
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.meshes import save_mesh
from napari_edgerefine.files.saved import runs
from napari_edgerefine.files.saved.runs import is_run, load_run, save_run
from napari_edgerefine.files.saved.settings_files import load_settings
from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings

NAME = "=<b>cells</b> | 1"


@pytest.fixture(scope="module")
def run(blurred_ball):
    data = blurred_ball((16, 20, 24))
    psf = ndimage.gaussian_filter(np.pad([[[1.0]]], 6), 1.5)
    extras = {"mask": data > 7, "sources": {"data": NAME}, "view": {"translate": [1, 2, 3]}}
    inputs = Inputs(data, None, (0.5, 0.4, 0.4), "µm", {"psf": psf}, **extras)
    return finish(run_steps(Settings(physics=BlurPhysics()), inputs))


@pytest.fixture(scope="module")
def saved(run, tmp_path_factory):
    return save_run(tmp_path_factory.mktemp("runs") / "run", run, objects=True, mesh=True)


@pytest.fixture
def copied(saved, tmp_path):
    return Path(shutil.copytree(saved, tmp_path / "run"))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_run_reopens_and_runs_again_to_the_same_result(run, saved):
    again = load_run(saved / "run.json")
    assert (again.settings, again.outcome.report) == (run.settings, run.outcome.report)
    assert (again.inputs.view, again.inputs.sources) == (run.inputs.view, run.inputs.sources)
    repeated = finish(run_steps(again.settings, again.inputs))
    for name in ("candidate", "field", "labels", "control", "shares", "level_functions"):
        for other in (again, repeated):
            expected = getattr(run.outcome, name)
            np.testing.assert_array_equal(getattr(other.outcome, name), expected, strict=True)
    np.testing.assert_array_equal(
        load_settings(saved).attachments["psf"], run.inputs.attachments["psf"]
    )


def test_other_programs_can_read_the_result_and_check_the_inputs(run, saved):
    with tifffile.TiffFile(saved / "labels.ome.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        np.testing.assert_array_equal(tiff.asarray(), run.outcome.labels)
    assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == [0.5, 0.4, 0.4]
    assert (pixels["SizeZ"], pixels["PhysicalSizeZUnit"]) == (16, "µm")
    manifest = json.loads((saved / "run.json").read_bytes())
    assert manifest["inputs"]["data"] == hashlib.sha256(run.inputs.data.tobytes()).hexdigest()


def test_the_page_needs_no_other_file_and_keeps_names_as_text(saved):
    text = (saved / "report.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{15})', text) == ["data:image/png;"] * 3
    assert "=&lt;b&gt;cells&lt;/b&gt; | 1" in text
    assert NAME not in text


def test_objects_are_exported_in_physical_units(saved):
    (row,) = csv.DictReader((saved / "objects.csv").read_text("utf-8-sig").splitlines())
    assert float(row["volume (µm³)"]) == pytest.approx(4 / 3 * np.pi * 4.8**3 * 0.08, rel=0.04)
    assert float(row["centroid z (µm)"]) == pytest.approx(3.75, abs=0.02)


def triangles(path):
    content = path.read_bytes()
    if path.suffix == ".stl":
        return np.frombuffer(content[84:], "3<f4, (3,3)<f4, <u2")["f1"]
    if path.suffix == ".obj":
        rows = np.array([line.split() for line in content.decode().splitlines()])
        vertices, faces = (rows[rows[:, 0] == mark, 1:].astype(float) for mark in "vf")
        return vertices[faces.astype(int) - 1]
    header, body = content.split(b"end_header\n")
    count = int(re.search(rb"element vertex (\d+)", header)[1])
    faces = np.frombuffer(body[12 * count :], "u1, 3<i4")["f1"]
    return np.frombuffer(body[: 12 * count], "<f4").reshape(-1, 3)[faces]


@pytest.mark.parametrize("suffix", [".ply", ".stl", ".obj"])
def test_a_mesh_file_encloses_the_object_with_outward_normals(run, tmp_path, suffix):
    save_mesh(tmp_path / f"a{suffix}", run)
    corners = triangles(tmp_path / f"a{suffix}")
    assert np.linalg.det(corners).sum() / 6 == pytest.approx(
        4 / 3 * np.pi * 4.8**3 * 0.08, rel=0.07
    )
    np.testing.assert_allclose(corners.mean(axis=(0, 1)), (4.6, 3.8, 3.75), atol=0.06)


def test_a_refused_run_says_so_in_its_file_names(blurred_ball, copied):
    settings = Settings(physics=BlurPhysics(psf="gaussian"))
    refused = finish(run_steps(settings, Inputs(blurred_ball(hazy=True))))
    (copied / "my notes.txt").write_text("keep")
    save_run(copied, refused, overwrite=True, objects=True)
    names = {path.name for path in copied.glob("[clo][ab]*")}
    images = {f"{name}.REFUSED.ome.tif" for name in ("candidate", "labels", "objects")}
    assert names == {*images, "objects.REFUSED.csv"}
    assert not (copied / "interfaces.ply").exists()
    assert (copied / "my notes.txt").read_text() == "keep"
    again = load_run(copied)
    assert not again.outcome.accepted
    np.testing.assert_array_equal(again.outcome.field, refused.smooth)


def test_nothing_is_overwritten_unasked_and_only_a_run_when_asked(run, copied):
    before = contents(copied.parent)
    with pytest.raises(InputError, match="A run is saved here"):
        save_run(copied, run)
    with pytest.raises(InputError, match="not a saved run"):
        save_run(copied.parent, run, overwrite=True)
    assert contents(copied.parent) == before


def test_a_full_disk_leaves_the_earlier_run_whole(run, copied, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(copied.parent)
    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(page, "report_page", lambda run: "")
    with pytest.raises(InputError, match="No space left"):
        save_run(copied, replace(run, settings=Settings()), overwrite=True)
    assert contents(copied.parent) == before


def test_a_killed_process_leaves_the_earlier_run_whole(copied):
    before = contents(copied)
    code = (
        "import os, sys; from napari_edgerefine.files.saved import runs; "
        "runs.write_inputs = lambda *_: os._exit(9); "
        "runs.save_run(sys.argv[1], runs.load_run(sys.argv[1]), overwrite=True)"
    )
    assert subprocess.run([sys.executable, "-c", code, copied], check=False).returncode == 9
    assert contents(copied) == before
    assert [path for path in copied.parent.iterdir() if is_run(path)] == [copied]


@pytest.mark.parametrize("name", ["inputs/data.npy", "inputs/physics.psf.npy", "labels.ome.tif"])
def test_a_changed_or_missing_array_is_named(copied, name):
    content = bytearray((copied / name).read_bytes())
    content[1000] ^= 1
    (copied / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{Path(name).name}: This has changed"):
        load_run(copied)
    (copied / name).unlink()
    with pytest.raises(InputError, match=f"{Path(name).name}: There is no such file"):
        load_run(copied)


@pytest.mark.parametrize("name", ["run.json", "report.json"])
def test_mutated_runs_give_only_input_error(run, copied, mutations, wrong_values, name):
    content, refused = (copied / name).read_bytes(), 0
    variants = [*mutations(content, 60), *wrong_values(json.loads(content))[::3]]
    for variant in variants:
        (copied / name).write_bytes(variant)
        try:
            outcome = load_run(copied).outcome
        except InputError:
            refused += 1
        else:
            assert outcome.report == run.outcome.report
            np.testing.assert_array_equal(outcome.candidate, run.outcome.candidate)
    assert refused > len(variants) / 2


def test_a_newer_format_asks_for_an_update(copied):
    (copied / runs.MANIFEST).write_text('{"format": 2}')
    with pytest.raises(InputError, match="format is 2"):
        load_run(copied)


@pytest.mark.parametrize("by_the_release", [False, True])
def test_overwriting_replaces_only_what_the_package_wrote(
    run, saved, tmp_path, monkeypatch, by_the_release
):
    monkeypatch.setattr(page, "report_page", lambda run: "")
    source = Path(__file__).parent / "format-1/run" if by_the_release else saved
    folder = shutil.copytree(source, tmp_path / "run")
    own = ["inputs/original.tif", "inputs/raw/1.tif", "inputs/truth.npy", "objects.csv", "a/b.txt"]
    for name in [*own, "inputs/mask.npy"]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)
    save_run(folder, run, overwrite=True)
    assert [(folder / name).read_text() for name in own] == own
    assert [file.name for file in folder.rglob("*.kept*")] == ["mask.kept.npy"]
    assert (folder / "inputs/mask.kept.npy").read_text() == "inputs/mask.npy"
    assert not (folder / "interfaces.ply").exists()
    np.testing.assert_array_equal(load_run(folder).inputs.mask, run.inputs.mask)
