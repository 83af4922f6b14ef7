"""A list of kinds, such as physics or methods, above the chosen kind's form."""

from qtpy.QtCore import QEvent, QObject, QSignalBlocker
from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import Rows, choice, column
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.model.choices.forms import Kinds


class FormChooser(QWidget):
    def __init__(self, kinds: Kinds, label: str, tooltip: str) -> None:
        super().__init__()
        self._kinds = kinds
        self._forms: dict[type, OptionsForm] = {}
        self.box = choice({}, tooltip)
        column(Rows({label: self.box}), parent=self)
        self.box.currentIndexChanged.connect(self._picked)
        self.box.installEventFilter(self)
        kinds.kind_changed.connect(self._show)
        self._show()

    @property
    def form(self) -> OptionsForm:
        kind = self._kinds.kind
        if kind not in self._forms:
            self._forms[kind] = OptionsForm(self._kinds.form)
            self.layout().addWidget(self._forms[kind])
        return self._forms[kind]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Kinds can be registered from the console at any time.
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.FocusIn):
            self._kinds.refresh()
            self._show()
        return False

    def _picked(self) -> None:
        self._kinds.choose(self.box.currentData())

    def _show(self) -> None:
        with QSignalBlocker(self.box):
            self.box.clear()
            for key, kind in self._kinds.available().items():
                self.box.addItem(kind.title, key)
            self.box.setCurrentIndex(self.box.findData(self._kinds.kind.key))
        shown = self.form
        for form in self._forms.values():
            form.setVisible(form is shown)
