"""nefi's side of the seven instruments: its scenes, smooth starts and refinements.

Arrays here are in nefi's axis order, (x, y, z). Each is computed once and kept under `results/`.
"""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from nefi.measurement import Measurement
from nefi.solve.refine import refine_defaults
from nefi.solve.result import Result
from nefi.viz._instances import resolve_instance
from nefi.viz.multiphysics import run_instance_smoke

CACHE = Path(__file__).parent / "results" / "instruments" / "nefi"

# nefi's wheel holds the smoke presets of the volumes. The two 2-D ones are only in its repository.
SMOKE = {
    "thermal_tomography": {},
    "ct3d": {},
    "deconvolution3d": {},
    "dot3d": {},
    "photoacoustic3d": {},
    "eit": {"n": 24, "n_patterns": 12, "contrast": (8.0, 12.0), "n_octaves": 3, "lr": 0.01}
    | {"steps": (200, 400)},
    "deconvolution": {"n": 32, "psf_sigma": 0.04, "hidden": 64, "depth": 3, "n_octaves": 5}
    | {"steps": (150, 300)},
}
MODES = {
    "continue": "continue",
    "level_set": "levelset",
    "phase_field": "phasefield",
    "tv_sharpen": "tv_sharpen",
}


@dataclass(frozen=True)
class PeerResult:
    candidate: np.ndarray
    accepted: bool
    seconds: float


class PeerScene:
    """One scene of one nefi instance, with the smooth start that nefi finds for it."""

    def __init__(self, name, seed):
        self.name, self.seed = name, seed
        self.instance, _ = resolve_instance(name, overrides=SMOKE[name])
        arrays = self._cached("scene", self._simulate, recompute=False)
        self.data, self.truth, self.smooth = arrays["data"], arrays["truth"], arrays["smooth"]
        self.mask, self.noise = arrays.get("mask"), arrays.get("noise")

    def measurement(self):
        mask = None if self.mask is None else torch.tensor(self.mask)
        noise = self.noise
        if noise is not None:
            noise = torch.tensor(noise) if noise.ndim else float(noise)
        return Measurement(torch.tensor(self.data), mask, noise)

    def problem(self):
        return self.instance.build_problem(self.measurement())

    def bounds(self):
        """The range to which nefi holds the field."""
        head = self.instance.heads()[self.problem().operator.primary]
        return getattr(head, "lo", 0.0), getattr(head, "hi", None)

    def phases(self):
        """The levels and the free phases that nefi starts from."""
        defaults = refine_defaults(self.instance)
        levels = defaults["levels"]
        return 2 if levels == "auto" else levels, defaults.get("free_phases", ())

    def refined(self, method, recompute=False):
        """nefi's refinement by the counterpart of one of our methods, with its own defaults."""
        arrays = self._cached(method, lambda: self._refine(MODES[method]), recompute)
        return PeerResult(arrays["candidate"], bool(arrays["accepted"]), float(arrays["seconds"]))

    def _simulate(self):
        # nefi runs a tenth of its full budget but no less than a preset; the 2-D steps are presets.
        budget = 1.0 if SMOKE[self.name] else 0.1
        entry = run_instance_smoke(
            self.name,
            budget_scale=budget,
            max_steps=600,
            device="cpu",
            seed=self.seed,
            overrides=SMOKE[self.name],
        )
        if entry.status != "ok":
            raise RuntimeError(entry.traceback)
        run = entry.run
        field = run.problem.operator.primary
        arrays = {
            "data": run.measurement.data,
            "mask": run.measurement.mask,
            "noise": run.measurement.noise_std,
            "truth": run.gt[field],
            "smooth": run.result.fields[field],
        }
        return {key: np.asarray(value) for key, value in arrays.items() if value is not None}

    def _refine(self, mode):
        problem = self.problem()
        field = problem.operator.primary
        fields = {field: torch.tensor(self.smooth)}
        with torch.no_grad():
            start = Result(fields, fields, problem.operator(fields), {})
        began = time.perf_counter()
        _, report = self.instance.refine(
            start, problem.measurement, problem=problem, mode=mode, device="cpu"
        )
        seconds = time.perf_counter() - began
        candidate = report.candidate.fields[field].numpy()
        return {"candidate": candidate, "accepted": report.accepted, "seconds": seconds}

    def _cached(self, part, compute, recompute):
        path = CACHE / f"{self.name}-{self.seed}-{part}.npz"
        if recompute or not path.exists():
            arrays = compute()
            CACHE.mkdir(parents=True, exist_ok=True)
            np.savez(path, **arrays)
        with np.load(path) as stored:
            return dict(stored)
