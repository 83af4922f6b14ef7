"""The docks: the only code that imports Qt, magicgui or napari."""
