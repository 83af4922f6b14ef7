"""The docks: the only code that imports Qt or napari."""
