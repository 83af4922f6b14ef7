name: napari-edgerefine
display_name: EdgeRefine
