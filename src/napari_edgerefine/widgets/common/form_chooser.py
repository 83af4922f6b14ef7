"""A choice among kinds of settings, such as physics or methods, above the chosen kind's form."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import Rows, choice, column
from napari_edgerefine.widgets.common.forms import OptionsForm


class FormChooser(QWidget):
    """Each kind keeps its entries while another is shown."""

    kind_changed = Signal()
    changed = Signal()

    def __init__(
        self,
        label: str,
        tooltip: str,
        kinds: Callable[[], Mapping[str, Any]],
        skip: Collection[str] = (),
    ) -> None:
        super().__init__()
        self._list_kinds, self._skip = kinds, skip
        self._kinds: dict[str, Any] = {}
        self._forms: dict[type, OptionsForm[Any]] = {}
        self.box = choice({}, tooltip)
        column(Rows({label: self.box}), parent=self)
        self.refresh()
        self.box.currentIndexChanged.connect(self._show_form)
        self.box.installEventFilter(self)
        self._show_form()

    @property
    def kind(self) -> Any:
        return self._kinds[self.box.currentData()]

    @property
    def form(self) -> OptionsForm[Any]:
        return self._forms[self.kind]

    @property
    def value(self) -> Any:
        return self.form.value

    def choose(self, key: str) -> None:
        self.refresh()
        self.box.setCurrentIndex(self.box.findData(key))

    def set_value(self, options: Any) -> None:
        self.choose(options.key)
        self.form.set_value(options)

    def refresh(self) -> None:
        """Take up kinds that were registered, or registered anew, since the last look."""
        for key, kind in self._list_kinds().items():
            known = self._kinds.get(key)
            self._kinds[key] = kind
            if known is None:
                self.box.addItem(kind.title, key)
            elif known is not kind and key == self.box.currentData():
                self._show_form()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.FocusIn):
            self.refresh()
        return False

    def _show_form(self) -> None:
        if self.kind not in self._forms:
            self._forms[self.kind] = OptionsForm(self.kind(), self._skip)
            self.form.changed.connect(self.changed)
            self.layout().addWidget(self.form)
        for form in self._forms.values():
            form.setVisible(form is self.form)
        self.kind_changed.emit()
        self.changed.emit()
