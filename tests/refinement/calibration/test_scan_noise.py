import numpy as np
import pytest

from napari_edgerefine import Continue, Problem, operators, reconstruct, refine, samples


def test_the_truth_of_a_sparse_scan_fits_at_the_estimated_noise():
    sample = samples.load("ct")
    report = refine(sample.problem(), sample.smooth, truth=sample.truth).report
    assert report.fits["truth"].chi == pytest.approx(1, abs=0.1)
    assert report.accepted


@pytest.mark.parametrize("photons", [2, 5])
def test_so_does_that_of_a_few_photons(photons):
    scene = samples.scene("blobs", (96, 96))
    counts = np.random.default_rng(0).poisson(0.05 + photons * samples.blurred(scene, 2.0))
    problem = Problem(counts, operators.Blur.gaussian(counts.shape, 2.0))
    truth = 0.05 + photons * scene.truth
    # This method keeps the Poisson likelihood, where others may fit a spectrum to the noise.
    report = refine(problem, reconstruct(problem), Continue(), truth=truth).report
    assert report.fits["truth"].chi == pytest.approx(1, abs=0.05)
