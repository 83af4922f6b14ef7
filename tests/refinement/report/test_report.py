import json

import numpy as np
import pytest

from napari_edgerefine import Acceptance, refine
from napari_edgerefine.files.saved.records import report_from
from napari_edgerefine.metrics import psnr


@pytest.fixture(scope="module")
def scored(blurred_scene):
    problem, smooth, truth = blurred_scene("polygons")
    named = problem.replace(spacing=(0.5, 0.5), unit="µm", notes=["From <b>a|b</b>.tif"])
    return refine(named, smooth, truth=truth, acceptance=Acceptance(always_hold_out=True)), truth


def test_figures_match_the_arrays(scored, blurred_scene):
    (outcome, truth), problem = scored, blurred_scene("polygons")[0]
    report = outcome.report
    residual = problem.data - problem.operator(outcome.candidate)
    assert report.fits["refined"].rmse == pytest.approx(np.sqrt(np.mean(residual**2)), rel=1e-4)
    relative = np.linalg.norm(residual) / np.linalg.norm(problem.data)
    assert report.fits["refined"].relative_rmse == pytest.approx(relative, rel=1e-4)
    assert report.phase_volumes == pytest.approx(0.25 * outcome.shares.sum((1, 2)))
    assert report.metrics["refined"]["psnr"] == pytest.approx(psnr(outcome.candidate, truth))
    assert report.betti["refined"] == (4, 0)


def test_survives_json(scored):
    report = scored[0].report
    assert report_from(json.loads(report.to_json())) == report


def test_markdown_leads_with_the_verdict_and_lists_every_check(scored):
    report = scored[0].report
    text = report.to_markdown()
    assert text.split("\n\n")[1].startswith("**Accepted")
    for words in (*(check.name for check in report.checks), "Area (µm²)", "Edge-F1", "estimated"):
        assert words in text


def test_users_text_stays_text(scored):
    report = scored[0].report
    assert r"From \<b\>a\|b\</b\>.tif" in report.to_markdown()
    assert "From &lt;b&gt;a|b&lt;/b&gt;.tif" in report.to_html()


def test_evidence_adds_up(scored):
    evidence = scored[0].report.evidence
    doubled = evidence + evidence
    assert doubled.refined.chi == pytest.approx(evidence.refined.chi)
    assert doubled.volumes.refined == tuple(2 * count for count in evidence.volumes.refined)
    assert doubled.held_out.advantage == pytest.approx(evidence.held_out.advantage * 2**0.5)


def test_it_opens_with_the_findings_and_ends_with_the_methods(scored):
    report = scored[0].report
    titles = [line[3:] for line in report.to_markdown().splitlines() if line.startswith("## ")]
    assert [*titles[:3], titles[-1]] == ["Measured in the region", "Blur", "Checks", "Methods"]
    for words in ("level set", "σ (y, x) = 1, 1 µm, as given", "smoothness 1.0", "hold out True"):
        assert words in report.methods


def test_phases_have_names_and_grey_values_no_exponent(blurred_scene):
    problem, smooth, _ = blurred_scene("polygons")
    bright = problem.replace(data=20_000 + 30_000 * problem.data)
    text = refine(bright, 20_000 + 30_000 * smooth).report.to_markdown()
    assert "| background |" in text
    assert "porosity" not in text
    assert "e+0" not in text
