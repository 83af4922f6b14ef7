"""The result of a run, and the numbers that follow from it on demand."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.amounts import amounts_in
from napari_edgerefine.measures.extent import Extent
from napari_edgerefine.measures.instances import objects_of, pores_of
from napari_edgerefine.measures.objects import Columns, columns_of, tally
from napari_edgerefine.refinement.phases.interfaces import enlarged_labels
from napari_edgerefine.refinement.report.report import Report


@dataclass(frozen=True)
class Outcome:
    """`field` is the `candidate` if that was accepted, and else the `smooth` input unchanged.

    `labels` holds the candidate's phase per voxel, and `control` the fit without sharpening.
    `shares[j]` is the share of each voxel that phase `j` fills in the candidate. Its
    `level_functions[j]` is positive beyond interface `j`; see `labels_at`. All numbers are taken
    where `region` is True, or everywhere. `ids` are those of objects that were given or painted.
    """

    accepted: bool
    candidate: Array
    field: Array
    labels: Array
    report: Report
    control: Array | None
    shares: Array
    level_functions: Array
    smooth: Array
    region: Array | None = None
    ids: Array | None = None

    @cached_property
    def objects(self) -> Array:
        """An id for each object in the region, and 0 for the lowest phase."""
        if self.ids is not None:
            return self.ids
        context = self.report.context
        labels = self.labels if self.region is None else self.labels * self.region
        return objects_of(labels, context.spacing, split=context.split)

    @cached_property
    def pores(self) -> Array:
        """An id from 1 up for each piece of the lowest phase in the region."""
        return pores_of(self.extent.members(0))

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.labels, self.shares, self.region, self.report.context.outlined)

    def labels_at(self, zoom: int) -> Array:
        """The candidate's phases on a grid `zoom` times as fine, over the same extent."""
        return enlarged_labels(self.level_functions, zoom)

    def table(self, phase: int | None = None) -> Columns:
        """Columns of equal length, with a row for each of the `objects`, or for those of a phase.

        Phase 0 lists the `pores`. Lengths are physical, and counted from the first voxel's centre.
        """
        if phase is not None:
            self.require_phase(phase)
        columns = self._pore_columns if phase == 0 else self._object_columns
        rows = np.flatnonzero((columns["phase"] == phase) | (phase is None))
        return {name: column[rows] for name, column in columns.items()}

    def require_phase(self, phase: int) -> None:
        if not isinstance(phase, numbers.Integral) or not 0 <= phase < len(self.shares):
            raise InputError(
                f"The phase is {phase!r}; give a number from 0 to {len(self.shares) - 1}."
            )

    def with_amounts(self, core: Region = ()) -> Outcome:
        """With the report's volumes and areas taken from the shares as they are now."""
        amounts = amounts_in(self.extent, self.report.context.spacing, core)
        return replace(self, report=replace(self.report, amounts=amounts))

    @cached_property
    def _object_columns(self) -> Columns:
        return self._columns(self.objects)

    @cached_property
    def _pore_columns(self) -> Columns:
        columns = self._columns(self.pores)
        return {**columns, "open": columns["touches_border"]}

    def _columns(self, ids: Array) -> Columns:
        context = self.report.context
        sums = tally(self.extent, ids, self.smooth, context.spacing)
        return columns_of(sums, context.spacing, context.doubt)
