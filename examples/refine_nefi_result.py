"""Refine a result of nefi (`pip install nefi==0.1.2`) under nefi's own operator."""

import nefi
import numpy as np
import torch
from nefi.instances.deconvolution import Deconvolution

from napari_edgerefine import LevelSet, Problem, metrics, operators, refine


def as_problem(theirs, result, name, bounds):
    """A problem in the field `name`. Other fields and nuisance parameters keep their values."""
    others = {key: field.detach() for key, field in result.fields.items()}
    operator = operators.Function(
        others[name].shape,
        lambda field: theirs.operator(others | {name: field}),
        name=theirs.name,
        background=float(others[name].median()),
    )
    measured = theirs.measurement
    return Problem(
        measured.data.numpy(),
        operator,
        noise=None if measured.noise_std is None else np.asarray(measured.noise_std),
        mask=None if measured.mask is None else measured.mask.numpy(),
        bounds=bounds,
        spacing=theirs.domain.spacing(),
    )


def main():
    instance = Deconvolution(n=32, psf_sigma=0.04, hidden=64, depth=3, n_octaves=5, steps=(80, 120))
    truth, measurement = instance.make_measurement(seed=0)
    torch.manual_seed(0)
    theirs = instance.build_problem(measurement)
    result = nefi.invert(theirs, device="cpu")

    smooth = result.fields["x"].numpy()
    problem = as_problem(theirs, result, "x", bounds=(0, None))
    outcome = refine(problem, smooth, LevelSet(free_phases=(1,)))
    before, after = (metrics.psnr(field, truth["x"].numpy()) for field in (smooth, outcome.field))
    print(f"{outcome.report.verdict}\nPSNR {before:.1f} dB → {after:.1f} dB")
    return outcome, before, after


if __name__ == "__main__":
    main()
