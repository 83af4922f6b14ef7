"""What measured data say about each proposed change, under any physics.

The field is taken to be two levels plus small deviations, and change i is made to a degree t_i with
a Gaussian prior. Fitting with that prior centred on 0 and on 1 gives t⁰ and t¹. Their difference is
the share of the prior's variance s² that the data leave, and the log likelihood ratio of t = 1
against t = 0 is ((t⁰ + t¹)/2 − ½) / ((t¹ − t⁰) s²). It is 0 where the data are blind, and two fits
serve any number of changes.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage, optimize, sparse, special

from napari_edgerefine.arrays import Array
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import estimate_noise
from napari_edgerefine.problem import Problem
from napari_edgerefine.progress import Job, Progress, checkpoint
from napari_edgerefine.topology.proposals import Change, Proposal

# The priors' deviations in units of the contrast: of a change, a voxel at an edge, and the others.
_CHANGE, _EDGE, _FLAT = 0.5, 0.25, 0.05
_STEPS = 60
_LEAST_LEFT = 0.02
_SUREST_PRIOR = 0.98


def weigh_steps(proposal: Proposal, problem: Problem) -> Job[list[Change]]:
    """The changes, with the data's evidence added to the log odds of each."""
    yield Progress("Asking the data", 0)
    fit, degrees = _Fit(proposal, problem), []
    for centre in (0, 1):
        yield Progress("Asking the data", 0.1 + 0.45 * centre)
        degrees.append(fit.degrees(centre))
    left = np.clip(degrees[1] - degrees[0], _LEAST_LEFT, 1)
    evidence = (np.mean(degrees, axis=0) - 0.5) / (left * _CHANGE**2)
    priors = [change.confidence for change in proposal.changes]
    odds = special.logit(np.clip(priors, 1 - _SUREST_PRIOR, _SUREST_PRIOR)) + evidence
    weighed = zip(proposal.changes, special.expit(odds).tolist(), strict=True)
    return [replace(change, confidence=min(chance, change.ceiling)) for change, chance in weighed]


class _Fit:
    def __init__(self, proposal: Proposal, problem: Problem) -> None:
        self._operator, masks = problem.operator, proposal.base > 0.5
        measured = np.ones(problem.data.shape, bool) if problem.mask is None else problem.mask
        self._data, self._weights = np.where(measured, problem.data, 0), measured.astype(float)
        noise = problem.noise
        if noise is None:
            law = estimate_noise(self._data, problem.mask, problem.noise_model)
            noise = law.deviation(self._data, problem.mask)
        self._weights /= np.where(measured, noise, 1)
        low, contrasts = self._levels(masks)
        self._field = low + np.tensordot(contrasts, masks, 1)
        misfit = np.mean(self._residual(self._field)[measured] ** 2)
        # No model is exact, so all that the levels leave unexplained counts as noise.
        self._weights /= np.sqrt(max(misfit, 1))
        changes = proposal.changes
        steps = [contrasts[c.structure] * np.where(c.values > 0.5, 1, -1) for c in changes]
        rows = np.repeat(np.arange(len(changes)), [len(step) for step in steps])
        entries = np.concatenate(steps), (rows, np.concatenate([c.voxels for c in changes]))
        self._changes = sparse.csr_array(entries, (len(changes), self._field.size))
        edges = ndimage.morphological_gradient(self._field, 3) > 0
        self._slack = np.abs(contrasts).max() * np.where(edges, _EDGE, _FLAT).ravel()
        self._slack[entries[1][1]] = np.abs(contrasts).max() * _FLAT

    def degrees(self, centre: float) -> Array:
        """The fitted degree of each change. Each unknown is in units of its prior's deviation."""
        count = self._changes.shape[0]

        def cost(unknowns: Array) -> tuple[float, Array]:
            checkpoint()
            made = self._changes.T @ (centre + _CHANGE * unknowns[:count])
            field = self._field + (made + self._slack * unknowns[count:]).reshape(self._field.shape)
            predicted, pullback = self._operator.linearise(torch.from_numpy(field).float())
            residual = (predicted.numpy() - self._data) * self._weights
            slope = pullback(torch.from_numpy(residual * self._weights).float()).numpy().ravel()
            gradient = np.concatenate([_CHANGE * (self._changes @ slope), self._slack * slope])
            return float((residual**2).sum() + unknowns @ unknowns) / 2, gradient + unknowns

        start, options = np.zeros(count + self._field.size), {"maxiter": _STEPS, "maxcor": 4}
        found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
        degrees: Array = centre + _CHANGE * found.x[:count]
        return degrees

    def _levels(self, masks: Array) -> tuple[float, Array]:
        """The background's value and each structure's contrast, by Gauss-Newton steps."""
        parts = np.concatenate([np.ones_like(masks[:1]), masks]).astype(np.float32)
        levels = np.zeros(len(parts))
        levels[0] = self._operator.background
        # A nonlinear physics has a background value, which also bounds each step.
        limit = 0.5 * abs(levels[0]) or np.inf
        for _ in range(6 if levels[0] else 2):
            checkpoint()
            probe = 0.05 * np.abs(levels).max() or 1.0
            field = np.tensordot(levels, parts, 1)
            residual = self._residual(field).ravel()
            slopes = [self._residual(field + probe * part).ravel() - residual for part in parts]
            step = probe * np.linalg.lstsq(np.transpose(slopes), -residual)[0]
            levels += step.clip(-limit, limit)
            if np.isfinite(limit):
                levels[0] = max(levels[0], 0.1 * limit)
                levels[1:] = np.maximum(levels[1:], -0.95 * levels[0])
        return float(levels[0]), levels[1:]

    def _residual(self, field: Array) -> Array:
        residual: Array = (self._operator(field) - self._data) * self._weights
        return residual
