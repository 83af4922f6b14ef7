"""The choice of phases while it is edited, and what it comes to on a sample of the field."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from psygnal import Signal

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.refinement.phases.choice import Mode, Phases, replaced
from napari_edgerefine.refinement.phases.levels import Levels, VolumeFractions, estimate_levels
from napari_edgerefine.widgets.model.choices.typed_text import parse_value
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.work.worker import Worker

SAMPLE_SIZE = 2**18
#: Each plane of a lazy volume may cost a read from disk or from the network.
LAZY_PLANES = 8


class PhaseEditor:
    changed = Signal()
    #: The choice has changed, and no drag is under way.
    settled = Signal()
    sampled = Signal()
    #: The user has typed a name.
    renamed = Signal()

    def __init__(self, phases: Phases) -> None:
        self.choice = phases
        #: What the phases are called; empty where the default holds.
        self.names: tuple[str, ...] = ()
        #: The choice with its gaps estimated. The run makes estimates of its own.
        self.levels: Levels | None = None
        self.field: Snapshot | None = None
        self.sample: Array | None = None
        # Its own worker, so that the histogram does not wait for a run.
        self.reader = Worker()

    @property
    def counted(self) -> Phases:
        """The choice, with an automatic number of phases fixed at its estimate."""
        if not self.choice.automatic:
            return self.choice
        if self.levels is None or len(self.levels.values) == self.choice.count:
            return replace(self.choice, automatic=False)
        return Phases.of(len(self.levels.values), self.choice.threshold)

    def read(self, source: LayerChoice | None) -> None:
        """Sample a layer in the background; with None, only forget the last sample."""
        self.reader.cancel()
        self.field = self.sample = self.levels = None
        self.sampled.emit()
        self.changed.emit()
        if source is None:
            return
        with self.reader.reporting():
            if (field := source.peek()) is None:
                self.reader.say(
                    "The histogram needs an image or a smooth start: pick or make one under Data. "
                    "Or just run, and have the phases estimated."
                )
                return
            job, done = partial(_sample_steps, field), partial(self._take_sample, field)
            self.reader.start("Reading", job, done, gives_way=True)

    def set(self, phases: Phases) -> None:
        # If the estimate fails, the lines stay, so that they can be dragged back.
        self.choice, self.levels = phases, phases.laid_over(self.levels)
        if self.sample is not None:
            self.reader.say("")
            with self.reader.reporting():
                self.levels = phases.estimate(self.sample)
        self.changed.emit()
        self.settled.emit()

    def rename(self, phase: int, name: str) -> None:
        names = [*self.names, *[""] * (phase + 1 - len(self.names))]
        names[phase] = " ".join(name.split())
        while names and not names[-1]:
            names.pop()
        self.names = tuple(names)
        self.renamed.emit()

    def settle(self) -> None:
        self.set(self.choice)

    def apply_rule(self, rule: str) -> None:
        values = (None,) * self.choice.count if rule == "auto" else self.choice.values
        self.set(replace(self.choice, values=values, threshold=rule))

    def match_volumes(self, text: str) -> None:
        with self.reader.reporting():
            if self.sample is not None:
                shares, phases = parse_value(text, tuple[float, ...], "The volume"), self.counted
                thresholds = _thresholds_for_volumes(self.sample, shares, phases.count)
                self.set(replace(phases, threshold=thresholds))

    def drag_threshold(self, index: int, position: float) -> None:
        if self.levels is not None:
            position = _between_neighbours(self.levels.thresholds, index, position)
            thresholds = replaced(self.levels.thresholds, index, position)
            self.choice = replace(self.counted, threshold=thresholds)
            self.levels = self.choice.laid_over(self.levels)
            self.changed.emit()

    def drag_value(self, phase: int, position: float) -> None:
        if self.levels is None or self.sample is None:
            return
        position = _between_neighbours(self.levels.values, phase, position)
        self.choice = self.counted.with_value(phase, position)
        self.levels = self.choice.laid_over(self.levels)
        if self.choice.threshold != "otsu" and isinstance(self.choice.threshold, str):
            with suppress(InputError):
                self.levels = self.choice.estimate(self.sample)
        self.changed.emit()

    def type_value(self, phase: int, text: str) -> None:
        with self.reader.reporting():
            value = parse_value(text, float | None, f"Phase {phase}")
            self.set(self.counted.with_value(phase, value))

    def type_thresholds(self, edited: int, texts: Sequence[str]) -> None:
        with self.reader.reporting():
            typed = tuple(parse_value(text, float | None, "A threshold") for text in texts)
            if None not in typed:
                self.set(replace(self.counted, threshold=typed))
            elif typed[edited] is None:
                self.apply_rule("auto")

    def choose_mode(self, phase: int, mode: Mode) -> None:
        phases = self.counted.with_mode(phase, mode)
        if mode == "fixed" and self.levels is not None:
            phases = phases.with_value(phase, self.levels.values[phase])
        self.set(phases)

    def _take_sample(self, field: Snapshot, sample: Array) -> None:
        self.field, self.sample = field, sample
        self.sampled.emit()
        self.settle()


def _between_neighbours(positions: tuple[float, ...], index: int, position: float) -> float:
    """A dragged position, stopped just short of its neighbours so that their order holds."""
    padded = (-math.inf, *positions, math.inf)
    gap = 1e-3 * (positions[-1] - positions[0])
    return min(max(position, padded[index] + gap), padded[index + 2] - gap)


def _thresholds_for_volumes(
    sample: Array, percents: tuple[float, ...], count: int
) -> tuple[float, ...]:
    """The thresholds that give phases 1 and up these shares of the volume."""
    if len(percents) != count - 1 or min(percents) <= 0 or sum(percents) >= 100:
        raise InputError(
            f"Type {count - 1} percentage(s), one for each phase above 0, that add up to under 100."
        )
    shares = VolumeFractions([percent / 100 for percent in (100 - sum(percents), *percents)])
    return estimate_levels(sample, count, shares).thresholds


def _sample_steps(smooth: Snapshot) -> Job[Array]:
    """Evenly spread values of a field, few enough for estimates to follow a drag."""
    field = smooth.view()
    strides = [math.ceil((field.size / SAMPLE_SIZE) ** (1 / field.ndim))] * field.ndim
    if smooth.in_memory or field.ndim < 3:
        planes = [field[:: strides[0]]]
    else:
        step = math.ceil(len(field) / LAZY_PLANES)
        planes = [field[index : index + 1] for index in range(step // 2, len(field), step)]
    parts = []
    for done, plane in enumerate(planes):
        yield Progress("reading the histogram", done / len(planes))
        parts.append(np.asarray(plane[(..., *(slice(None, None, s) for s in strides[1:]))]).ravel())
    sample = np.concatenate(parts).astype(float)
    # Whether gaps are allowed is for the run to say: it masks them in data.
    measured: Array = sample[np.isfinite(sample)]
    if not measured.size:
        raise InputError(f"The layer {smooth.name!r} holds only NaN or infinite values.")
    return measured
