"""Opening files from the main dock: asking which, and which of a file's arrays."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.model.bundles import TAG
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import LayerData, add_layers
from napari_edgerefine.widgets.model.opening import file_layers
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work.background import single_step


def open_into(
    parent: QWidget, session: Session, choice: LayerChoice, paths: Sequence[Path]
) -> None:
    """Pick an image file. A scan or a saved run fills in the whole dock instead."""

    def add(layers: list[LayerData]) -> None:
        with session.inattentive():
            added = add_layers(session.viewer, layers)
        if TAG in added[-1].metadata:
            session.catch_up()
            return
        added[-1].visible = choice in (session.sources.data, session.sources.smooth)
        choice.offer(added[-1])

    title = f"Opening {paths[0].name}"
    session.worker.start(title, partial(single_step, title, partial(file_layers, paths[0])), add)


def browse(parent: QWidget, session: Session, choice: LayerChoice) -> None:
    if path := dialogs.ask_open(parent, "Open a file"):
        open_into(parent, session, choice, [path])
