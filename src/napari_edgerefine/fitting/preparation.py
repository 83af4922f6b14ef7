"""From a user's problem to an objective: units, noise, nuisances and default weights."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.devices import choose_device
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.data.counting import CountingNoise
from napari_edgerefine.fitting.data.fidelity import DataFidelity
from napari_edgerefine.fitting.data.noise import Noise
from napari_edgerefine.fitting.data.noise_law import FLOOR, NoiseLaw, estimate_noise
from napari_edgerefine.fitting.data.nuisance import Nuisance
from napari_edgerefine.fitting.data.response import DetectorResponse, Drift, match_units
from napari_edgerefine.fitting.data.rings import RingRecord, Rings
from napari_edgerefine.fitting.data.saturation import Saturation
from napari_edgerefine.fitting.data.shared_errors import CommonFactor, SharedErrors
from napari_edgerefine.fitting.data.sharpness import Sharpness
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.sensitivity import noise_gradient
from napari_edgerefine.memory import estimate_bytes
from napari_edgerefine.operators.base import LinearOperator, Operator
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.problem import Problem

#: Shares of the gradient of pure noise: enough to keep an ill-posed fit in check, and
#: enough to flatten the noise itself.
TV_LEAST, TV_MOST = 0.17, 0.8
#: What a voxel face of a full-contrast edge plausibly costs, in half squared noise deviations.
#: Without this, very noisy scenes lose 1.4 dB.
TV_PLAUSIBLE = 0.9
#: The share of a hazy stack that is taken for its background.
_DARKEST = 0.02


#: Every kind of record that `Nuisance.fit` returns, so that saved runs can be read back.
FittedNuisance: TypeAlias = DetectorResponse | RingRecord | Sharpness


@dataclass(frozen=True)
class Instrument:
    """What a run derives from the data. `noise` is None where the problem gives its own."""

    noise: NoiseLaw | None
    nuisances: tuple[FittedNuisance, ...]
    tv: float


def prepare(
    problem: Problem,
    field: Array,
    span: tuple[float, float],
    device: str,
    *,
    known: Instrument | None = None,
    reconstructed: bool = True,
    saturated: Array | None = None,
    law: NoiseLaw | None = None,
    crisp: bool = True,
) -> tuple[Objective, NoiseLaw | None]:
    """The objective at `field`, in units in which `span` has length one, and the estimated noise.

    `known` replaces everything that would be estimated, and `law` the noise.
    Unless `field` was `reconstructed` from
    the data, it tells nothing about the detector or the noise.
    """
    operator = problem.operator
    # A response that is not affine depends on where the field's zero lies.
    shifts = isinstance(operator, LinearOperator) and not _drifts(problem)
    units = Units(span[0] if shifts else 0.0, span[1] - span[0])
    where = device_for(operator, field, units, device)
    anchor = units.tensor(field, where)
    data_origin = _data_origin(operator, units, field if reconstructed else None, where)
    if known is None:
        nuisances = _nuisances(problem, anchor if reconstructed else None, units, data_origin)
        if not crisp:  # A free field and the views' sharpness would trade against each other.
            nuisances = tuple(each for each in nuisances if not isinstance(each, Sharpness))
    else:
        nuisances = tuple(each for each in known.nuisances if not isinstance(each, RingRecord))
    if operator.has_views and problem.response != "none":
        gain = math.prod(nuisance.affine()[0] for nuisance in nuisances)
        rings = Rings.of(problem.data, problem.mask, gain, where, warily=not reconstructed)
        if rings is not None:
            nuisances += (rings.under_symmetry() if operator.has_symmetric_mean() else rings,)
    shared = None
    if isinstance(operator, FactoredOperator):
        shared = operator.errors(problem.data, problem.mask)
        problem = problem if problem.noise is not None else problem.replace(noise=shared.deviation)
    law = known.noise if known is not None else law
    if law is None and problem.noise is None:
        law = _noise_law(problem, field if reconstructed else None)

    data_unit = units.scale
    for gain, offset in (nuisance.affine() for nuisance in nuisances):
        data_origin, data_unit = offset + gain * data_origin, gain * data_unit
    data = np.subtract(problem.data, data_origin, dtype=np.float64)
    data = np.divide(data, data_unit, out=np.empty(data.shape, np.float32))
    if problem.mask is not None:
        data[~problem.mask] = 0.0
    if saturated is not None:
        nuisances = (*nuisances, Saturation(torch.from_numpy(saturated).to(where)))
    noise = _noise(
        problem, law, data_origin, data_unit, where, operator.grid_error() * reconstructed
    )
    if shared is not None:
        modes = torch.tensor(shared.modes / data_unit, dtype=torch.float32, device=where)
        noise = SharedErrors(noise.weight.expand(data.shape), modes.flatten(1))
        nuisances = (*nuisances, CommonFactor())
    low, high = problem.bounds
    misfit = DataFidelity(
        operator,
        units,
        torch.from_numpy(data).to(where),
        noise,
        (
            -math.inf if low is None else units.inside(low),
            math.inf if high is None else units.inside(high),
        ),
        nuisances,
        data_origin,
        data_unit,
    )
    tv = problem.tv if known is None else known.tv
    gradient = noise_gradient(misfit, anchor)
    objective = Objective(
        misfit,
        anchor,
        tuple(side / min(problem.spacing) for side in problem.spacing),
        default_tv(gradient) if tv is None else tv * units.scale,
        problem.l1 * units.scale,
        None if problem.support is None else torch.from_numpy(problem.support).to(where),
        min(max(units.inside(span[0]), misfit.bounds[0]), misfit.bounds[1]),
        gradient,
    )
    return objective, law


def _drifts(problem: Problem) -> bool:
    return problem.response != "none" and "hardening" in (
        problem.response,
        problem.operator.response,
    )


def _nuisances(
    problem: Problem, field: torch.Tensor | None, units: Units, baseline: float | Array
) -> tuple[Nuisance, ...]:
    """Those that the physics allows and the user wants, started from a reconstructed `field`."""
    forced, drifts = problem.response != "auto", _drifts(problem)
    choice = problem.response if forced else problem.operator.response
    response = DetectorResponse()
    if field is not None and choice != "none":
        with torch.no_grad():
            predicted = problem.operator.forward(field * units.scale).cpu().numpy().astype(float)
        predicted += baseline
        response = match_units(
            problem.data, predicted, problem.mask, forced=forced, offset=not drifts
        )
        if problem.operator.dark_level:  # Haze reaches even the darkest patch.
            darkest = predicted <= np.quantile(predicted, _DARKEST)
            left = problem.data - response.gain * predicted
            darkest &= True if problem.mask is None else problem.mask
            response = replace(response, offset=float(left[darkest].sum() / max(darkest.sum(), 1)))
    if not drifts:
        return (response,)
    data = problem.data if problem.mask is None else np.where(problem.mask, problem.data, 0)
    hardens = choice == "hardening" and field is not None
    drift = Drift.of(data, response.gain, hardens=hardens, forced=forced)
    if not forced and not problem.operator.shows_background(problem.data, problem.mask):
        drift = replace(drift, lowest=0.0, highest=0.0)
    if field is None or not problem.operator.has_views:
        return (drift,)
    return drift, Sharpness(grid_error=problem.operator.grid_error())


def default_tv(gradient: float) -> float:
    return max(TV_LEAST * gradient, min(TV_MOST * gradient, TV_PLAUSIBLE))


def device_for(operator: Operator, field: Array, units: Units, name: str) -> torch.device:
    """The device to fit on, tried with the operator and its pullback at `field`."""

    def trial(device: torch.device) -> torch.Tensor:
        values = units.tensor(field, device) * units.scale + units.origin
        predicted, pullback = operator.linearise(values)
        return pullback(predicted / predicted.abs().max().clamp(min=1e-30))

    return choose_device(name, trial, estimate_bytes(operator))


def _data_origin(
    operator: Operator, units: Units, field: Array | None, device: torch.device
) -> float | Array:
    """The data of a field that is zero in working units."""
    beyond = operator.dark_level
    if beyond and field is not None:  # A reconstruction need not be in the data's units.
        beyond = float(np.quantile(field, _DARKEST))
    lit = units.origin - beyond
    return beyond + lit * _flat_response(operator, device) if lit else beyond


def _flat_response(operator: Operator, device: torch.device) -> float | Array:
    """The data of a field of ones; exactly one where rounding alone makes it differ."""
    flat: Array = operator.forward(torch.ones(operator.shape, device=device)).cpu().numpy()
    return 1.0 if np.abs(flat - 1).max() < 1e-5 else flat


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


def _noise(
    problem: Problem,
    law: NoiseLaw | None,
    origin: float | Array,
    data_unit: float,
    device: torch.device,
    least: float,
) -> Noise:
    """`least` is the deviation that the voxel grid adds, in working units."""
    noise = problem.noise if law is None else law.deviation(problem.data, problem.mask)
    assert noise is not None
    noise = np.hypot(noise, least * data_unit) if least else noise
    if problem.mask is not None:
        noise = np.where(problem.mask, noise, np.inf)
    weight = np.array((data_unit / np.asarray(noise, np.float64)) ** 2, np.float32)
    weights = torch.from_numpy(weight).to(device)
    if law is None or not law.counted or np.ndim(origin):
        return Noise(weights)
    zero = law.dark - law.sigma**2 / law.slope
    return CountingNoise(weights, law.slope / data_unit, (zero - float(origin)) / data_unit)
