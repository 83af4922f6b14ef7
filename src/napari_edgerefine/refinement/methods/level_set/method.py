"""The level set, which is the default method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.priors import TotalVariation
from napari_edgerefine.imaging.survey import Sketch
from napari_edgerefine.operators.factored import FactoredOperator
from napari_edgerefine.options import option
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement.methods.base import Candidate, PhaseMethod, Task, check_indices
from napari_edgerefine.refinement.methods.level_set import (
    first_functions,
    inclusions,
    linear,
    nested,
    neural,
    nonlinear,
    sketched,
    varying,
)
from napari_edgerefine.refinement.methods.level_set.bending import BendingPrior
from napari_edgerefine.refinement.methods.level_set.model import MultiphaseLevelSet
from napari_edgerefine.refinement.methods.level_set.unseen import remove_unseen
from napari_edgerefine.refinement.methods.tuning import FREE_BENDING, PERIMETER
from napari_edgerefine.refinement.phases.choice import Mode

PLAIN_STEPS, HAZY_STEPS = 200, 30


@dataclass(frozen=True, kw_only=True)
class LevelSet(PhaseMethod):
    """Phases bounded by crisp interfaces that move by fractions of a voxel.

    The regular representation has a function `φ_j` per interface, and any phases can meet [1]::

        x = V₀ + H₁ · (V₁ − V₀ + H₂ · (V₂ − V₁ + …)),    H_j = H(φ_j / |∇φ_j|)

    `H` is a smoothstep about a voxel wide. `V_j` is one value, or a field for the `free_phases`.
    With the cosine coefficients `c_jk` of `φ_j`, and `φ_j` at unit slope on its interface, the fit
    minimises::

        ½ |(prediction(x) − data) / noise|² + ½ smoothness · Σ c_jk² / S_j(k) + perimeter · TV(x)

    `S_j` is a Matérn spectrum [2] whose length is the interface's feature size, which makes the
    second term a cost of bending. The start is the convex relaxation [3], in which phases can
    appear anywhere. Linear physics then gets Nesterov steps, and nonlinear physics L-BFGS.

    "grid" is the plain method: one function with a value per voxel, started from the smooth field,
    with nested phases. "neural" is the same with a coordinate network.

    References
    ----------
    [1] A variant of Vese and Chan, Int. J. Computer Vision 50, 271–293, 2002.
    [2] Dunlop, Iglesias and Stuart, Statistics and Computing 27, 1555–1584, 2017.
    [3] Chan, Esedoğlu and Nikolova, SIAM J. Applied Mathematics 66, 1632–1648, 2006.
    """

    key = "level_set"
    title = "Level set"

    free_phases: tuple[int, ...] = ()
    smoothness: float = option(
        1.0,
        "Multiplies the cost of bending an interface. Lower it to keep more corners and detail.",
        label="Smoothness",
        minimum=0.0,
        maximum=1e4,
    )
    representation: Literal["regular", "grid", "neural"] = option(
        "regular",
        "Regular: smooth interfaces from a convex start, and phases in any order. Grid: the plain "
        "nested level set. Neural: the nested level set as a coordinate network.",
        label="Representation",
        rare=True,
    )
    render: Literal["area", "point"] = option(
        "area",
        "Area gives a voxel on an interface its share of each phase; point samples its centre.",
        label="Rendering",
        rare=True,
    )
    perimeter: float | Literal["auto"] = option(
        "auto",
        "The cost of one voxel face of interface, in units of half a squared noise deviation.",
        label="Perimeter",
        minimum=0.0,
        maximum=1e9,
        rare=True,
    )

    def check_phases(self, count: int) -> None:
        super().check_phases(count)
        check_indices("free_phases", self.free_phases, count)
        if both := set(self.free_phases) & set(self.fixed_phases):
            raise InputError(f"Phase {min(both)} is both fixed and free; choose one.")

    def mode(self, phase: int) -> Mode:
        return "free" if phase in self.free_phases else super().mode(phase)

    @property
    def hides_false_prior(self) -> bool:
        return self.representation != "regular"

    @property
    def takes_sketch(self) -> bool:
        return self.representation == "regular" and not self.free_phases

    def pilot(self) -> LevelSet:
        return replace(self, smoothness=1.0, perimeter="auto")

    def unused(self) -> frozenset[str]:
        return frozenset() if self.representation == "regular" else frozenset({"smoothness"})

    def sharpen(self, task: Task) -> Job[Candidate]:
        if self.takes_sketch and isinstance(task.objective.misfit.operator, FactoredOperator):
            point = self.render == "point"
            return inclusions.sharpen(
                task, self.learned(task), self.smoothness, self.steps, point=point
            )
        if self.takes_sketch and task.varying:
            return self._varying(task)
        if self.representation == "regular":
            return self._regular(task) if task.sketch is None else self._sketched(task, task.sketch)
        return self._nested(task)

    def _regular(self, task: Task) -> Job[Candidate]:
        solver = nonlinear if task.objective.nonlinear else linear
        start = solver.start_steps(
            task, self.learned(task), self.free_phases, self.budget(task), "Finding the phases"
        )
        field, values, best = yield from portion(start, 0.0, 0.4)
        # Errors of the model act like more noise, which the priors must withstand (up to 6 dB).
        inflation = max(task.objective.misfit.broad_chi(field), 1.0) ** 2
        model, sizes = self._model(task, field, values, inflation)
        del field
        yield from portion(solver.fit_steps(model, inflation, self.steps, "Sharpening"), 0.4, 1.0)
        candidate = model.candidate(best, sizes, point=self.render == "point")
        if len(values) == 2 and not self.free_phases and task.drawn is None and solver is linear:
            remove_unseen(candidate, task.objective.misfit)
        return candidate

    def _varying(self, task: Task) -> Job[Candidate]:
        """Free phases, which start from the control."""
        start = task.continued(self.budget(task), "Finding the phases")
        field, best = yield from portion(start, 0.0, 0.6)
        if 0 in task.freed:
            perimeter = 0.0 if self.perimeter == "auto" else float(self.perimeter)
            model, sizes = varying.model_of(task, field, self.smoothness, perimeter)
            job: Job[object] = varying.fit_steps(model, self.steps, "Sharpening")
        else:
            inflation = max(task.objective.misfit.broad_chi(field), 1.0) ** 2
            freed = replace(self, free_phases=task.freed)
            model, sizes = freed._model(task, field, task.value_tensor(), inflation)
            job = linear.fit_steps(model, inflation, self.steps or HAZY_STEPS, "Sharpening")
        yield from portion(job, 0.6, 1.0)
        return model.candidate(best, sizes, point=self.render == "point")

    def _sketched(self, task: Task, sketch: Sketch) -> Job[Candidate]:
        perimeter = 0.0 if self.perimeter == "auto" else float(self.perimeter)
        point = self.render == "point"
        return sketched.sharpen(task, sketch, self.smoothness, perimeter, self.steps, point=point)

    def _model(
        self, task: Task, field: torch.Tensor, values: torch.Tensor, inflation: float
    ) -> tuple[MultiphaseLevelSet, tuple[float, ...]]:
        objective = task.objective
        # A soft field may fall well short of a phase's value.
        reached = values.clamp(field.min(), field.max())
        cuts = first_functions.first_cuts(field, reached, self.free_phases)
        functions = first_functions.level_functions(field, reached, cuts)
        owners = None
        if task.drawn is not None and task.drawn.shape == field.shape:
            functions = first_functions.as_drawn(functions, task.drawn > 0)
            owners = None if objective.nonlinear else task.drawn.abs().long()
        loose = bool(self.free_phases) and owners is None
        sizes = task.feature_sizes or first_functions.feature_sizes(functions, objective.scales)
        if self.perimeter != "auto":
            perimeter = float(self.perimeter)
        elif loose:
            perimeter = 2 * objective.tv
        else:
            perimeter = PERIMETER * inflation
        bending = self.smoothness * inflation * (FREE_BENDING if loose else 1.0)
        model = MultiphaseLevelSet.under_bending(
            objective,
            functions,
            values,
            self.learned(task),
            {
                phase: first_functions.interior(field, functions, phase, values[phase])
                for phase in self.free_phases
            },
            perimeter,
            [BendingPrior(size, bending, objective.sides) for size in sizes],
        )
        model.owners = owners
        return model, sizes

    def _nested(self, task: Task) -> Job[Candidate]:
        begun = 0.0
        if self.representation == "neural":
            begun = 0.3
            function, parameters = yield from portion(neural.warm_started(task), 0.0, begun)
        else:
            function, parameters = nested.on_grid(task)
        perimeter = self.perimeter
        if perimeter == "auto":
            roughness = TotalVariation(1.0, task.objective.scales, 0.0).energy(task.smooth)
            perimeter = task.penalty_budget() / roughness
        job = nested.fit_nested(
            task,
            function,
            parameters,
            learned=self.learned(task),
            free_phases=self.free_phases,
            perimeter=float(perimeter),
            point=self.render == "point",
            steps=self.steps or PLAIN_STEPS,
        )
        return (yield from portion(job, begun, 1.0))
