"""Asking for files. The save dialog itself asks before it returns a file that exists."""

import html
from collections.abc import Sequence
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QInputDialog, QWidget


def ask_open(parent: QWidget, title: str, kinds: str = "All files (*)") -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_open_several(parent: QWidget, title: str, kinds: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, "", kinds)
    return [Path(name) for name in names]


def ask_save(parent: QWidget, title: str, suggestion: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_text(parent: QWidget, title: str, text: str, choices: Sequence[str]) -> str | None:
    """One of the choices or, if there are none, a typed line."""
    label = f"<p>{html.escape(text)}</p>"
    if choices:
        answer, given = QInputDialog.getItem(parent, title, label, choices, 0, False)
    else:
        answer, given = QInputDialog.getText(parent, title, label)
    return str(answer) if given else None
