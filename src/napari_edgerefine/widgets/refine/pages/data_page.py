"""The first tab: the data, their physics and the smooth start."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_edgerefine.widgets.common.controls import (
    Rows,
    button,
    column,
    folded,
    page,
    row,
    small_button,
    text_label,
)
from napari_edgerefine.widgets.common.forms import FieldRows
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.model.session import Session
from napari_edgerefine.widgets.refine import opening
from napari_edgerefine.widgets.refine.pages.attachments import ImageInput
from napari_edgerefine.widgets.refine.pages.measuring_section import MeasuringSection
from napari_edgerefine.widgets.refine.pages.physics_section import PhysicsSection

_MODEL_FIELDS = ("air_support", "start", "noise", "noise_model", "response", "bounds", "tv", "l1")
_NOT_A_REGION = (
    "The support says where the object may be, and the mask which data count. Both change the "
    "fit. To bound the numbers, use “Measure in”."
)
_TUTORIAL = "The tutorial does five jobs on example files. File > Open Sample has more."


class DataPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._physics, sources = session.physics, session.sources
        self.data = ImageInput(session, sources.data, "The measurement: an image, projections…")
        self.smooth = ImageInput(
            session, sources.smooth, "The soft reconstruction to sharpen.", "make one for me"
        )
        self.truth = ImageInput(
            session, sources.truth, "The true field, if known. It is only scored against."
        )
        self.mask = ImageInput(session, sources.mask, "Not zero where the data were measured.")
        self.support = LayerPicker(
            sources.support, "Shapes or labels outside which the fit allows no object."
        )
        self.physics = PhysicsSection(session)
        self.measuring = MeasuringSection(session)
        self.geometry_rows = FieldRows(session.general, ("spacing", "unit"))
        self.model_rows = FieldRows(session.general, _MODEL_FIELDS)
        self.folder_button = button(
            "Open a folder…",
            "Open numbered slices or projections, a DICOM series, a scanner's folder or a run.",
            partial(opening.browse_folder, self, session),
        )
        self.centre_button = button("Estimate centre", "Find the rotation axis from the data.")
        self.width_button = button("Fit width", "Fit the Gaussian's width to the data.")
        self.start_button = button("Make smooth start", "Reconstruct a smooth field from the data.")
        self.check_button = button(
            "Check model", "Show the data that the smooth field predicts, the residual and χ."
        )
        self.draw_button = small_button("Draw", "Draw the support as shapes.")
        self.examples_button = button(
            "Write the example files…", "Simulate the files of the tutorial, into a new folder."
        )
        self._lay_out()
        session.physics.changed.connect(self._adapt)
        self._adapt()

    def _lay_out(self) -> None:
        optional = Rows(
            {
                "Support": row(self.support, self.draw_button),
                "Data mask": self.mask,
                "Truth": self.truth,
            }
        )
        content = page(
            Rows({"Data": self.data, "": self.folder_button}),
            self.geometry_rows,
            self.physics,
            self.measuring,
            folded(
                "Smooth start and model check",
                Rows({"Smooth start": self.smooth}),
                row(self.start_button, self.check_button),
                row(self.centre_button, self.width_button),
            ),
            folded(
                "Support, truth and noise", text_label(_NOT_A_REGION), optional, self.model_rows
            ),
            folded("New here?", text_label(_TUTORIAL), self.examples_button),
        )
        column(content, parent=self)

    def _adapt(self) -> None:
        """Offer only what the chosen physics can use."""
        form, rows = self._physics.form, self.model_rows
        rows.show_row(rows.editors["air_support"], self._physics.kind.data_kind == "projections")
        used = form.fields.keys() - form.unused
        self.centre_button.setVisible("centre" in used)
        self.width_button.setVisible({"sigma", "sigma_z"} <= used)
