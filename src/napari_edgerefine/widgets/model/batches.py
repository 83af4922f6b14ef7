"""Many files under the same settings, to one summary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_edgerefine.errors import InputError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.widgets.model.session import Session

if TYPE_CHECKING:
    from napari_edgerefine.batch import Row
    from napari_edgerefine.files.saved.settings_files import Recipe


class Batch:
    """Without a `settings_file`, the session's own settings are used."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.files: list[Path] = []
        self.settings_file: Path | None = None
        #: Where the last batch was saved, and what became of its items.
        self.folder: Path | None = None
        self.rows: list[Row] = []

    @property
    def advice(self) -> str:
        if not self.files:
            return "Choose the files of the batch, or drop them here."
        return "Ready. Each file gets a folder of its own, beside summary.csv."

    def set_files(self, files: Sequence[Path]) -> None:
        self.files, self.rows = list(files), []
        self.changed.emit()

    def set_settings_file(self, path: Path | None = None) -> None:
        self.settings_file = path
        self.changed.emit()

    def run(self, ask_folder: Callable[[], Path | None]) -> None:
        if not self.files:
            raise InputError(self.advice)
        recipe = self._recipe()
        if folder := ask_folder():
            job = partial(_batch_steps, list(map(str, self.files)), recipe, folder)
            self._session.worker.start("Running the batch", job, partial(self._finish, folder))

    def _recipe(self) -> Callable[[], Recipe]:
        """Call the answer in the background."""
        from napari_edgerefine.files.saved.settings_files import Recipe, load_settings, recipe_of

        session = self._session
        if self.settings_file is not None:
            return partial(load_settings, self.settings_file)
        attached = session.sources.in_use.values()
        if session.sources.data.layer is None and all(one.empty for one in attached):
            return partial(Recipe, session.settings())
        request = session.request()
        return lambda: recipe_of(request.settings, request.inputs_without_fields())

    def _finish(self, folder: Path, rows: list[Row]) -> None:
        from napari_edgerefine.batch import closing_words

        self.folder, self.rows = folder, rows
        self.changed.emit()
        passed = all(row.status == "accepted" for row in rows)
        self._session.worker.say(" ".join(closing_words(rows, folder)), "good" if passed else "bad")


def _batch_steps(files: list[str], recipe: Callable[[], Recipe], folder: Path) -> Job[list[Row]]:
    yield Progress("reading the settings", 0)
    from napari_edgerefine.batch import Item, Saving, batch_steps
    from napari_edgerefine.batch.loading import Loader, Source, item_names

    load, sources = Loader(recipe()).load, map(Source, files)
    items = [
        Item(name, partial(load, source), source.identity)
        for name, source in zip(item_names(files), sources, strict=True)
    ]
    return (yield from batch_steps(items, folder, Saving(objects=True)))
