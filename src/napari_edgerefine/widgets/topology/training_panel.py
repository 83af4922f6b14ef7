"""Training on the user's labels, with its loss curves."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job
from napari_edgerefine.topology import Model, Trainer, Training
from napari_edgerefine.widgets.common.controls import Rows, button, choice, column
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.common.plots import COLOURS, Plot
from napari_edgerefine.widgets.model.choices.forms import Form
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import layer_kind
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot, take_snapshot
from napari_edgerefine.widgets.model.work.worker import Worker
from napari_edgerefine.widgets.topology.inputs import affordable, chosen_part

_USES = {"whole": "this layer", "slices": "its slices, in 2-D", "selected": "all selected layers"}
_BYTES_PER_VOXEL = 30
_CURVE_POINTS = 60


class TrainingPanel(QWidget):
    """Emits `trained(model, title)` when a run ends or is cancelled, with its best weights."""

    trained = Signal(object, str)

    def __init__(self, viewer: Any, worker: Worker) -> None:
        super().__init__()
        self._viewer, self._worker = viewer, worker
        self._title: str | None = None
        # The job puts its trainer here, so that the best weights outlive a cancelled job.
        self._trainers: list[Trainer] = []
        self.source = LayerChoice(viewer.layers)
        self.picker = LayerPicker(self.source, "Clean labels, in which 0 is the background.")
        self.use = choice(_USES, "Selected layers are those highlighted in the layer list.")
        self.form = Form(Training())
        self.train_button = button("Train", "Cancel keeps the best weights so far.", self.train)
        self.plot = Plot("The loss on synthetic errors, by step.", 150)
        colours = dict(zip(("held out", "training"), COLOURS, strict=False))
        self.plot.name_curves("step", colours)
        self.curves = {
            name: self.plot.plot(pen=pg.mkPen(colour, width=2)) for name, colour in colours.items()
        }
        self.plot.hide()
        sources = Rows({"Clean labels": self.picker, "Train on": self.use})
        column(sources, OptionsForm(self.form), self.train_button, self.plot, parent=self)
        worker.busy_changed.connect(self._busy_changed)

    def train(self) -> None:
        if self._worker.busy:
            return
        with self._worker.reporting():
            parts, slices = self._parts(), self.use.currentData() == "slices"
            self._trainers = []
            job = partial(_training_steps, parts, slices, self.form.value, self._trainers)
            self._title = f"trained on {', '.join(part.name for part in parts)}"
            self._worker.start("Training", job, lambda _: None, fit=self._draw)

    def _parts(self) -> list[Snapshot]:
        if self.use.currentData() != "selected":
            return [chosen_part(self.source, "Open clean labels to train on.", _BYTES_PER_VOXEL)]
        selected = [
            layer for layer in self._viewer.layers if layer in self._viewer.layers.selection
        ]
        layers = [layer for layer in selected if layer_kind(layer) in ("image", "labels")]
        if not layers:
            raise InputError("Select the clean labels in the layer list.")
        return [affordable(take_snapshot(layer), _BYTES_PER_VOXEL) for layer in layers]

    def _draw(self, *_: float) -> None:
        for trainer in self._trainers:
            losses = np.array(trainer.losses[:]).reshape(-1, 2)
            bins = np.array_split(losses, max(min(len(losses) // 10, _CURVE_POINTS), 1))
            self.curves["training"].setData(np.array([b.mean(axis=0) for b in bins if len(b)]))
            self.curves["held out"].setData(np.array(trainer.validation[:]))
            self.plot.show()

    def _busy_changed(self, busy: bool) -> None:
        self.train_button.setEnabled(not busy)
        if busy or self._title is None:
            return
        self._draw()
        title, trainers, self._title, self._trainers = self._title, self._trainers, None, []
        for trainer in trainers:
            if trainer.best is not None:
                self._announce(trainer, trainer.best, title)

    def _announce(self, trainer: Trainer, best: Model, title: str) -> None:
        done, step = len(trainer.losses), best.record["step"]
        ending = "Trained" if done == trainer.settings.steps else f"Stopped at step {done}"
        if step == 0:
            self._worker.say(f"{ending}. Nothing beat the starting weights; none are added.", "bad")
            return
        first, lowest = trainer.validation[0][1], best.record["validation_loss"]
        self.trained.emit(best, title)
        self._worker.say(
            f"{ending}. The held-out loss fell from {first:.3g} to {lowest:.3g} at step {step}. "
            "Repair now uses these weights.",
            "good",
        )


def _training_steps(
    parts: list[Snapshot], slices: bool, settings: Training, trainers: list[Trainer]
) -> Job[Model]:
    labels = [part.read() for part in parts]
    if slices:
        labels = [plane for label in labels for plane in label.reshape(-1, *label.shape[-2:])]
    trainers.append(Trainer(labels, settings))
    return (yield from trainers[0].steps())
