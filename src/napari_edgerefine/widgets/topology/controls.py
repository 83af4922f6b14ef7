"""Controls that the topology docks share."""

from qtpy.QtWidgets import QLabel, QSizePolicy, QSpinBox

from napari_edgerefine.widgets.common.controls import narrow
from napari_edgerefine.widgets.topology.marks import ADDED, REMOVED


def legend(added: str, removed: str) -> QLabel:
    entries = ((ADDED, added), (REMOVED, removed))
    label = QLabel("<br>".join(f'<font color="{ink}">■</font> {text}' for ink, text in entries))
    label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    return label


def background_box() -> QSpinBox:
    box = QSpinBox(maximum=2**31 - 1, keyboardTracking=False)
    box.setToolTip("The label of the background. Some tools, such as ilastik, write none as 0.")
    return narrow(box)
