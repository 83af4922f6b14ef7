"""The dock that repairs a segmentation, lets each change be reviewed, and trains weights."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QWidget

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file
from napari_edgerefine.topology import Model
from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    choice,
    column,
    folded,
    page,
    row,
    text_label,
    tick_box,
)
from napari_edgerefine.widgets.common.dialogs import ask_open, ask_save
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.common.worker_bar import WorkerBar
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import TRANSIENT, add_layers, layer_kind
from napari_edgerefine.widgets.refine.dock import find_dock, open_dock
from napari_edgerefine.widgets.refine.opening import open_layers
from napari_edgerefine.widgets.topology.change_list import ChangeList
from napari_edgerefine.widgets.topology.controls import background_box, legend
from napari_edgerefine.widgets.topology.marks import DOCK_WIDTH
from napari_edgerefine.widgets.topology.repair_session import RepairSession
from napari_edgerefine.widgets.topology.training_panel import TrainingPanel

_FILTER = "Repair weights (*.safetensors)"


class RepairDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.session = session = RepairSession(napari_viewer)
        self.worker, self.bar = session.worker, WorkerBar(session.worker)
        self.picker = self._input(session.source, "A probability map, a mask or labels.")
        self.image_picker = self._input(
            session.image, "The image that was segmented. It decides the doubtful changes."
        )
        self.classes = choice({}, "The axis along which the layer holds one map per class.")
        self.background = background_box()
        self.weights = choice({None: "shipped"}, "The shipped weights have seen no real data.")
        self.keep_clean = tick_box(
            "Keep masks that look clean",
            "Change what the input is sure of only on evidence.",
            self._take_choices,
            ticked=True,
        )
        self.repair_button = button("Repair", "Add the repaired map as new layers.", session.repair)
        self.refinement_button = button(
            "Repair the refinement",
            "Repair the last result of Refine edges. Its data weigh each change.",
            self._repair_refinement,
        )
        self.numbers, self.changes = text_label(), ChangeList()
        self.before = tick_box(
            "Show before", "Hide the repair, to compare with the map beneath it.", self._compare
        )
        self.on_image = tick_box(
            "Show on the image", "Hide the maps, to judge each change on the image.", self._compare
        )
        self.refine_button = button(
            "Refine these labels",
            "Run Refine edges with the repaired mask as its labels.",
            self._refine_labels,
        )
        self.export_button = button(
            "Save…", "Write the repaired mask, and beside it a table of the changes.", self._export
        )
        self.training = TrainingPanel(napari_viewer, self.worker)
        self.save_button = button("Save weights…", "Write the chosen weights.", self._ask_to_save)
        self._lay_out()
        session.source_changed.connect(self._show_source)
        session.review_changed.connect(self._show_review)
        session.numbers_changed.connect(self._show_numbers)
        self.destroyed.connect(session.close)
        for box in (self.classes, self.weights):
            box.currentIndexChanged.connect(self._take_choices)
        self.background.valueChanged.connect(self._take_choices)
        self.worker.busy_changed.connect(self._enable)
        self.training.trained.connect(self._use_weights)
        self._preselect_labels()
        self._show_source()
        self._show_review()
        self._enable()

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

    def _input(self, source: LayerChoice, tooltip: str) -> LayerPicker:
        return LayerPicker(source, tooltip, browse=partial(self._browse, source))

    def _browse(self, source: LayerChoice) -> None:
        with self.worker.reporting():
            if layers := open_layers(self, ask_open(self, "Open a file")):
                source.offer(add_layers(self._viewer, layers)[-1])

    def _lay_out(self) -> None:
        inputs = {"Map": self.picker, "Classes": self.classes, "Background": self.background}
        self._rows = Rows({**inputs, "Image": self.image_picker})
        self._result = column(
            self.changes,
            row(self.numbers, legend("join", "removal")),
            row(self.before, self.on_image),
            row(self.export_button, self.refine_button),
        )
        open_button = button("Open weights…", "Use saved weights.", self._ask_to_open)
        controls = page(
            self._rows,
            row(self.repair_button, self.refinement_button),
            self._result,
            folded(
                "Options and weights",
                self.keep_clean,
                Rows({"Weights": self.weights}),
                row(open_button, self.save_button),
            ),
            folded("Train your own weights", self.training),
        )
        column(controls, self.bar, parent=self)
        self.setMinimumWidth(DOCK_WIDTH)

    def _repair_refinement(self) -> None:
        main = find_dock(self._viewer)
        self.session.repair_refinement(main and main.session.results.last)

    def _refine_labels(self) -> None:
        with self.worker.reporting():
            main = find_dock(self._viewer) or open_dock(self._viewer)
            if main.worker.blocked:
                raise InputError("Refine edges is busy. Wait for it, or cancel its job.")
            self.session.hand_to(main.session)
            open_dock(self._viewer).run_button.click()

    def _export(self) -> None:
        kinds = "Image (*.tif *.nii.gz *.npy)"
        if path := ask_save(self, "Save the repaired mask", "repaired.tif", kinds):
            self.session.save(path)

    def _take_choices(self, *_: object) -> None:
        session = self.session
        session.class_axis, session.model = self.classes.currentData(), self.weights.currentData()
        session.background = self.background.value()
        session.keep_clean = self.keep_clean.isChecked()
        self._enable()

    def _show_source(self) -> None:
        session, axes = self.session, self.session.class_axes()
        with QSignalBlocker(self.classes), QSignalBlocker(self.background):
            self.classes.clear()
            for axis, title in [(None, "one class"), *axes.items()]:
                self.classes.addItem(title, axis)
            self.classes.setCurrentIndex([None, *axes].index(session.class_axis))
            self.background.setValue(session.background)
        self._rows.show_row(self.classes, bool(axes))
        self._rows.show_row(self.background, session.may_be_labels)

    def _show_review(self) -> None:
        self.before.setChecked(False)
        self.on_image.setChecked(False)
        self.on_image.setVisible(self.session.image.layer is not None)
        self.changes.show_review(self.session.review)
        self._result.setVisible(self.session.review is not None)

    def _show_numbers(self) -> None:
        self.numbers.setText("\n".join(self.session.numbers))

    def _compare(self) -> None:
        if self.session.layers is not None:
            image = self.session.image.layer if self.on_image.isChecked() else None
            self.session.layers.compare(before=self.before.isChecked(), image=image)

    def _use_weights(self, model: Model, title: str) -> None:
        self.weights.addItem(f"{self.weights.count()}: {model.ndim}-D, {title}", model)
        self.weights.setCurrentIndex(self.weights.count() - 1)

    def _enable(self) -> None:
        for start in (self.repair_button, self.refinement_button):
            start.setEnabled(not self.worker.blocked)
        self.save_button.setEnabled(self.weights.currentIndex() > 0)

    def _preselect_labels(self) -> None:
        """The selected labels, or else the newest, are what to train on."""
        layers = self._viewer.layers
        for layer in (*layers.selection, *reversed(list(layers))):
            if layer_kind(layer) == "labels" and not layer.metadata.get(TRANSIENT):
                self.training.source.set_layer(layer)
                return

    def _ask_to_open(self) -> None:
        if path := ask_open(self, "Open repair weights", _FILTER):
            self.open_weights(path)

    def _ask_to_save(self) -> None:
        if path := ask_save(self, "Save repair weights", "repair.safetensors", _FILTER):
            self.save_weights(path, overwrite=True)
