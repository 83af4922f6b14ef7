import csv
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from napari_edgerefine.cli import app
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.saved.runs import load_run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, blurred_ball):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(page, "_encoded", lambda figure: "")
    write_image("ball.tif", blurred_ball(), (0.2, 0.2), "µm")


def edgerefine(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_labels_from_ilastik_in_and_finer_labels_out(blurred_ball):
    write_image("ilastik.tif", (1 + (blurred_ball() > 35)).astype("u1"))
    line = "refine ball.tif --labels ilastik.tif --objects --zoom 3 --out run"
    assert "Say which value is the background" in edgerefine(line, 1)
    edgerefine(f"{line} --background 1")
    (row,) = rows("run/objects.csv")
    assert (row["object"], row["supported"]) == ("2", "True")
    assert float(row["area low (µm²)"]) < np.pi * 1.92**2 < float(row["area high (µm²)"])
    assert load_run("run").outcome.objects.max() == 2
    fine = read_image("run/labels_x3.ome.tif")
    centre = fine.affine @ [*np.argwhere(fine.load()).mean(0), 1]
    assert centre[:2] == pytest.approx([float(row[f"centroid {n} (µm)"]) for n in "yx"], abs=0.005)
    assert fine.load().sum() * (0.2 / 3) ** 2 == pytest.approx(float(row["area (µm²)"]), rel=0.01)


def test_the_summary_has_a_column_per_number_and_agrees_with_the_table(blurred_ball):
    write_image("other.tif", blurred_ball(seed=1), (0.2, 0.2), "µm")
    write_image("half.tif", np.tile(np.arange(40) < 20, (32, 1)).astype("u1"))
    edgerefine("refine ball.tif other.tif --region half.tif --split --objects --out runs")
    first, _ = rows("runs/summary.csv")
    (row,) = rows("runs/ball/objects.csv")
    assert first["volume 1"] == row["area (µm²)"]
    assert float(first["fraction low 1"]) < np.pi * 9.6**2 / 1280 < float(first["fraction high 1"])
    assert [row["open"] for row in rows("runs/ball/pores.csv")] == ["True"]
    assert load_run("runs/ball").outcome.region.sum() == 640
