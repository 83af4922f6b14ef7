"""The one description of a run that the dock, the command line and saved runs share."""

from napari_edgerefine.settings.inputs import Inputs
from napari_edgerefine.settings.model import Settings

__all__ = ["Inputs", "Settings"]
