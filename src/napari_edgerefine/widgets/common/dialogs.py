"""Asking for files. The save dialog itself asks before it returns a file that exists."""

import html
from collections.abc import Sequence
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QInputDialog, QWidget


def ask_open(parent: QWidget, title: str, kinds: str = "All files (*)") -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, _start(), kinds)
    return _chosen(name)


def ask_open_several(parent: QWidget, title: str, kinds: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, _start(), kinds)
    return list(filter(None, map(_chosen, names)))


def ask_save(parent: QWidget, title: str, suggestion: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(parent, title, _start(suggestion), kinds)
    return _chosen(name)


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, _start())
    return _chosen(name)


def ask_text(parent: QWidget, title: str, text: str, choices: Sequence[str]) -> str | None:
    """One of the choices or, if there are none, a typed line."""
    label = f"<p>{html.escape(text)}</p>"
    if choices:
        answer, given = QInputDialog.getItem(parent, title, label, choices, 0, False)
    else:
        answer, given = QInputDialog.getText(parent, title, label)
    return str(answer) if given else None


def _start(name: str = "") -> str:
    """Dialogs open where napari's own do, which is where the last file was."""
    from napari.utils.history import get_open_history

    return str(Path(get_open_history()[0], name))


def _chosen(name: str) -> Path | None:
    from napari.utils.history import update_open_history

    if not name:
        return None
    update_open_history(name)
    return Path(name)
