"""From a user's problem to an objective: units, noise, detector response and default weights."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.fidelity import DataFidelity, Units
from napari_edgerefine.fitting.data.noise import FLOOR, NoiseLaw, estimate_noise
from napari_edgerefine.fitting.data.nuisance import DetectorResponse, Drift, match_units
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.operators.base import LinearOperator, Operator
from napari_edgerefine.problem import Problem

#: Shares of the force that noise exerts on a voxel: enough to keep an ill-posed fit in check, and
#: enough to flatten the noise itself.
TV_LEAST, TV_MOST = 0.17, 0.8
#: What a voxel face of a full-contrast edge plausibly costs, in half squared noise deviations.
TV_PLAUSIBLE = 0.9


@dataclass(frozen=True)
class Instrument:
    """What a run derives from the data. `noise` is None where the problem gives its own."""

    noise: NoiseLaw | None
    response: DetectorResponse
    tv: float


def prepare(
    problem: Problem,
    field: Array,
    span: tuple[float, float],
    device: str,
    *,
    known: Instrument | None = None,
    reconstructed: bool = True,
) -> tuple[Objective, NoiseLaw | None]:
    """The objective at `field`, in units in which `span` has length one, and the estimated noise.

    `known` replaces everything that would be estimated. Unless `field` was `reconstructed` from
    the data, it tells nothing about the detector or the noise.
    """
    operator = problem.operator
    choice = operator.response if problem.response == "auto" else problem.response
    drifts = "hardening" in (choice, operator.response) and choice != "none"
    shifts = isinstance(operator, LinearOperator) and not drifts
    units = Units(span[0] if shifts else 0.0, span[1] - span[0])
    where = choose_device(device, lambda place: _try(operator, units.tensor(field, place), units))
    anchor = units.tensor(field, where)
    baseline: float | Array = 0.0
    if units.origin:
        baseline = units.origin * _flat_response(operator, where)

    fixed = DetectorResponse() if known is None else known.response
    if known is None and reconstructed and choice != "none":
        forced = problem.response != "auto"
        predicted = _predict(operator, anchor, units)
        predicted += baseline
        fixed = match_units(problem.data, predicted, problem.mask, forced=forced, offset=not drifts)
        del predicted
    law = known.noise if known is not None else None
    if law is None and problem.noise is None:
        law = _noise_law(problem, field if reconstructed else None)

    data_origin = fixed.offset + fixed.gain * baseline
    data = np.subtract(problem.data, data_origin, dtype=np.float64)
    data = np.divide(data, fixed.gain * units.scale, out=np.empty(data.shape, np.float32))
    if problem.mask is not None:
        data[~problem.mask] = 0.0
    drift = None
    if drifts and known is None:
        hardens = choice == "hardening" and reconstructed
        lowest = min(float(data.mean(axis=0).min()), 0.0)
        drift = Drift(_pivot(data) if hardens else None, lowest, forced=problem.response != "auto")
    low, high = problem.bounds
    misfit = DataFidelity(
        operator,
        units,
        torch.from_numpy(data).to(where),
        _weight(problem, law, fixed.gain * units.scale).to(where),
        (
            -math.inf if low is None else units.inside(low),
            math.inf if high is None else units.inside(high),
        ),
        fixed,
        drift,
        data_origin,
    )
    tv = problem.tv if known is None else known.tv
    force = misfit.noise_gradient(anchor)
    objective = Objective(
        misfit,
        anchor,
        tuple(side / min(problem.spacing) for side in problem.spacing),
        _default_tv(force) if tv is None else tv * units.scale,
        problem.l1 * units.scale,
        None if problem.support is None else torch.from_numpy(problem.support).to(where),
        min(max(units.inside(span[0]), misfit.bounds[0]), misfit.bounds[1]),
        force,
    )
    return objective, law


def _default_tv(noise_gradient: float) -> float:
    return max(TV_LEAST * noise_gradient, min(TV_MOST * noise_gradient, TV_PLAUSIBLE))


def _try(operator: Operator, field: torch.Tensor, units: Units) -> None:
    predicted, pullback = operator.linearise(field * units.scale + units.origin)
    pullback(predicted).cpu()


def _predict(operator: Operator, field: torch.Tensor, units: Units) -> Array:
    with torch.no_grad():
        predicted: Array = operator.forward(field * units.scale).cpu().numpy().astype(np.float64)
    return predicted


def _flat_response(operator: Operator, device: torch.device) -> float | Array:
    """The data of a field of ones; exactly one where rounding alone makes it differ."""
    flat: Array = operator.forward(torch.ones(operator.shape, device=device)).cpu().numpy()
    return 1.0 if np.abs(flat - 1).max() < 1e-5 else flat


def _pivot(data: Array) -> float | None:
    """The thickness at which hardening changes nothing: `p (p − pivot)` is orthogonal to `p`."""
    thickness = np.maximum(data, 0, dtype=np.float64)
    return float((thickness**3).sum() / (thickness**2).sum()) if thickness.any() else None


def _noise_law(problem: Problem, field: Array | None) -> NoiseLaw:
    law = estimate_noise(problem.data, problem.mask, problem.noise_model)
    if not law.sigma:
        raise InputError("The data are constant, so there is nothing to fit. Pick the measurement.")
    operator = problem.operator
    if field is None or operator.response != "none" or not operator.checks_physics:
        return law
    from scipy import ndimage

    # Under unknown physics even a smooth field may give rough data, which would pass for noise.
    rough = estimate_noise(operator(ndimage.gaussian_filter(field, 1.0)), problem.mask, "gaussian")
    if rough.sigma < 0.5 * law.sigma:
        return law
    measured = slice(None) if problem.mask is None else problem.mask
    residual = (problem.data - operator(field))[measured].astype(np.float64)
    floor = FLOOR * float(problem.data[measured].std(dtype=np.float64))
    sigma = max(math.sqrt(np.mean(residual**2)), floor)
    return NoiseLaw(sigma) if sigma < law.sigma else law


def _weight(problem: Problem, law: NoiseLaw | None, data_unit: float) -> torch.Tensor:
    noise = problem.noise if law is None else law.deviation(problem.data, problem.mask)
    assert noise is not None
    if problem.mask is not None:
        noise = np.where(problem.mask, noise, np.inf)
    return torch.from_numpy(np.array((data_unit / np.asarray(noise, np.float64)) ** 2, np.float32))
