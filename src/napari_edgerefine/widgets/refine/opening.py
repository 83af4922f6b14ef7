"""Opening files from the main dock: asking which, and what a file leaves open."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common import dialogs
from napari_edgerefine.widgets.common.waiting import wait_for
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import LayerData
from napari_edgerefine.widgets.model.opening import Question, layers_or_question
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.model.work.background import single_step


def open_into(
    parent: QWidget, session: Session, choice: LayerChoice, paths: Sequence[Path]
) -> None:
    """Pick an image, read in the background. A scan or a saved run fills in the whole dock."""

    def done(found: list[LayerData] | Question) -> None:
        if not isinstance(found, Question):
            session.add_inputs(found, choice)
        elif (path := _ask(parent, found)) is not None:
            open_into(parent, session, choice, [path])

    title = f"Opening {paths[0].name}"
    job = partial(single_step, title, partial(layers_or_question, paths))
    session.worker.start(title, job, done)


def open_layers(parent: QWidget, path: Path | None) -> list[LayerData]:
    """A file's layers, for napari's reader, which must return them. Empty if the user declines."""
    while path is not None:
        found = wait_for(partial(layers_or_question, [path]))
        if not isinstance(found, Question):
            return found
        path = _ask(parent, found)
    return []


def browse(parent: QWidget, session: Session, choice: LayerChoice) -> None:
    if paths := ask_images(parent, "Open a file, or several slices"):
        open_into(parent, session, choice, paths)


def ask_images(parent: QWidget, title: str) -> list[Path]:
    from napari_edgerefine.files.images import SUFFIXES

    patterns = " ".join(f"*{suffix}" for suffix in (*SUFFIXES, "run.json"))
    kinds = f"Images, scans and runs ({patterns});;All files (*)"
    return dialogs.ask_open_several(parent, title, kinds)


def browse_folder(parent: QWidget, session: Session) -> None:
    if folder := dialogs.ask_folder(parent, "Open a folder of slices or projections, or a run"):
        open_into(parent, session, session.sources.data, [folder])


def _ask(parent: QWidget, question: Question) -> Path | None:
    answer = dialogs.ask_text(parent, question.file.name, question.text, question.choices)
    return question.answered(answer) if answer else None
