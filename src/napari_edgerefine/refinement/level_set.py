"""The level set, which is the default method."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from napari_edgerefine.deferred import torch
from napari_edgerefine.errors import InputError
from napari_edgerefine.fitting.descent import descend
from napari_edgerefine.fitting.objective import Objective
from napari_edgerefine.fitting.penalty import Variation
from napari_edgerefine.fitting.searched import for_grid
from napari_edgerefine.fitting.voxels import Voxels, coarse_to_fine
from napari_edgerefine.options import option
from napari_edgerefine.progress import Job, portion
from napari_edgerefine.refinement import nested, neural_phi, outlines
from napari_edgerefine.refinement.method import Candidate, PhaseMethod, Task, check_indices
from napari_edgerefine.refinement.searched_surfaces import SearchedSurfaces, first_values
from napari_edgerefine.refinement.surfaces import Surfaces
from napari_edgerefine.refinement.wells import fit_wells, largest_force

PLAIN_STEPS = 200
SURFACE_STEPS = 80
#: The pull of the wells in the start, over the weight of total variation.
WELLS = 0.25
PERIMETER = 0.3
PERIMETER_TV = 0.0
#: Sizes are capped, so that one large object does not smooth the small ones away.
LARGEST_SIZE = 10.0
UNCERTAIN = 0.38
ERROR_POWER = 2.0
FREE_CUT = 0.1


@dataclass(frozen=True, kw_only=True)
class LevelSet(PhaseMethod):
    """Phases bounded by crisp interfaces that move by fractions of a voxel.

    The regular representation starts from a convex fit between the outer phase values, solved
    from coarse to fine, in which phases can appear anywhere. It then fits one smooth function per
    interface, and any phase may touch any other. "grid" is the plain method: one function with a
    value per voxel, started from the smooth field, with nested phases. "neural" is the same with a
    coordinate network.

    The value of each phase in `free_phases` varies from voxel to voxel.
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

    def unused(self) -> frozenset[str]:
        return frozenset() if self.representation == "regular" else frozenset({"smoothness"})

    def sharpen(self, task: Task) -> Job[Candidate]:
        if self.representation == "regular":
            return self._regular(task)
        return self._nested(task)

    def _regular(self, task: Task) -> Job[Candidate]:
        objective = task.objective
        field, values, best = yield from portion(self._convex_start(task), 0.0, 0.4)
        # A soft field may fall well short of a phase's value.
        reached = values.clamp(field.min(), field.max())
        cuts = (reached[1:] + reached[:-1]) / 2
        free = {}
        for phase in self.free_phases:
            # A free phase can do without its own bright or dim voxels only if they lie inside it.
            if phase and phase - 1 not in self.free_phases:
                cuts[phase - 1] = torch.lerp(values[phase - 1], values[phase], FREE_CUT)
            if phase < len(cuts) and phase + 1 not in self.free_phases:
                cuts[phase] = torch.lerp(values[phase + 1], values[phase], FREE_CUT)
            free[phase] = field.clone()
        functions = outlines.level_functions(field, reached, cuts)
        sizes = task.feature_sizes or tuple(
            1
            / math.hypot(1 / max(outlines.feature_size(f, objective.scales), 1.0), 1 / LARGEST_SIZE)
            for f in functions
        )
        # Misfit beyond the noise is model error, against which the priors must hold as well.
        doubt = max(best, 1.0) ** ERROR_POWER
        if isinstance(self.perimeter, float | int):
            perimeter = self.perimeter
        elif free:
            perimeter = 2 * objective.tv
        else:
            perimeter = PERIMETER * doubt + PERIMETER_TV * objective.tv
        blur = math.sqrt(1 + min(UNCERTAIN / objective.noise_force**2, 1.0))
        model = (SearchedSurfaces if objective.curved else Surfaces)(
            objective,
            functions,
            values,
            self.learned(task),
            free,
            objective.variation(perimeter),
            sizes,
            self.smoothness * doubt,
            blur,
        )
        del field, functions, free
        steps = for_grid(SURFACE_STEPS, objective) if objective.curved else SURFACE_STEPS
        job = descend(model, objective.misfit, self.steps or steps, "Sharpening")
        yield from portion(job, 0.4, 1.0)
        return Candidate(*model.drawing(point=self.render == "point"), best, sizes)

    def _convex_start(self, task: Task) -> Job[tuple[torch.Tensor, torch.Tensor, float]]:
        steps, stage = self.budget(task), "Finding the phases"
        if task.objective.curved:
            field, best = yield from task.continued(steps, stage)
            return field, first_values(field, task.value_tensor(), self.learned(task)), best
        if not self.free_phases:
            weight = WELLS * task.objective.tv / largest_force(task)
            wells, best = yield from fit_wells(task, self.learned(task), weight, steps, stage)
            return wells.result(), wells.values.value, best
        low, high = task.objective.misfit.bounds
        low = low if 0 in self.free_phases else task.values[0]
        high = high if len(task.values) - 1 in self.free_phases else task.values[-1]

        def build(level: Objective, start: torch.Tensor, _: Voxels | None) -> Voxels:
            return Voxels(level, start, level.variation(level.tv), (low, high))

        model, best = yield from coarse_to_fine(task.objective, task.smooth, build, steps, stage)
        return model.result(), task.value_tensor(), best

    def _nested(self, task: Task) -> Job[Candidate]:
        begun = 0.0
        if self.representation == "neural":
            begun = 0.3
            function, parameters = yield from portion(neural_phi.warm_started(task), 0.0, begun)
        else:
            function, parameters = nested.on_grid(task)
        perimeter = self.perimeter
        if perimeter == "auto":
            roughness = Variation(1.0, task.objective.scales, 0.0).energy(task.smooth)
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
