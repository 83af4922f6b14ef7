"""The inputs that say which objects to measure, and where."""

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import Rows, column, row, small_button
from napari_edgerefine.widgets.common.forms import FieldRows
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine.pages.attachments import ImageInput


class MeasuringSection(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._sources = sources = session.sources
        self.labels = ImageInput(
            session,
            sources.labels,
            "Labels from Cellpose, StarDist or a brush: outlines are refined, and ids kept.",
            "find them for me",
        )
        self.region = LayerPicker(
            sources.region,
            "Shapes or labels that bound every number. Leave out the air around a sample.",
            "the whole image",
        )
        self.draw_button = small_button("Draw", "Draw the region to measure in as shapes.")
        self.object_rows = FieldRows(session.general, ("background", "split"))
        self.region_rows = FieldRows(session.general, ("sample_outline",))
        column(
            Rows({"Objects": self.labels}),
            self.object_rows,
            Rows({"Measure in": row(self.region, self.draw_button)}),
            self.region_rows,
            parent=self,
        )
        sources.changed.connect(self._adapt)
        self._adapt()

    def _adapt(self) -> None:
        given, rows = self._sources.labels.layer is not None, self.object_rows
        rows.show_row(rows.editors["background"], given)
        rows.show_row(rows.editors["split"], not given)
