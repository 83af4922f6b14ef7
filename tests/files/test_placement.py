"""Outputs lie on their source, whatever the source's affine."""

import csv

import nibabel
import numpy as np
import pytest
import SimpleITK
import zarr
from typer.testing import CliRunner

from napari_edgerefine import load_run
from napari_edgerefine.cli import app
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.meshes import save_mesh

#: Mirrored, with x and y exchanged, and far from the origin.
AFFINE = np.array([[0, 0.4, 0, 10], [0.4, 0, 0, -20], [0, 0, 0.4, 30], [0, 0, 0, 1]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "report_page", lambda run: "")
    monkeypatch.setattr(page, "_encoded", lambda figure: "")
    return tmp_path


def refine(line):
    result = CliRunner().invoke(app, f"refine {line} --out run", catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_the_outputs_of_a_nifti_lie_on_it(folder, blurred_ball):
    source = nibabel.Nifti1Image(blurred_ball((16, 18, 20)).T, AFFINE)
    source.header.set_xyzt_units("mm")
    nibabel.save(source, "ball.nii.gz")
    refine("ball.nii.gz --sigma 0.6 --nifti --objects")
    run, labels = load_run("run"), nibabel.load("run/labels.nii.gz")
    np.testing.assert_allclose(labels.affine, AFFINE, atol=1e-6)
    np.testing.assert_array_equal(labels.dataobj, run.outcome.labels.T)
    assert labels.header.get_xyzt_units()[0] == "mm"
    np.testing.assert_allclose(
        read_image("run/labels.ome.tif").affine, read_image("ball.nii.gz").affine
    )

    centre = nibabel.affines.apply_affine(AFFINE, (9.5, 8.5, 7.5))
    (row,) = csv.DictReader((folder / "run/objects.csv").read_text("utf-8-sig").splitlines())
    assert [float(row[f"centroid {axis} (mm)"]) for axis in "xyz"] == pytest.approx(
        centre, abs=0.03
    )
    save_mesh("ball.obj", run)
    rows = np.loadtxt("ball.obj", dtype=str)
    vertices, faces = (rows[rows[:, 0] == mark, 1:].astype(float) for mark in "vf")
    np.testing.assert_allclose(vertices.mean(axis=0), centre, atol=0.06)
    enclosed = np.linalg.det((vertices - centre)[faces.astype(int) - 1]).sum() / 6
    assert enclosed == pytest.approx(4 / 3 * np.pi * (0.4 * 4.8) ** 3, rel=0.1)


@pytest.mark.parametrize(("options", "side"), [("", 0.5), ("--spacing 0.25", 0.25)])
def test_tiles_of_a_translated_zarr_lie_on_it(folder, blurred_ball, options, side):
    ome_zarr.create(folder / "a.zarr", (32, 40), "f4", (32, 40), (0.5, 0.5), "µm", (7.0, -3.0))
    ome_zarr.write_region(folder / "a.zarr", (slice(None),) * 2, blurred_ball())
    refine(f"a.zarr --sigma {1.5 * side} --tile 32,40 {options}")
    for name, origin in (("labels", [7, -3]), ("fit", [7 + 15.5 * side, -3 + 19.5 * side])):
        (level,) = zarr.open_group(f"run/{name}.ome.zarr").attrs["multiscales"][0]["datasets"]
        assert level["coordinateTransformations"][1]["translation"] == pytest.approx(origin)
    expected = [[side, 0, 7], [0, side, -3], [0, 0, 1]]
    np.testing.assert_allclose(read_image("run/labels.ome.zarr").affine, expected)


def test_nifti_from_a_patients_other_coordinates_lies_on_its_source():
    source = SimpleITK.GetImageFromArray(np.ones((3, 4, 5), np.uint8))
    source.SetSpacing((0.1, 0.2, 0.5))
    source.SetOrigin((10, -20, 30))
    source.SetDirection((0, 0, 1, 1, 0, 0, 0, 1, 0))
    SimpleITK.WriteImage(source, "a.mha")
    image = read_image("a.mha")
    write_image("a.nii", image.load(), unit=image.unit, affine=image.affine, space=image.space)
    places = [
        each.TransformIndexToPhysicalPoint((4, 3, 2))
        for each in (source, SimpleITK.ReadImage("a.nii"))
    ]
    np.testing.assert_allclose(*places, atol=1e-5)


@pytest.mark.parametrize(("unit", "side", "stored"), [("nm", 0.002, "µm"), ("cm", 20, "mm")])
def test_nifti_gets_a_unit_that_it_knows(unit, side, stored):
    write_image("a.nii", np.ones((4, 5)), (2, 2), unit)
    assert (read_image("a.nii").spacing, read_image("a.nii").unit) == ((side, side), stored)
