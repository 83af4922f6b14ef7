"""The result of a run, and the numbers that follow from it on demand."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.errors import InputError
from napari_edgerefine.measures.amounts import amounts_in
from napari_edgerefine.measures.connectivity import Connectivity, connectivity_of
from napari_edgerefine.measures.extent import Extent, grown
from napari_edgerefine.measures.instances import instances, numbered, objects_of, pores_of
from napari_edgerefine.measures.objects import Columns, columns_of, rows_of, tally
from napari_edgerefine.measures.thickness import local_thickness
from napari_edgerefine.refinement.phases.interfaces import enlarged_labels
from napari_edgerefine.refinement.report.report import Report


@dataclass(frozen=True)
class Outcome:
    """`field` is the `candidate` if that was accepted, and else the `smooth` input unchanged.

    `labels` holds the candidate's phase per voxel, and `control` the fit without sharpening.
    `shares[j]` is the share of each voxel that phase `j` fills in the candidate. Its
    `level_functions[j]` is positive beyond interface `j`; see `labels_at`. All numbers are taken
    where `region` is True, or everywhere. `ids` are those of objects that were given or painted,
    and `strokes` what was painted; see `given.strokes`.

    `start_labels` are the phases of the thresholded start, which is not refined. `misfit` shows
    where the data call for more (positive) or less, in standard deviations of the noise.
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
    strokes: Array | None = None
    start_labels: Array | None = None
    misfit: Array | None = None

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
        pores = phase == 0 and not self.report.context.dark
        columns = self._pore_columns if pores else self._object_columns
        return rows_of(columns, phase)

    def connectivity(self, phase: int) -> Connectivity:
        """How the connected pieces of a phase hang together, whatever its objects are."""
        self.require_phase(phase)
        extent = self.extent
        ids = instances(extent.members(phase), ()) if phase else self.pores
        return connectivity_of(ids, self.shares[phase], extent.border, self.region)

    def local_thickness(self, phase: int) -> Array:
        """Per voxel of a phase, the diameter of the largest ball in it that covers the voxel."""
        self.require_phase(phase)
        return local_thickness(self.extent.members(phase), self.report.context.spacing)

    def redrawn(self, ids: Array, exact: Array | None = None) -> Outcome:
        """With these objects. Where they differ, or are `exact`, voxels are whole again."""
        dark, objects = self.report.context.dark, ids > 0
        labels = np.where(objects, 0 if dark else _phases_of(ids, self), 1 * dark).astype(np.uint8)
        if self.region is not None:
            labels = np.where(self.region, labels, self.labels)
        changed = labels != self.labels
        whole = grown(changed if exact is None else changed | exact)
        shares, functions = self.shares.copy(), self.level_functions.copy()
        phases = np.arange(len(shares))[:, None]
        shares[:, whole] = labels[whole] == phases
        functions[:, whole] = (labels[whole] > phases[:-1]) - 0.5
        ids = ids if self.region is None else ids * self.region
        return replace(self, labels=labels, shares=shares, level_functions=functions, ids=ids)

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
        columns, unsupported = self._columns(self.objects), self.report.context.unsupported
        if unsupported is not None:
            columns["supported"] = ~np.isin(columns["object"], unsupported)
        if self.strokes is not None:
            touched = self.objects[grown((self.strokes > 0) | (self.strokes == -1))]
            columns["painted"] = np.isin(columns["object"], touched)
        return columns

    @cached_property
    def _pore_columns(self) -> Columns:
        return self._columns(self.pores)

    def _columns(self, ids: Array) -> Columns:
        context = self.report.context
        sums = tally(self.extent, ids, self.smooth, context.spacing)
        return columns_of(sums, context.spacing, context.doubt)


def _phases_of(ids: Array, outcome: Outcome) -> Array | int:
    """Per voxel, the phase that most of its object had. A new object is of phase 1."""
    count = len(outcome.shares)
    if count == 2:
        return 1
    present, rows = numbered(ids)
    votes = np.bincount((rows * count + outcome.labels).ravel(), minlength=len(present) * count)
    phases: Array = votes.reshape(-1, count)[:, 1:].argmax(1)[rows] + 1
    return phases
