import csv

import pytest

from napari_edgerefine.batch import Item, Saving, batch_steps, saving
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.saved.runs import is_run, load_run
from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.progress import finish
from napari_edgerefine.settings import Inputs, Settings

SETTINGS = Settings(physics=BlurPhysics(psf="gaussian"))


@pytest.fixture
def computed(monkeypatch):
    """The data of every run that was computed. Pages are left blank, for speed."""
    seen, run_steps = [], saving.run_steps
    monkeypatch.setattr(page, "report_page", lambda run: "")
    monkeypatch.setattr(saving, "run_steps", lambda s, i: seen.append(i.data) or run_steps(s, i))
    return seen


def item(name, data, settings=SETTINGS):
    return Item(name, lambda: (settings, Inputs(data)))


def summary(folder):
    return list(csv.DictReader((folder / "summary.csv").read_text("utf-8-sig").splitlines()))


def test_a_batch_goes_on_past_a_bad_item(tmp_path, blurred_ball, computed):
    items = [
        item("=1+1", blurred_ball()),
        item("../Flat", 0 * blurred_ball()),
        item("flat", blurred_ball(hazy=True)),
    ]
    rows = finish(batch_steps(items, tmp_path))
    assert [row.status for row in rows] == ["accepted", "error", "refused"]
    assert "constant" in rows[1].message
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["1_1", "flat~2", "summary.csv"]
    table = summary(tmp_path)
    assert [row["item"] for row in table] == ["'=1+1", "../Flat", "flat"]
    chi = load_run(tmp_path / "1_1").outcome.report.evidence.refined.chi
    assert float(table[0]["chi refined"]) == pytest.approx(chi)


def test_an_interrupted_batch_resumes(tmp_path, blurred_ball, computed):
    items = [item(f"cell {seed}", blurred_ball(seed=seed)) for seed in range(3)]
    job = batch_steps(items, tmp_path)
    while len(computed) < 2:
        next(job)
    job.close()
    assert [is_run(tmp_path / f"cell_{seed}") for seed in range(3)] == [True, False, False]
    computed.clear()
    assert len(finish(batch_steps(items, tmp_path))) == 3
    assert len(computed) == 2
    assert [row["status"] for row in summary(tmp_path)] == ["accepted"] * 3


def test_a_run_of_other_data_or_settings_is_neither_reused_nor_lost(
    tmp_path, blurred_ball, computed
):
    finish(batch_steps([item("a", blurred_ball()), item("b", blurred_ball())], tmp_path))
    other = SETTINGS.replace(noise=1.0)
    for changed in (item("a", blurred_ball(seed=1)), item("a", blurred_ball(), other)):
        (row,) = finish(batch_steps([changed], tmp_path))
        assert "A run is saved here" in row.message
    assert load_run(tmp_path / "a").settings == SETTINGS
    finish(batch_steps([changed], tmp_path, Saving(overwrite=True)))
    assert load_run(tmp_path / "a").settings == other
    assert [row["item"] for row in summary(tmp_path)] == ["a", "b"]


def test_a_foreign_summary_is_kept(tmp_path, blurred_ball):
    (tmp_path / "summary.csv").write_text("my,own\n")
    with pytest.raises(InputError, match="not the summary of a batch"):
        finish(batch_steps([item("a", blurred_ball())], tmp_path))
    assert (tmp_path / "summary.csv").read_text() == "my,own\n"
