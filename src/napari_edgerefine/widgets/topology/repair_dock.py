"""The dock that repairs a probability map, and trains weights for it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QLabel, QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file
from napari_edgerefine.progress import Job
from napari_edgerefine.topology import Model
from napari_edgerefine.topology.changes import Mark
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    choice,
    column,
    page,
    row,
    text_label,
)
from napari_edgerefine.widgets.common.dialogs import ask_open, ask_save
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT, add_output, layer_kind
from napari_edgerefine.widgets.model.layers.selection import level_shapes
from napari_edgerefine.widgets.model.layers.snapshots import Snapshot
from napari_edgerefine.widgets.model.work.worker import Worker
from napari_edgerefine.widgets.topology import marks
from napari_edgerefine.widgets.topology.inputs import chosen_part
from napari_edgerefine.widgets.topology.repairs import Repaired, repaired_steps
from napari_edgerefine.widgets.topology.training_panel import TrainingPanel

_FILTER = "Repair weights (*.safetensors)"
_MOST_CLASSES = 32
_BYTES_PER_VOXEL = 48
_MARK_COLOURS = {
    Mark.JOIN.value: marks.ADDED,
    Mark.REMOVAL.value: marks.REMOVED,
    Mark.GROWN.value: f"{marks.ADDED}40",
    Mark.TRIMMED.value: f"{marks.REMOVED}40",
}


class RepairDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.layers: list[Any] = []
        self.worker = Worker()
        self.bar = WorkerBar(self.worker)
        self.source = LayerChoice(napari_viewer.layers)
        self.picker = LayerPicker(self.source, "A probability map, or a mask.")
        self.classes = choice({}, "The axis along which the layer holds one map per class.")
        self.weights = choice({None: "shipped"}, "The shipped weights have seen no real data.")
        self.save_button = button("Save weights…", "Write the chosen weights.", self._ask_to_save)
        self.repair_button = button("Repair", "Add the repaired map as new layers.", self.repair)
        self.keep_clean = QCheckBox("Keep masks that look clean", checked=True)
        self.keep_clean.setToolTip("Change a mask of only 0 and 1 only if it has sure faults.")
        self.before = QCheckBox("Show before")
        self.before.setToolTip("Hide the repair, to compare with the map beneath it.")
        self.numbers = text_label()
        self._result = column(row(self.numbers, marks.legend("join", "removal")), self.before)
        self.training = TrainingPanel(napari_viewer, self.worker)
        self._rows = Rows({"Map": self.picker, "Classes": self.classes, "Weights": self.weights})
        heading = QLabel("<hr><b>Train your own weights</b>")
        files = row(
            button("Open weights…", "Use saved weights.", self._ask_to_open), self.save_button
        )
        controls = page(
            self._rows,
            self.keep_clean,
            self.repair_button,
            self._result,
            heading,
            self.training,
            files,
        )
        column(controls, self.bar, parent=self)
        self._result.hide()
        self.setMinimumWidth(marks.DOCK_WIDTH)
        self.source.changed.connect(self._list_class_axes)
        self.weights.currentIndexChanged.connect(self._enable)
        self.worker.busy_changed.connect(self._enable)
        self.before.toggled.connect(self._toggle)
        self.training.trained.connect(self._use_weights)
        self._preselect("image", self.source)
        self._preselect("labels", self.training.source)
        self._list_class_axes()
        self._enable()

    def repair(self) -> None:
        with self.worker.reporting():
            axis = self.classes.currentData()
            part = chosen_part(self.source, "Open a probability map first.", _BYTES_PER_VOXEL, axis)
            class_axis = None if axis is None else part.placement.kept.index(axis)
            labels = layer_kind(self.source.layer) == "labels"
            model, keep_clean = self.weights.currentData(), self.keep_clean.isChecked()

            def job() -> Job[Repaired]:
                return repaired_steps(
                    part.read() != 0 if labels else part.read(), model, class_axis, keep_clean
                )

            self.worker.start("Repairing", job, partial(self._show, part))

    def open_weights(self, path: Path) -> None:
        with self.worker.reporting():
            self._use_weights(Model.load(path), path.name)
            self.worker.say(f"Repair now uses {path.name}.")

    def save_weights(self, path: Path, *, overwrite: bool = False) -> None:
        with self.worker.reporting():
            model = self.weights.currentData()
            if model is None:
                raise InputError("Train or open weights first; the shipped ones need no saving.")
            with new_file(path, overwrite=overwrite) as draft:
                model.save(draft)
            self.worker.say(f"Saved {path}.", "good")

    def _show(self, part: Snapshot, result: Repaired) -> None:
        def add(kind: str, array: Any, name: str, **style: Any) -> Any:
            title = f"{part.name} {name}"
            return add_output(self._viewer, kind, array, part.placement, title, **style)

        self.before.setChecked(False)
        add("labels", (result.probability > 0.5).astype(np.uint8), "mask", visible=False)
        colormap = marks.label_colours(_MARK_COLOURS)
        self.layers = [
            add("image", result.probability, "repaired", contrast_limits=(0, 1)),
            add("labels", result.marks, "changes", colormap=colormap, opacity=1.0),
        ]
        joins, removals = len(result.joins), len(result.removals)
        if joins or removals:
            self.layers.append(self._add_rings(part, result))
        lines = []
        for index, numbers in result.betti.items():
            heading = [f"Class {index}"] if result.betti.keys() != {0} else []
            lines += [*heading, *marks.betti_lines(*numbers)]
        self.numbers.setText("\n".join(lines))
        self._result.show()
        self.worker.say(f"Repaired {part.name}. Joins: {joins}. Removals: {removals}.", "good")

    def _add_rings(self, part: Snapshot, result: Repaired) -> Any:
        kinds = ["join"] * len(result.joins) + ["removal"] * len(result.removals)
        return self._viewer.add_points(
            part.placement.expand_points(np.concatenate([result.joins, result.removals])),
            name=f"{part.name} joins and removals",
            features={"change": kinds},
            size=13,
            face_color="transparent",
            border_color=[marks.ADDED if kind == "join" else marks.REMOVED for kind in kinds],
            border_width=0.06,
            **part.placement.keywords,
        )

    def _toggle(self, before: bool) -> None:
        for layer in self.layers:
            layer.visible = not before

    def _use_weights(self, model: Model, title: str) -> None:
        self.weights.addItem(f"{self.weights.count()}: {model.ndim}-D, {title}", model)
        self.weights.setCurrentIndex(self.weights.count() - 1)

    def _enable(self) -> None:
        self.repair_button.setEnabled(not self.worker.busy)
        self.save_button.setEnabled(self.weights.currentIndex() > 0)

    def _preselect(self, kind: str, source: LayerChoice) -> None:
        """The selected layer of a kind, or else the newest."""
        layers = self._viewer.layers
        for layer in (*layers.selection, *reversed(list(layers))):
            if layer_kind(layer) == kind and not layer.metadata.get(TRANSIENT):
                source.set_layer(layer)
                return

    def _list_class_axes(self) -> None:
        layer, chosen = self.source.layer, self.classes.currentText()
        shape = () if layer is None or layer.ndim < 3 else level_shapes(layer)[0]
        self.classes.clear()
        self.classes.addItem("one class", None)
        for axis, size in enumerate(shape):
            if 1 < size <= _MOST_CLASSES:
                self.classes.addItem(f"{size} along axis {layer.axis_labels[axis]}", axis)
        self.classes.setCurrentText(chosen)
        self._rows.show_row(self.classes, self.classes.count() > 1)

    def _ask_to_open(self) -> None:
        if path := ask_open(self, "Open repair weights", _FILTER):
            self.open_weights(path)

    def _ask_to_save(self) -> None:
        if path := ask_save(self, "Save repair weights", "repair.safetensors", _FILTER):
            self.save_weights(path, overwrite=True)
