import pytest

from napari_edgerefine import Acceptance, InputError
from napari_edgerefine.refinement.verdict.acceptance import band_deviation
from napari_edgerefine.refinement.verdict.checks import run_checks
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit, HeldOut, Pieces, Volumes
from napari_edgerefine.refinement.verdict.rules import Circumstances, Rule, objections

COUNT = 16_000
FOUR = Acceptance(held_out=False)
DEFAULT = Acceptance()


def volumes(above, core=200, outer=400):
    return Volumes((700, 300), (1000 - above, above), (core,), (above,), (outer,))


def faults(acceptance=DEFAULT, *, smooth=1.0, control=1.0, refined=1.0, soft=None, **others):
    def fit(chi):
        return Fit(COUNT, 1.0, COUNT * chi**2, 1.0)

    advantage, win = others.get("advantage"), others.get("win", 1.2)
    held = advantage and HeldOut(100, 500.0, 500.0 * win**2, 10 * advantage, 100.0)
    lost = others.get("lost", 0)
    evidence = Evidence(
        fit(smooth),
        fit(control),
        fit(refined),
        COUNT * (soft or refined) ** 2,
        volumes(others.get("above", 300)),
        held_out=held,
        flat=COUNT * others.get("flat", 20) ** 2,
        pieces=Pieces((9, 1), (9 - lost, 1), (lost, 0), (others.get("gained", 0), 0), 0),
    )
    values, given = others.get("values", (0, 1)), others.get("noise_given", True)
    checks = run_checks(evidence, Circumstances(values, given, **others.get("run", {})), acceptance)
    assert [check.name for check in checks[:4]] == [Rule.FIT, Rule.COST, Rule.BAND, Rule.ORDER]
    assert acceptance.held_out or len(checks) == 4
    return [check.name for check in objections(checks)]


def test_each_of_the_four_rules_refuses_alone():
    assert faults(FOUR, refined=1.09) == []
    assert faults(FOUR, refined=1.11) == [Rule.FIT]
    assert faults(FOUR, smooth=3, control=3, refined=2, soft=1.5) == [Rule.COST]
    assert faults(FOUR, above=530) == [Rule.BAND]
    assert faults(FOUR, values=(1, 0)) == [Rule.ORDER]


def test_an_overfitted_reference_may_be_matched_at_the_noise_level():
    assert faults(FOUR, smooth=0.5, control=0.4, refined=1.05, soft=0.5) == []


def test_the_control_is_the_reference_only_where_the_start_is_not_at_the_noise_floor():
    assert faults(FOUR, smooth=3.2, control=1.6, refined=3.1) == [Rule.FIT]
    assert faults(Acceptance(held_out=False, reference="smooth"), smooth=3.2, refined=3.1) == []
    assert faults(FOUR, smooth=1.09, control=1.0, refined=1.15) == []
    assert faults(FOUR, smooth=1.09, control=1.0, refined=1.15, noise_given=False) == [Rule.FIT]


def test_a_misfit_far_outside_the_noise_refuses_unless_vouched_for():
    assert faults(refined=1.07) == [Rule.NOISE]
    assert faults(refined=1.07, advantage=1) == [Rule.NOISE]
    assert faults(refined=1.07, advantage=3) == []
    assert faults(Acceptance(fit_tolerance=1.3), refined=1.2) == []


def test_held_out_data_decide_when_they_are_clear():
    assert faults(refined=2.0, soft=1.0, advantage=3) == []
    assert faults(advantage=-2) == []
    assert faults(advantage=-4) == [Rule.HELD_OUT]
    assert faults(advantage=9, values=(1, 0)) == [Rule.ORDER]


def test_a_win_must_be_large_and_between_fits_that_explain_the_data():
    assert Rule.FIT in faults(refined=1.5, advantage=9, win=3.23 / 3.21)
    hopeless = {"smooth": 400, "control": 400, "refined": 536, "flat": 2000}
    assert {Rule.FIT, Rule.MODEL} <= set(faults(**hopeless, advantage=9, win=7))


def test_no_win_excuses_a_lost_object_or_an_empty_phase():
    assert faults(advantage=9, lost=1) == [Rule.LOST]
    assert faults(advantage=9, above=0) == [Rule.EMPTY]


def test_a_short_arc_needs_a_held_out_win_and_a_fit_to_the_noise():
    arc = {"scanned": True, "directions": 40 / 180}
    assert faults(advantage=9, run=arc) == []
    assert faults(advantage=1, run=arc) == [Rule.DIRECTIONS]
    assert faults(advantage=9, refined=1.3, run=arc) == [Rule.DIRECTIONS]
    assert faults(run={"scanned": True, "directions": 60 / 180}) == []


def test_free_phases_must_explain_more_of_the_signal():
    misfit = {"smooth": 3, "control": 3, "refined": 3, "flat": 24}
    assert faults(**misfit) == []
    assert faults(**misfit, run={"free": (0, 1)}) == [Rule.MODEL]


def test_a_tie_keeps_only_a_fit_that_is_far_better_than_the_start():
    assert faults(smooth=3, refined=1.3, advantage=-1) == []
    assert Rule.FIT in faults(smooth=1.4, refined=1.3, advantage=-1)
    assert Rule.HELD_OUT in faults(smooth=3, refined=1.3, advantage=-3)


def test_a_misfit_that_is_a_trace_of_the_signal_does_not_refuse():
    assert faults(refined=1.5, flat=500) == []
    assert Rule.FIT in faults(refined=1.5, flat=50)


def test_noise_and_halftones_are_refused():
    assert faults(flat=1.005) == [Rule.OBJECT]
    assert faults(gained=107) == [Rule.GAINED]


def test_the_band_is_measured_on_the_minority_side():
    assert band_deviation(volumes(100)) == pytest.approx(0.5)
    assert band_deviation(volumes(940, core=800, outer=900)) == pytest.approx(0.4)
    assert band_deviation(volumes(0, core=0)) == 1


def test_a_tolerance_below_one_is_refused():
    with pytest.raises(InputError, match="fit_tolerance"):
        Acceptance(fit_tolerance=0.9)


def test_a_large_held_out_loss_refuses_unless_the_start_is_far_worse():
    assert faults(advantage=-1, win=0.95) == [Rule.HELD_OUT]
    assert faults(advantage=-1, win=0.98) == []
    assert faults(advantage=-1, win=0.95, smooth=3) == []


def test_dense_views_forgive_a_larger_trace_of_the_signal():
    assert faults(refined=1.5, flat=50, run={"scanned": True}) == []
    assert Rule.FIT in faults(refined=1.5, flat=50, run={"scanned": True, "directions": 0.9})
