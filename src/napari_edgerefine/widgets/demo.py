"""napari on a sample, ready to run."""

import napari

from napari_edgerefine.widgets.contributions import sample_layers
from napari_edgerefine.widgets.model.layers.outputs import add_layers


def open_demo(sample_key: str) -> None:
    """Open a viewer on a sample, and return when it is closed."""
    viewer = napari.Viewer(title="EdgeRefine")
    add_layers(viewer, sample_layers(sample_key))
    napari.run()
