"""Objects in a tank, from the file to the verdict."""

import numpy as np
import pytest
import torch
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

from napari_edgerefine import InputError, Problem, open_problem, reconstruct, refine
from napari_edgerefine.cli import app
from napari_edgerefine.files.saved.runs import load_run
from napari_edgerefine.reconstruction.smooth import flat_objective
from napari_edgerefine.refinement.verdict.misfit_map import MisfitMap


def refined(problem):
    return refine(problem, reconstruct(problem), levels="auto")


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


@pytest.mark.parametrize("contrasts", [(-1, 1), (0, 0.99), (-0.5, 0)])
def test_the_sides_that_hold_objects_are_found(tank_file, contrasts):
    path, truth = tank_file(*contrasts)
    outcome = refined(open_problem(path, size=64))
    expected = sorted({0, *contrasts})
    assert outcome.accepted
    np.testing.assert_allclose(outcome.report.phase_values, expected, atol=0.12)
    for phase, value in enumerate(expected):
        assert dice(outcome.labels == phase, np.isclose(truth, value)) > 0.85


def test_noise_at_the_wall_is_no_misfit(tank_file):
    objective = flat_objective(open_problem(tank_file(0, 0)[0], size=64), "cpu")
    noise = torch.randn(objective.misfit.data.shape, generator=torch.Generator().manual_seed(1))
    assert MisfitMap(objective, objective.anchor, noise).scores.abs().max() < 6


def test_water_alone_is_refused(tank_file):
    assert not refined(open_problem(tank_file(0, 0)[0], size=32)).accepted


def test_readings_in_another_order_are_refused(tank_file):
    problem = open_problem(tank_file(-1, 1)[0], size=32)
    swapped = problem.data[:, [0, 1, 2, 3, 9, 5, 6, 7, 8, 4, *range(10, 15)]]
    assert not refined(Problem(swapped, problem.operator)).accepted
    with pytest.raises(InputError, match="same unit"):
        refined(Problem(1000 * problem.data, problem.operator))


def test_the_command_line_saves_a_run_that_can_be_repeated(tank_file, tmp_path):
    path, _ = tank_file(-1, 1, dropped=2)
    quick = ["--set", "physics.size=32", "--set", "acceptance.held_out=false"]
    for source, out in ((path, "run"), (tmp_path / "run", "again")):
        line = ["refine", str(source), "--out", str(tmp_path / out), *quick]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    run, again = load_run(tmp_path / "run"), load_run(tmp_path / "again")
    assert len(run.outcome.shares) == 3
    assert (run.spacing, run.unit) == ((230 / 32,) * 2, "mm")
    assert (run.outcome.labels == again.outcome.labels).mean() > 0.995


def test_a_missing_or_foreign_empty_tank_is_named(tank_file):
    path, _ = tank_file(-1, 0)
    reference = path.with_name("ref.mat")
    empty = loadmat(reference)
    savemat(reference, {"Injref": 2 * empty["Injref"], "Uelref": empty["Uelref"]})
    with pytest.raises(InputError, match="other currents"):
        open_problem(path)
    reference.unlink()
    with pytest.raises(InputError, match=r"no ref\.mat beside"):
        open_problem(path)


def test_a_measured_target_is_found_where_its_photograph_shows_it(shared):
    folder = shared / "data" / "tank"
    outcome = refined(open_problem(folder / "data1.mat"))
    truth = loadmat(folder / "true1.mat")["truth"][1::2, 1::2]
    assert outcome.accepted
    assert min(dice(outcome.labels == 0, truth == 1), dice(outcome.labels == 2, truth == 2)) > 0.9
