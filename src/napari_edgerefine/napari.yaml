name: napari-edgerefine
display_name: EdgeRefine
visibility: public
categories: [Image Processing, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-edgerefine.refine
      title: Refine edges
      python_name: napari_edgerefine.widgets.refine.dock:RefineDock
    - id: napari-edgerefine.topology_preview
      title: Topology preview
      python_name: napari_edgerefine.widgets.topology.preview_dock:PreviewDock
    - id: napari-edgerefine.topology_repair
      title: Topology repair
      python_name: napari_edgerefine.widgets.topology.repair_dock:RepairDock
    - id: napari-edgerefine.robustness
      title: Robustness
      python_name: napari_edgerefine.widgets.topology.robustness_dock:RobustnessDock
    - id: napari-edgerefine.read
      title: Open a scan, a volume or a saved run
      python_name: napari_edgerefine.widgets.contributions:get_reader
    - id: napari-edgerefine.write
      title: Save a layer with its calibration
      python_name: napari_edgerefine.widgets.contributions:write_layer
    - id: napari-edgerefine.sample_nuclei
      title: Nuclei (fluorescence image)
      python_name: napari_edgerefine.widgets.contributions:nuclei
    - id: napari-edgerefine.sample_grey
      title: Grey CT volume
      python_name: napari_edgerefine.widgets.contributions:grey
    - id: napari-edgerefine.sample_blur2d
      title: Blurred image (2-D)
      python_name: napari_edgerefine.widgets.contributions:blur2d
    - id: napari-edgerefine.sample_blur3d
      title: Blurred stack (3-D)
      python_name: napari_edgerefine.widgets.contributions:blur3d
    - id: napari-edgerefine.sample_ct
      title: Sparse-view CT
      python_name: napari_edgerefine.widgets.contributions:ct
    - id: napari-edgerefine.sample_cone
      title: Cone-beam CT
      python_name: napari_edgerefine.widgets.contributions:cone
    - id: napari-edgerefine.sample_dot
      title: Diffuse optical tomography
      python_name: napari_edgerefine.widgets.contributions:dot
    - id: napari-edgerefine.sample_eit
      title: Electrical impedance tomography
      python_name: napari_edgerefine.widgets.contributions:eit
    - id: napari-edgerefine.sample_photoacoustic
      title: Photoacoustic tomography
      python_name: napari_edgerefine.widgets.contributions:photoacoustic
    - id: napari-edgerefine.sample_thermography
      title: Pulsed thermography
      python_name: napari_edgerefine.widgets.contributions:thermography
    - id: napari-edgerefine.sample_membranes
      title: Membranes with gaps (topology)
      python_name: napari_edgerefine.widgets.topology.sample:membrane_layers
  widgets:
    - command: napari-edgerefine.refine
      display_name: Refine edges
      tabify: true
    - command: napari-edgerefine.topology_preview
      display_name: Topology preview
      tabify: true
    - command: napari-edgerefine.topology_repair
      display_name: Topology repair
      tabify: true
    - command: napari-edgerefine.robustness
      display_name: Robustness
      tabify: true
  menus:
    napari/layers/segment:
      - command: napari-edgerefine.refine
      - command: napari-edgerefine.topology_repair
    napari/layers/visualize:
      - command: napari-edgerefine.topology_preview
    napari/layers/measure:
      - command: napari-edgerefine.robustness
  # napari picks readers by these patterns alone, and asks whenever two match. So whatever its own
  # reader claims is left to the dock's Open, except HDF5, which that reader cannot open.
  readers:
    - command: napari-edgerefine.read
      filename_patterns:
        [
          "*.mat", "*.h5", "*.hdf5", "*.hdf", "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st", "*.ali",
          "*.mrc.gz", "*.map.gz", "*.companion.ome", "*_rec.log", "*.xtekct", "*.nxs", "*.nx",
          "run.json", "*/run.json", "*\\run.json",
        ]
      accepts_directories: false
  writers:
    - command: napari-edgerefine.write
      display_name: Image with its calibration
      layer_types: [image]
      filename_extensions: [".ome.tif", ".ome.tiff", ".nii.gz", ".nii"]
    - command: napari-edgerefine.write
      display_name: Labels with their calibration
      layer_types: [labels]
      filename_extensions: [".ome.tif", ".ome.tiff", ".nii.gz", ".nii"]
  sample_data:
    - key: nuclei
      display_name: Nuclei (fluorescence image)
      command: napari-edgerefine.sample_nuclei
    - key: grey
      display_name: Grey CT volume
      command: napari-edgerefine.sample_grey
    - key: blur2d
      display_name: Blurred image (2-D)
      command: napari-edgerefine.sample_blur2d
    - key: blur3d
      display_name: Blurred stack (3-D)
      command: napari-edgerefine.sample_blur3d
    - key: ct
      display_name: Sparse-view CT
      command: napari-edgerefine.sample_ct
    - key: cone
      display_name: Cone-beam CT
      command: napari-edgerefine.sample_cone
    - key: dot
      display_name: Diffuse optical tomography
      command: napari-edgerefine.sample_dot
    - key: eit
      display_name: Electrical impedance tomography
      command: napari-edgerefine.sample_eit
    - key: photoacoustic
      display_name: Photoacoustic tomography
      command: napari-edgerefine.sample_photoacoustic
    - key: thermography
      display_name: Pulsed thermography
      command: napari-edgerefine.sample_thermography
    - key: membranes
      display_name: Membranes with gaps (topology)
      command: napari-edgerefine.sample_membranes
