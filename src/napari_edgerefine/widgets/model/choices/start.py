"""A smooth start that the user did not pick holds only as long as what it was made from."""

from contextlib import suppress
from typing import Any

from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.model.choices.forms import Fields, Kinds
from napari_edgerefine.widgets.model.choices.sources import Sources

#: Settings that take effect only after the start is made.
_AFTERWARDS = ("background", "split", "sample_outline")


class SuppliedStart:
    def __init__(self, physics: Kinds, general: Fields, sources: Sources) -> None:
        self._physics, self._general, self._sources = physics, general, sources
        self._layer: Any = None
        self._made_here = False
        self._made_from: object = None
        self._checksum: int | None = None

    def provenance(self) -> object:
        """Changes with anything that a new start would depend on."""
        sources = self._sources
        inputs: list[Any] = [sources.data, sources.mask, *sources.in_use.values()]
        general = (one for name, one in self._general.fields.items() if name not in _AFTERWARDS)
        fields = (*self._physics.form.fields.values(), *general)
        return self._physics.kind, [one.version for one in inputs], [one.text for one in fields]

    def watch(self, layer: Any, *, made_here: bool) -> None:
        """A start that came with the data depends on those alone."""
        self._layer, self._made_here = layer, made_here
        self._made_from, self._checksum = self._sources_now(), self._data_checksum()

    def retire_if_stale(self, *, read_data: bool = False) -> None:
        """With `read_data`, values that were edited in place count too."""
        if self._layer is None:
            return
        edited = read_data and self._checksum != self._data_checksum()
        if edited or self._made_from != self._sources_now():
            layer, self._layer = self._layer, None
            if self._sources.smooth.layer == layer:
                self._sources.smooth.set_layer(None)

    def _sources_now(self) -> object:
        return self.provenance() if self._made_here else self._sources.data.version

    def _data_checksum(self) -> int | None:
        with suppress(InputError):
            data = self._sources.data.peek()
            return None if data is None else data.checksum()
        return None
