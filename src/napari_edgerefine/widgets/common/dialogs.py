"""Asking for files. The save dialog itself asks before it returns a file that exists."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget


def ask_open(parent: QWidget, title: str, kinds: str = "All files (*)") -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_save(parent: QWidget, title: str, suggestion: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None
