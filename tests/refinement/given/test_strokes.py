import numpy as np
import pytest

from napari_edgerefine import Settings, correct, load_run, operators, painted, save_run
from napari_edgerefine.pipeline import corrected_steps, painted_run, run_steps
from napari_edgerefine.progress import finish
from napari_edgerefine.refinement.given.strokes import renumbered, strokes_between
from napari_edgerefine.settings import Inputs


@pytest.fixture(scope="module")
def run(cells):
    """Object 3 has no label, and 40 and 41 have one between them."""
    labels = np.where(cells.rough == 41, 40, cells.rough) * (cells.rough != 3)
    return finish(
        run_steps(Settings(physics=operators.BlurPhysics()), Inputs(cells.image, labels=labels))
    )


def areas(outcome):
    table = outcome.table()
    return dict(zip(table["object"].tolist(), table["area"], strict=True))


def test_numbers_follow_the_paint(run):
    outcome, objects = run.outcome, run.outcome.objects.copy()
    objects[objects == 12] = 0
    objects[2:6, 70:80] = 9
    edited = painted(outcome, objects)
    before = areas(outcome)
    assert areas(edited) == {9: 40, 40: before[40], 70000: before[70000]}
    assert edited.report.phase_volumes[1] == pytest.approx(sum(areas(edited).values()), rel=1e-4)
    assert edited.table()["painted"].tolist() == [True, False, False]
    assert edited.labels_at(2)[5:11, 141:159].all()
    assert 12 in outcome.objects


def test_a_dab_grows_an_erased_object_stays_away_and_a_cut_divides(run, cells, tmp_path):
    objects = run.outcome.objects.copy()
    objects[14:18, 16:19] = 2
    objects[objects == 12] = 0
    objects[35:, 29] = 0
    strokes = painted_run(run, objects).inputs.strokes
    corrected = finish(corrected_steps(run, strokes))
    found = areas(corrected.outcome)
    assert list(found) == [2, 40, 70000, 70001]
    assert found[2] == pytest.approx(cells.areas[0], rel=0.02)
    assert [found[40], found[70001]] == pytest.approx(cells.areas[2:4], rel=0.08)

    saved = load_run(save_run(tmp_path / "run", corrected))
    assert areas(saved.outcome) == found
    again = finish(run_steps(saved.settings, saved.inputs))
    assert np.array_equal(again.outcome.objects, corrected.outcome.objects)


def test_a_dab_of_another_id_takes_its_side_of_a_neck_and_one_on_nothing_is_flagged(run, cells):
    objects = run.outcome.objects.copy()
    objects[51:54, 36:39] = 41
    objects[30:33, 70:73] = 1
    outcome = correct(run.outcome, strokes_between(run.outcome.objects, objects))
    found, table = areas(outcome), outcome.table()
    assert [found[40], found[41]] == pytest.approx(cells.areas[2:4], rel=0.06)
    assert found[1] == 9
    assert table["object"][~table["supported"]].tolist() == [1]


def test_strokes_find_their_object_after_it_got_another_number():
    before = np.array([[1, 1, 0, 0, 0, 0, 2, 0, 0]])
    strokes = strokes_between(before, np.array([[1, 1, 1, 0, 0, 0, 2, 0, 3]]))
    now = renumbered(strokes, np.array([[3, 3, 0, 0, 0, 0, 1, 0, 0]]))
    assert now.clip(0).tolist() == [[0, 0, 3, 0, 0, 0, 0, 0, 4]]
