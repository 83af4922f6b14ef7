import csv
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from napari_edgerefine.batch import Item, Saving, batch_steps, saving
from napari_edgerefine.batch.ledger import PENDING
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.exports import page
from napari_edgerefine.files.saved.runs import is_run, load_run
from napari_edgerefine.operators import BlurPhysics
from napari_edgerefine.pipeline import run_steps
from napari_edgerefine.progress import Progress, finish
from napari_edgerefine.settings import Inputs, Settings

SETTINGS = Settings(physics=BlurPhysics(psf="gaussian"))


@pytest.fixture
def computed(monkeypatch):
    """The data of every run that was computed. Pages are left blank, for speed."""
    seen = []
    monkeypatch.setattr(page, "report_page", lambda run: "")
    monkeypatch.setattr(saving, "run_steps", lambda s, i: seen.append(i.data) or run_steps(s, i))
    return seen


@pytest.fixture(scope="module")
def one_run(blurred_ball):
    return finish(run_steps(SETTINGS, Inputs(blurred_ball())))


@pytest.fixture
def items(monkeypatch, one_run, blurred_ball):
    """Three items that share one outcome, for tests of the bookkeeping alone."""

    def steps(settings, inputs):
        yield Progress("Refining", 0.5)
        return replace(one_run, settings=settings, inputs=replace(inputs, smooth=one_run.smooth))

    monkeypatch.setattr(page, "report_page", lambda run: "")
    monkeypatch.setattr(saving, "run_steps", steps)
    return [item(name, blurred_ball(seed=seed)) for seed, name in enumerate("abc")]


def item(name, data, settings=SETTINGS, source=""):
    return Item(name, lambda: (settings, Inputs(data)), source)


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


def test_a_repeat_that_fails_keeps_the_good_rows(tmp_path, items, blurred_ball):
    finish(batch_steps(items, tmp_path))
    before = summary(tmp_path)
    repeat = [item("a", blurred_ball(), SETTINGS.replace(noise=1.0)), Item("b", lambda: 1 / 0)]
    assert [row.status for row in finish(batch_steps(repeat, tmp_path))] == ["error"] * 2
    assert summary(tmp_path) == before


def test_files_of_one_name_keep_their_own_runs_also_when_moved(tmp_path, items, blurred_ball):
    for seed, source in ((0, "/monday/a"), (1, "/tuesday/a"), (1, "/archive/tuesday/a")):
        batch = [item("a", blurred_ball(seed=seed), source=source)]
        finish(batch_steps(batch, tmp_path, Saving(overwrite=True)))
    assert [row["folder"] for row in summary(tmp_path)] == ["a", "a~2"]
    assert (load_run(tmp_path / "a").inputs.data == blurred_ball()).all()


def test_a_batch_from_before_the_ledger_is_not_doubled(tmp_path, items):
    old = shutil.copytree(Path(__file__).parent / "files/format-1/run", tmp_path / "cell")
    (tmp_path / "summary.csv").write_text("item,folder,status\ncell,cell,accepted\n")
    finish(batch_steps([item("monday/cell", load_run(old).inputs.data)], tmp_path))
    assert [(row["folder"], row["status"]) for row in summary(tmp_path)] == [("cell", "accepted")]


def test_two_batches_at_once_share_the_work(tmp_path, items, monkeypatch):
    made, save_run = [], saving.save_run
    monkeypatch.setattr(
        saving, "save_run", lambda f, *a, **k: made.append(save_run(f, *a, **k).name)
    )
    first = batch_steps(items[:2], tmp_path)
    next(progress for progress in first if progress.fraction > 0)
    second = batch_steps(items, tmp_path)
    next(progress for progress in second if "Waiting" in progress.stage)
    with ThreadPoolExecutor() as pool:
        rows = [row for done in pool.map(finish, (first, second)) for row in done]
    assert {row.status for row in rows} == {"accepted"}
    assert sorted(made) == sorted(row["item"] for row in summary(tmp_path)) == ["a", "b", "c"]


@pytest.mark.parametrize("delimiter", ",;")
def test_notes_in_the_summary_are_kept(tmp_path, items, blurred_ball, delimiter):
    def lines():
        text = (tmp_path / "summary.csv").read_text("utf-8-sig")
        return list(csv.reader(text.splitlines(), delimiter=delimiter))

    finish(batch_steps(items[:2], tmp_path))
    a, b = summary(tmp_path)
    edited = [["Week 3"], ["my note", *a], ["=1+1", *{**b, "message": "blurry"}.values()]]
    edited += [["control", *{**a, "status": "?"}.values()], [], ["checked by eye"]]
    with (tmp_path / "summary.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(edited)
    finish(batch_steps(items, tmp_path))
    assert lines()[:-1] == edited
    assert lines()[-1][:4] == ["", "c", "c", "accepted"]


@pytest.mark.parametrize("trouble", ["open in Excel", "saved as ANSI"])
def test_rows_wait_while_the_summary_cannot_take_them(tmp_path, items, monkeypatch, trouble):
    def locked(source, target, rename=os.replace):
        if Path(target).name == "summary.csv":
            raise PermissionError(13, "The file is being used by another process")
        rename(source, target)

    finish(batch_steps(items[:1], tmp_path))
    good = (tmp_path / "summary.csv").read_bytes()
    with monkeypatch.context() as patch:
        if trouble == "open in Excel":
            patch.setattr(os, "replace", locked)
        else:
            (tmp_path / "summary.csv").write_bytes(good + b"5 \xb5m")
        assert [row.status for row in finish(batch_steps(items[1:], tmp_path))] == ["accepted"] * 2
    assert (tmp_path / "summary.csv").read_bytes().startswith(good)
    assert (tmp_path / PENDING).read_text("utf-8").count("accepted,") == 2
    (tmp_path / "summary.csv").write_bytes(good)
    finish(batch_steps(items[:1], tmp_path))
    assert [row["item"] for row in summary(tmp_path)] == ["a", "b", "c"]
    assert not (tmp_path / PENDING).exists()


def test_a_corrected_path_replaces_its_error_row(tmp_path, items, blurred_ball):
    finish(batch_steps([Item("a", lambda: 1 / 0, "/mondy/a")], tmp_path))
    finish(batch_steps([item("a", blurred_ball(), source="/monday/a")], tmp_path))
    assert [(row["folder"], row["status"]) for row in summary(tmp_path)] == [("a", "accepted")]
